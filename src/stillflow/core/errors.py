"""TensorFlow's exception classes, and the short ways for kernels and readers to make them."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED = range(8)
RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL = range(8, 14)
UNAVAILABLE, DATA_LOSS, UNAUTHENTICATED = range(14, 17)

Self = TypeVar("Self", bound="OpError")


class InaccessibleTensorError(ValueError):
    """A tensor is used outside the branch, loop or function in which it has a value."""


class OperatorNotAllowedInGraphError(TypeError):
    """Python asks a graph tensor for what only its value could tell, such as its truth."""


class OpError(Exception):
    """A failure while running an op or reading a file."""

    code: ClassVar[int] = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(message)
        self._node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self.code if error_code is None else error_code

    @classmethod
    def of(cls: type[Self], message: str) -> Self:
        """An error with no op yet: the engine adds the one that was running."""
        return cls(None, None, message)

    @property
    def node_def(self) -> Any:
        return self.op.node_def if self._node_def is None and self.op is not None else self._node_def

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, str(self), self.error_code)

    def __str__(self) -> str:
        return self.message if self.op is None else f"{self.message}\n{self.op.describe_origin()}"


class CancelledError(OpError):
    code = CANCELLED


class UnknownError(OpError):
    code = UNKNOWN


class InvalidArgumentError(OpError):
    code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    code = NOT_FOUND


class AlreadyExistsError(OpError):
    code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    code = FAILED_PRECONDITION


class AbortedError(OpError):
    code = ABORTED


class OutOfRangeError(OpError):
    code = OUT_OF_RANGE


class UnimplementedError(OpError):
    code = UNIMPLEMENTED


class InternalError(OpError):
    code = INTERNAL


class UnavailableError(OpError):
    code = UNAVAILABLE


class DataLossError(OpError):
    code = DATA_LOSS


class UnauthenticatedError(OpError):
    code = UNAUTHENTICATED


_BY_CODE = {kind.code: kind for kind in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    return _BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    return cls.code


def invalid(message: str) -> InvalidArgumentError:
    return InvalidArgumentError.of(message)


def from_os_error(error: OSError) -> OpError:
    """The error that TensorFlow raises where the operating system gave this one."""
    import errno

    kinds: dict[int | None, type[OpError]] = {
        errno.ENOENT: NotFoundError,
        errno.EEXIST: AlreadyExistsError,
        **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG), InvalidArgumentError),
        **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), PermissionDeniedError),
        **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.EFBIG), ResourceExhaustedError),
        **dict.fromkeys((errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY), FailedPreconditionError),
    }
    message = f"{error.filename}; {error.strerror}" if error.filename else str(error)
    return kinds.get(error.errno, UnknownError).of(message)
