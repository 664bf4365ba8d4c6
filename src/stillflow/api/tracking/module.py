"""`tf.Module`: a named holder of variables and other modules."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, cast

from stillflow.api.tracking.containers import leaves
from stillflow.api.tracking.trackable import AutoTrackable, Method
from stillflow.api.variables.variable import Variable
from stillflow.core import scopes


def camel_to_snake(value: str) -> str:
    """`HTTPServer2Go` becomes `http_server2_go`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", value).lower()


def valid_identifier(name: str) -> bool:
    """Whether a module may have this name."""
    return name.isidentifier() and name.isascii()


class Module(AutoTrackable):
    """Finds the variables and modules among its attributes, and gives its methods a name scope."""

    _TF_MODULE_IGNORED_PROPERTIES = frozenset({"_tracked_children", "_saveables_by_key"})

    def __init__(self, name: str | None = None) -> None:
        if name is not None and not valid_identifier(name):
            raise ValueError(f"{name!r} cannot name a module; use letters, digits and underscores, as in Python.")
        self._name = camel_to_snake(type(self).__name__) if name is None else name
        with scopes.name_scope(self._name) as self._scope_name:
            pass

    @property
    def name(self) -> str:
        """The name as it was given, without the scopes around it."""
        return self._name

    @property
    def name_scope(self) -> scopes.name_scope:
        """The scope in which the module's ops belong."""
        return scopes.name_scope(self._scope_name)

    @property
    def variables(self) -> Any:
        """The module's variables in the order of their attributes' names, then those of its submodules."""
        return tuple(self._flatten(predicate=lambda value: isinstance(value, Variable)))

    @property
    def trainable_variables(self) -> Any:
        """Those of `variables` that are trainable."""
        return tuple(self._flatten(predicate=lambda value: isinstance(value, Variable) and value.trainable))

    @property
    def submodules(self) -> tuple[Module, ...]:
        """The modules inside this one, at any depth."""
        return tuple(self._flatten(predicate=lambda value: isinstance(value, Module)))

    def _flatten(
        self,
        recursive: bool = True,
        predicate: Callable[[Any], Any] | None = None,
        attribute_traversal_key: Callable[[str], Any] | None = None,
        with_path: bool = False,
    ) -> Iterator[Any]:
        """The attributes' leaves that pass the test, each once; or, `with_path`, once for each way to reach it."""
        met = {id(self)}
        pending: list[tuple[tuple[Any, ...], tuple[Module, ...]]] = [((), (self,))]
        while pending:
            prefix, chain = pending.pop()
            attributes, inner = vars(chain[-1]), []
            for name in sorted(
                attributes.keys() - chain[-1]._TF_MODULE_IGNORED_PROPERTIES, key=attribute_traversal_key
            ):
                for keys, leaf in leaves(attributes[name]):
                    if id(leaf) in met and not with_path:
                        continue
                    met.add(id(leaf))
                    path = (*prefix, name, *keys)
                    if predicate is None or predicate(leaf):
                        yield (path, leaf) if with_path else leaf
                    if recursive and isinstance(leaf, Module) and all(leaf is not outer for outer in chain):
                        inner.append((path, (*chain, leaf)))
            pending += reversed(inner)

    @classmethod
    def with_name_scope(cls, method: Method) -> Method:
        """Decorates a method so that it runs in the module's name scope."""

        @functools.wraps(method)
        def scoped(self: Module, *args: Any, **kwargs: Any) -> Any:
            with self.name_scope:
                return method(self, *args, **kwargs)

        return cast(Method, scoped)
