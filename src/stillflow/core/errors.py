"""TensorFlow's exception classes, and the short ways for kernels and readers to make them."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from stillflow.core.kinds import Message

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

    def __init__(self, node_def: Message, op: Any, message: str, error_code: int | None = None) -> None:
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
    def node_def(self) -> Message:
        """The NodeDef of the op that failed, or None."""
        return self.op.node_def if self._node_def is None and self.op is not None else self._node_def

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, str(self), self.error_code)

    def __str__(self) -> str:
        return self.message if self.op is None else f"{self.message}\n{self.op.describe_origin()}"


class CancelledError(OpError):
    """The op was called off, as a waiting enqueue is when its queue or session closes."""

    code = CANCELLED


class UnknownError(OpError):
    """A failure of no other kind, such as most exceptions inside a `py_func`."""

    code = UNKNOWN


class InvalidArgumentError(OpError):
    """An op got a value or a shape that it cannot take, a placeholder was not fed, or an assertion failed."""

    code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """A run took longer than its timeout."""

    code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, a checkpoint's key or another named thing does not exist."""

    code = NOT_FOUND


class AlreadyExistsError(OpError):
    """A file or another named thing that was to be made is there already."""

    code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """Access to a file, or to something else outside the graph, was refused."""

    code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory or disk space ran out."""

    code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """Something had to happen first, such as initializing a variable, a table or an iterator."""

    code = FAILED_PRECONDITION


class AbortedError(OpError):
    """A run was broken off, and may work if tried again. A MonitoredSession does so."""

    code = ABORTED


class OutOfRangeError(OpError):
    """The input has ended: an iterator is used up, or a queue is closed and empty."""

    code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op, or this use of it, is not supported."""

    code = UNIMPLEMENTED


class InternalError(OpError):
    """Something that should always hold did not."""

    code = INTERNAL


class UnavailableError(OpError):
    """Something that the run needs cannot be reached for now. A MonitoredSession tries again."""

    code = UNAVAILABLE


class DataLossError(OpError):
    """A file is cut short or corrupted."""

    code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials were missing or refused."""

    code = UNAUTHENTICATED


_BY_CODE = {kind.code: kind for kind in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    """The subclass of OpError for a status code, such as `errors.NOT_FOUND`."""
    return _BY_CODE[error_code]


def error_code_from_exception_type(cls: type[OpError]) -> int:
    """The status code of a subclass of OpError."""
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
