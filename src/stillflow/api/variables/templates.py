"""`make_template`: a function that makes its variables on the first call, and shares them on later ones."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any

from stillflow.api.tracking.trackable import Trackable
from stillflow.api.variables import scopes
from stillflow.core.scopes import GraphKeys, get_collection, get_collection_ref

if TYPE_CHECKING:
    from stillflow.api.variables.variable import Variable

# The templates that are being called, innermost last.
_callers: ContextVar[tuple[Template, ...]] = ContextVar("templates", default=())


class Template(Trackable):
    """A function that makes its variables on the first call, and shares them on later ones."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool = False,
        unique_name: str | None = None,
        custom_getter: Callable[..., Any] | None = None,
    ) -> None:
        if name is None:
            raise ValueError("A template needs a name.")
        self.name, self.func, self._unique_name, self._custom_getter = name, func, unique_name, custom_getter
        self.variable_scope: Any = None
        self._has_variables = False
        # Unlike `variables`, without what others put in its scope later, such as an optimizer's slots.
        self._own_variables: list[Any] = []
        if create_scope_now:
            scope_name = unique_name or scopes.unique_scope_name(name)
            with scopes.pure_variable_scope(scope_name, custom_getter=custom_getter) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            scope = scopes.variable_scope(self._unique_name, self.name, custom_getter=self._custom_getter)
        else:
            scope = scopes.variable_scope(self.variable_scope, reuse=self._has_variables)
        with scope as opened:
            self.variable_scope = self.variable_scope or opened
            trainable = get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
            count = len(trainable)
            outer = _callers.get()
            token = _callers.set((*outer, self))
            try:
                result = self.func(*args, **kwargs)
            finally:
                _callers.reset(token)
        if self._has_variables and len(trainable) > count:
            raise ValueError(
                f"The template {self.name} made trainable variables after its first call, so they are not shared: "
                f"{trainable[count:]}. Use tf.get_variable instead of tf.Variable."
            )
        if not self._has_variables:
            self._has_variables = True
            self._own_variables = self.variables
            if outer and self._own_variables and self.variable_scope.name.startswith(outer[-1].variable_scope_name):
                outer[-1]._track_trackable(self, outer[-1]._local_name(self.variable_scope.name), overwrite=True)
        return result

    def _local_name(self, name: str) -> str:
        return name.removeprefix(f"{self.variable_scope.name}/")

    def _checkpoint_children(self) -> dict[str, Any]:
        """The inner templates, and the variables that none of them holds."""
        inner = super()._checkpoint_children()
        theirs = {each for template in inner.values() for each in template._own_variables}
        return inner | {self._local_name(each.op.name): each for each in self._own_variables if each not in theirs}

    def _child_to_restore(self, name: str) -> Any:
        """A checkpoint may also list the variables of inner templates directly."""
        return next((each for each in self._own_variables if self._local_name(each.op.name) == name), None)

    @property
    def variable_scope_name(self) -> str | None:
        """The prefix of its variables' names, with a final slash, or None before the scope exists."""
        name = self.variable_scope and self.variable_scope.name
        return name and name.removesuffix("/") + "/"

    def _collection(self, key: str) -> list[Any]:
        return get_collection(key, self.variable_scope_name) if self._has_variables else []

    @property
    def var_scope(self) -> scopes.VariableScope | None:
        """The older name of `variable_scope`."""
        return self.variable_scope

    @property
    def global_variables(self) -> list[Variable]:
        """The global variables in its scope; none before the first call."""
        return self._collection(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        """The local variables in its scope; none before the first call."""
        return self._collection(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        """Its global variables, then its local ones."""
        return self.global_variables + self.local_variables

    weights = variables

    @property
    def trainable_variables(self) -> list[Variable]:
        """The trainable variables in its scope; none before the first call."""
        return self._collection(GraphKeys.TRAINABLE_VARIABLES)

    trainable_weights = trainable_variables

    @property
    def non_trainable_variables(self) -> list[Variable]:
        """Its global variables that are not trainable."""
        return [each for each in self.global_variables if each not in self.trainable_variables]

    non_trainable_weights = non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Callable[..., Any] | None = None,
    **kwargs: Any,
) -> Template:
    """Wraps `func_` so that all calls share the variables that it makes with `get_variable`.

    Their scope is opened at the first call, or now with `create_scope_now_`. Other keywords go to `func_`.
    """
    func = partial(func_, **kwargs) if kwargs else func_
    return Template(name_, func, create_scope_now_, unique_name_, custom_getter_)
