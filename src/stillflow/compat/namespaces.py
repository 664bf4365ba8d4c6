"""The modules that programs see, such as `tensorflow.nn`, and the import finder that supplies them."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from stillflow.compat import catalogue, unsupported
from stillflow.compat.introspection import module_in_tensorflow

TENSORFLOW_VERSION = "1.15.5"
# TensorBoard uses its own stub of TensorFlow if this module exists.
_TENSORBOARD_MARKER = "tensorboard.compat.notf"

_OTHER_PACKAGES = ("tensorflow_core", "tensorflow_estimator")
_LOGGING = ("logging", "python.platform.tf_logging")
_FUNCTION_FLAG = 1  # inspect.CO_OPTIMIZED

_MODULE_ATTRIBUTES = ("__version__", "__file__", "__name__", "__path__", "__dict__", "__doc__", "__all__")

_namespaces: dict[str, Namespace] = {}
# The first value of each switch that a program has assigned to.
_originals: dict[tuple[str, str], Any] = {}


def _is_left_out(name: str) -> bool:
    """Whether the name, or the class that it is an attribute of, is in an area that Stillflow leaves out."""
    if not unsupported.area_of(name):
        return False
    parent = name.rpartition(".")[0]
    return catalogue.tensorflow_has(name) or (catalogue.module_path(parent) is None and _is_left_out(parent))


def _is_being_defined() -> bool:
    """Whether the code that asks for a name is the body of a module or a class, and so need not be about to use it."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__") in (__name__, "stillflow", "importlib._bootstrap"):
        frame = frame.f_back
    return frame is not None and not frame.f_code.co_flags & _FUNCTION_FLAG


def missing_message(name: str) -> str:
    """Why a name does not work."""
    if _is_left_out(name) or catalogue.tensorflow_has(name):
        return unsupported.message(name)
    from stillflow.core.suggestions import near_names

    parent, _, leaf = name.rpartition(".")
    prefix = parent and parent + "."
    known = (each[len(prefix) :] for each in catalogue.recorded().spellings if each.rpartition(".")[0] == parent)
    hint = "".join(f" Did you mean tf.{prefix}{each}?" for each in near_names(leaf, known, 1))
    # What one of TensorFlow's internal modules imports from another is not all recorded.
    if {"python", "core", "examples"} & set(name.split(".")) or leaf.startswith("_"):
        return f"Stillflow does not have tf.{name}.{hint}"
    return f"Neither TensorFlow 1.15 nor Stillflow has tf.{name}.{hint}"


def first_missing(dotted: str) -> str | None:
    """Follows a chain of attributes without loading any, and gives the name at which it fails, if it does."""
    path, parts = "", dotted.split(".")
    for index, attribute in enumerate(parts):
        name = catalogue.plain(f"{path}.{attribute}" if path else attribute)
        if attribute in _MODULE_ATTRIBUTES or (name and catalogue.entry(name)):
            return None
        if (inner := catalogue.module_path(name)) is None:
            return ".".join([name, *parts[index + 1 :]]) if _is_left_out(name) else name
        path = inner
    return None


def _move_to(module_name: str, layer: type) -> None:
    """Programs print a Keras layer's class, and some tell a model's kind from that text."""
    name = f"{module_name.partition('.')[2]}.{layer.__name__}"
    # `compat.v2` has other classes of the same names.
    if (found := catalogue.entry(name)) and catalogue.load(name, found) is layer:
        layer.__module__ = importlib.import_module(module_name).__name__


def resolve(module_name: str, path: str, attribute: str) -> Any:
    """An attribute of the module that is imported as `module_name` and listed under `path`."""
    if attribute == "__all__":
        return catalogue.members(path)
    if attribute == "__version__" and path in ("", "compat.v2"):
        return TENSORFLOW_VERSION
    name = catalogue.plain(f"{path}.{attribute}" if path else attribute)
    if attribute.startswith("__") and name not in catalogue.offered():
        raise AttributeError(f"module {module_name!r} has no attribute {attribute!r}")
    if found := name and catalogue.entry(name):
        value = catalogue.load(name, found)
        if module_name.startswith("tensorflow") and (home := module_in_tensorflow(value)):
            _move_to(home, value)
        return value
    if (inner := catalogue.module_path(name)) is not None:
        return namespace(f"{module_name}.{attribute}", inner)
    if _is_left_out(name) or (catalogue.tensorflow_has(name) and _is_being_defined()):
        return unsupported.stand_in(name)
    raise AttributeError(missing_message(name))


class Namespace(ModuleType):
    def __init__(self, name: str, path: str) -> None:
        super().__init__(name, f"Stillflow's {'tf.' + path if path else 'tensorflow'}.")
        self.__path__ = []
        self.__file__ = __file__
        self._listed_under = path

    def __getattr__(self, attribute: str) -> Any:
        value = resolve(self.__name__, self._listed_under, attribute)
        if not unsupported.is_stand_in(value) and not self._home_of_switch(attribute):
            setattr(self, attribute, value)
        return value

    def _home_of_switch(self, attribute: str) -> tuple[str, str] | None:
        """The entry of an internal module's flag, such as `V2_DTYPE_BEHAVIOR`, which programs assign to."""
        path = self._listed_under
        if path in _LOGGING:
            # Tests replace `info` to see what hooks log.
            found = catalogue.entry(f"logging.{attribute}") if attribute.islower() else None
            return found if found and found[1] == attribute and found[0].startswith("stillflow.") else None
        is_flag = attribute.isupper() and path.startswith("python.")
        found = catalogue.offered().get(f"{path}.{attribute}") if is_flag else None
        return found if found and found[0].startswith("stillflow.api.") and found[1] == attribute else None

    def __setattr__(self, attribute: str, value: Any) -> None:
        if home := attribute[0] != "_" and self._home_of_switch(attribute):
            _originals.setdefault(home, catalogue.load(attribute, home))
            setattr(importlib.import_module(home[0]), attribute, value)
        else:
            super().__setattr__(attribute, value)

    def __delattr__(self, attribute: str) -> None:
        """`mock.patch` ends by deleting a name that it did not find in `__dict__`."""
        if home := attribute[0] != "_" and self._home_of_switch(attribute):
            setattr(importlib.import_module(home[0]), attribute, _originals[home])
        else:
            super().__delattr__(attribute)

    def __reduce__(self) -> tuple[Any, ...]:
        """cloudpickle and dill store a function with the modules that it uses, but know only plain ones."""
        return importlib.import_module, (self.__name__,)

    def __dir__(self) -> list[str]:
        return sorted({*catalogue.members(self._listed_under), *vars(self)})


def namespace(module_name: str, path: str) -> Namespace:
    if module_name not in _namespaces:
        _namespaces[module_name] = Namespace(module_name, path)
    return _namespaces[module_name]


def forwarded(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a real package that has the name of one of TensorFlow's modules.

    No file in such a package may be called as a name of that module is, since importing it would hide the name.
    """
    path = package.partition(".")[2]
    return lambda attribute: resolve(package, path, attribute), lambda: catalogue.members(path)


class Finder:
    """Makes TensorFlow's modules importable under the package name `root`."""

    def __init__(self, root: str) -> None:
        self.root = root

    def find_spec(self, module_name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if module_name == _TENSORBOARD_MARKER and self.root == "tensorflow":
            return ModuleSpec(module_name, self)  # type: ignore[arg-type]
        root, _, name = module_name.partition(".")
        if root != self.root and not (self.root == "tensorflow" and root in _OTHER_PACKAGES):
            return None
        name = catalogue.plain(name)
        if (listed := catalogue.module_path(name)) is not None:
            return ModuleSpec(module_name, self, loader_state=listed, is_package=True)  # type: ignore[arg-type]
        if catalogue.tensorflow_has(name) and not catalogue.entry(name):
            raise ImportError(missing_message(name), name=module_name)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return None if spec.loader_state is None else namespace(spec.name, spec.loader_state)

    def exec_module(self, module: ModuleType) -> None:
        """A namespace fills itself as its names are used."""


def is_installed() -> bool:
    return any(isinstance(finder, Finder) and finder.root == "tensorflow" for finder in sys.meta_path)
