"""`tf.Variable`, in its two forms: a reference that ops read when they run, and a resource read by explicit ops."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from stillflow.api.tracking.trackable import Trackable
from stillflow.api.variables import initial_values, settings, updates
from stillflow.api.variables.partitions import SaveSliceInfo
from stillflow.api.variables.settings import VariableAggregation, VariableSynchronization
from stillflow.core import defaults, dtypes, scopes
from stillflow.core.composites import IndexedSlices
from stillflow.core.conversion import convert_to_tensor, register_tensor_conversion_function
from stillflow.core.dtypes import DType
from stillflow.core.graph import Graph, get_default_graph
from stillflow.core.kinds import (
    CollectionKeys,
    DeviceLike,
    DTypeLike,
    InitializerLike,
    Message,
    ShapeLike,
    TensorFunction,
    TensorLike,
)
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys, name_scope
from stillflow.core.shapes import TensorShape, format_shape, is_static
from stillflow.core.tensor import Operators, Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.session.session import Session


def _create(use_resource: bool | None = None, **arguments: Any) -> Variable:
    if (stored := arguments.get("variable_def")) is not None:
        use_resource = stored.is_resource
    if use_resource is None:
        use_resource = getattr(settings.open_scopes().current_scope, "use_resource", None)
    if use_resource is None:
        use_resource = settings.resource_variables_enabled()
    return (ResourceVariable if use_resource else RefVariable)(**arguments)


class _ChoosesForm(type):
    """Makes `Variable(...)` go through the open creators, and end in one of the two forms."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not Variable:
            return super().__call__(*args, **kwargs)
        code = Variable.__init__.__code__
        names = code.co_varnames[1 : code.co_argcount]
        if len(args) > len(names) or not kwargs.keys().isdisjoint(names[: len(args)]):
            raise TypeError(f"Variable takes each of these arguments at most once: {', '.join(names)}.")
        create: Callable[..., Any] = _create
        for creator in settings.open_scopes().creators:
            create = partial(creator, create)
        return create(**dict(zip(names, Variable.__init__.__defaults__ or ())) | dict(zip(names, args)) | kwargs)


def _scatter_method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Variable, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None) -> Any:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be an IndexedSlices, not {sparse_delta!r}.")
        return function(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    method.__doc__ = f"{function.__doc__} `sparse_delta` holds the indices and the updates."
    return method


def _scatter_nd_method(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Variable, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Tensor:
        return function(self, indices, updates, True, name)

    method.__doc__ = function.__doc__
    return method


class Variable(Operators, Trackable, metaclass=_ChoosesForm):
    """A tensor that keeps its value from one run of a session to the next. The methods here suit the ref form."""

    SaveSliceInfo = SaveSliceInfo
    _in_graph_mode = True
    _save_slice_info: Any = None
    # The reference or the handle.
    _variable: Tensor
    _snapshot: Tensor
    _initial_value: Any
    _initializer_op: Operation

    def __init__(
        self,
        initial_value: InitializerLike | None = None,
        trainable: bool | None = None,
        collections: CollectionKeys | None = None,
        validate_shape: bool = True,
        caching_device: DeviceLike | None = None,
        name: str | None = None,
        variable_def: Message | None = None,
        dtype: DTypeLike | None = None,
        expected_shape: ShapeLike | None = None,
        import_scope: str | None = None,
        constraint: TensorFunction | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: ShapeLike | None = None,
    ) -> None:
        if (variable_def is None) == (initial_value is None):
            raise ValueError("A variable needs either an initial_value or a variable_def.")
        if constraint is not None and not callable(constraint):
            raise ValueError("The `constraint` argument must be a callable.")
        if stored := variable_def:
            trainable, synchronization, aggregation = stored.trainable, stored.synchronization, stored.aggregation
        self._synchronization = VariableSynchronization(synchronization or 0)
        self._aggregation = VariableAggregation(aggregation or 0)
        self._trainable = settings.is_trainable(trainable, self._synchronization)
        self._constraint, self._caching_device = constraint, caching_device
        if stored:
            self._find_ops(stored, import_scope)
            initial_values.variables_by_op(self.graph)[self.op] = self
            return
        collections = [GraphKeys.GLOBAL_VARIABLES] if collections is None else collections
        if not isinstance(collections, list | tuple | set):
            raise ValueError(f"collections must be a list, tuple or set of keys, not {collections!r}.")
        with scopes.init_scope(), name_scope(name, "Variable", [initial_value]) as scope:
            self._build_ops(scope, initial_value, dtype, shape, validate_shape)
            scopes.add_to_collections([*collections, *[GraphKeys.TRAINABLE_VARIABLES] * bool(self._trainable)], self)
        if GraphKeys.GLOBAL_VARIABLES in collections or GraphKeys.LOCAL_VARIABLES in collections:
            initial_values.variables_by_op(self.graph)[self.op] = self

    def _convert_initial_value(self, scope: str, value: Any, dtype: Any, in_own_scope: bool) -> Tensor:
        if in_own_scope:
            graph = get_default_graph()
            before = graph.version
            with name_scope("Initializer"), scopes.device(None):
                value = convert_to_tensor(value() if callable(value) else value, dtype, "initial_value")
            # The initializer runs wherever the variable, which is not built yet, will be.
            for op in islice(reversed(graph.ops.values()), graph.version - before):
                op.attrs.setdefault("_class", (f"loc:@{scope[:-1]}",))
        self._initial_value = tensor = convert_to_tensor(value, dtype, "initial_value")
        if tensor.op.flow_context is not None or tensor.graph.building_function:
            raise ValueError(
                f"The initial value of the variable {scope[:-1]} was built inside a loop, a cond or a function. "
                "Pass a lambda that builds it, or use tf.get_variable with an initializer."
            )
        return tensor

    def _build_ops(self, scope: str, initial_value: Any, dtype: Any, shape: Any, validate_shape: bool) -> None:
        value = self._convert_initial_value(scope, initial_value, dtype, callable(initial_value))
        if validate_shape and not is_static(value.extents):
            raise ValueError(f"initial_value must have a shape specified, or pass validate_shape=False: {value}")
        if shape is None:
            shape = value.shape if validate_shape else TensorShape(None)
        self._variable = raw.VariableV2(shape=shape, dtype=value.dtype, name=scope)
        value = initial_values.guarded(value, scope[:-1])
        self._initializer_op = raw.Assign(self._variable, value, validate_shape=bool(validate_shape)).op
        cache = self._caching_device
        with scopes.colocate_with(self.op) if cache is None else scopes.device(cache):
            self._snapshot = self.read_value()

    def _find_ops(self, stored: Any, import_scope: str | None) -> None:
        def find(name: str) -> Any:
            return get_default_graph().as_graph_element(scopes.prepend_name_scope(name, import_scope))

        self._variable, self._initializer_op = find(stored.variable_name), find(stored.initializer_name)
        self._initial_value = find(stored.initial_value_name) if stored.initial_value_name else None
        self._snapshot = find(stored.snapshot_name or stored.variable_name.partition(":")[0] + "/Read/ReadVariableOp:0")
        if stored.HasField("save_slice_info_def"):
            self._save_slice_info = SaveSliceInfo(
                save_slice_info_def=stored.save_slice_info_def, import_scope=import_scope
            )

    @staticmethod
    def from_proto(variable_def: Message, import_scope: str | None = None) -> Variable:
        """The variable that a VariableDef describes, whose ops the default graph already holds."""
        return _create(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> Message:
        """A VariableDef that names the variable's ops, or None if it is outside `export_scope`."""
        from stillflow.formats import protos

        if not self.name.startswith(export_scope or ""):
            return None
        parts = {
            "variable_name": self._variable,
            "initializer_name": self._initializer_op,
            "snapshot_name": self._snapshot,
            "initial_value_name": self._initial_value,
        }
        return protos.VariableDef(
            **{
                key: scopes.strip_name_scope(part.name, export_scope) for key, part in parts.items() if part is not None
            },
            save_slice_info_def=self._save_slice_info and self._save_slice_info.to_proto(export_scope),
            is_resource=updates.is_resource_variable(self),
            trainable=bool(self.trainable),
            synchronization=self.synchronization.value,
            aggregation=self.aggregation.value,
        )

    @property
    def initializer(self) -> Operation:
        """The op that sets the variable to its initial value."""
        return self._initializer_op

    @property
    def initial_value(self) -> Tensor:
        """The tensor that `initializer` assigns. In other initial values, use `initialized_value()`."""
        return self._initial_value

    @property
    def trainable(self) -> bool:
        """Whether optimizers change the variable by default."""
        return self._trainable

    @property
    def constraint(self) -> TensorFunction | None:
        """The function that optimizers apply to the value after each update, if any."""
        return self._constraint

    @property
    def synchronization(self) -> VariableSynchronization:
        """When replicas would combine the variable."""
        return self._synchronization

    @property
    def aggregation(self) -> VariableAggregation:
        """How replicas would combine their updates."""
        return self._aggregation

    _shared_name = property(lambda self: self._variable.op.name)

    @property
    def name(self) -> str:
        """The name of the variable's tensor, such as "dense/kernel:0"."""
        return self._variable.name

    @property
    def op(self) -> Operation:
        """The op that holds the value. Its name is the variable's key in a checkpoint."""
        return self._variable.op

    @property
    def graph(self) -> Graph:
        """The graph that the variable is in."""
        return self._variable.op.graph

    @property
    def device(self) -> str:
        """The device that was asked for, or ""."""
        return self._variable.device

    @property
    def dtype(self) -> DType:
        """The type of the elements. That of a ref variable ends in `_ref`; `base_dtype` is the plain one."""
        return self._as_graph_element().dtype

    @property
    def shape(self) -> TensorShape:
        """The static shape."""
        return self._as_graph_element().shape

    def get_shape(self) -> TensorShape:
        """The static shape."""
        return self.shape

    def set_shape(self, shape: ShapeLike | None) -> None:
        """Adds to what is known of the static shape."""
        self._as_graph_element().set_shape(shape)
        self._snapshot.set_shape(shape)

    def _as_graph_element(self) -> Tensor:
        return self._variable

    def _gather_saveables_for_checkpoint(self) -> dict[str, Any]:
        return {"VARIABLE_VALUE": self}

    def _ref(self) -> Tensor:
        return self._variable

    def _get_save_slice_info(self) -> Any:
        return self._save_slice_info

    def _set_save_slice_info(self, save_slice_info: Any) -> None:
        self._save_slice_info = save_slice_info

    def value(self) -> Tensor:
        """The tensor that stands for the variable as an op's input."""
        return self._snapshot

    def read_value(self) -> Tensor:
        """A new read of the variable, which heeds the control dependencies that are open now."""
        return raw.Identity(self._variable, name="read")

    def initialized_value(self) -> Tensor:
        """The variable's value if it has one, and otherwise its initial value."""
        if self._initial_value is None:
            raise ValueError(
                f"{self.name} is from a file that does not name its initial value; use the variable itself."
            )
        return self._value_or(self._initial_value)

    def _value_or(self, initial: Tensor) -> Tensor:
        from stillflow.api.flow import conditionals

        with scopes.init_scope():
            return conditionals.cond(updates.is_variable_initialized(self), self.read_value, lambda: initial)

    def eval(self, session: Session | None = None) -> Any:
        """The present value as a NumPy array, from `session` or the default one."""
        return self._as_graph_element().eval(session=session)

    def load(self, value: TensorLike, session: Session | None = None) -> None:
        """Sets the value without adding an op to the graph."""
        defaults.session_for(self, session).run(self.initializer, {self.initializer.inputs[1]: value})

    def _update(self, op_type: str, value: Any, use_locking: Any, name: str | None, read_value: bool) -> Any:
        updated = getattr(raw, op_type)(self._variable, value, use_locking=use_locking, name=name)
        return updated if read_value else updated.op

    def assign(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Sets the variable to `value` when it runs. Gives the new value, or only the op without `read_value`."""
        return self._update("Assign", value, use_locking, name, read_value)

    def assign_add(
        self, delta: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Adds `delta` to the variable when it runs. Gives the new value, or only the op without `read_value`."""
        return self._update("AssignAdd", delta, use_locking, name, read_value)

    def assign_sub(
        self, delta: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtracts `delta` when it runs. Gives the new value, or only the op without `read_value`."""
        return self._update("AssignSub", delta, use_locking, name, read_value)

    scatter_update = _scatter_method(updates.scatter_update)
    scatter_add = _scatter_method(updates.scatter_add)
    scatter_sub = _scatter_method(updates.scatter_sub)
    scatter_mul = _scatter_method(updates.scatter_mul)
    scatter_div = _scatter_method(updates.scatter_div)
    scatter_min = _scatter_method(updates.scatter_min)
    scatter_max = _scatter_method(updates.scatter_max)
    batch_scatter_update = _scatter_method(updates.batch_scatter_update)
    scatter_nd_update = _scatter_nd_method(updates.scatter_nd_update)
    scatter_nd_add = _scatter_nd_method(updates.scatter_nd_add)
    scatter_nd_sub = _scatter_nd_method(updates.scatter_nd_sub)

    def count_up_to(self, limit: int) -> Tensor:
        """Adds 1 when it runs, and gives the value before. At `limit` it raises OutOfRangeError."""
        return updates.count_up_to(self, limit)

    def _strided_slice_assign(self, begin: Any, end: Any, strides: Any, value: Any, name: Any, **masks: int) -> Any:
        return raw.StridedSliceAssign(self._variable, begin, end, strides, value, name=name, **masks)

    def __iter__(self) -> Iterator[Any]:
        raise TypeError(f"The variable {self.name} cannot be iterated; use tf.unstack, or put it in a list.")

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={format_shape(self.shape.extents)} dtype={self.dtype.name}>"


class RefVariable(Variable):
    """The default form."""


class ResourceVariable(Variable):
    """A variable whose every use is a snapshot, taken by a `ReadVariableOp`."""

    def _build_ops(self, scope: str, initial_value: Any, dtype: Any, shape: Any, validate_shape: bool) -> None:
        value = self._convert_initial_value(scope, initial_value, dtype, in_own_scope=True)
        shape = value.shape if shape is None else shape
        value.shape.assert_is_compatible_with(shape)
        self._variable = handle = raw.VarHandleOp(shape=shape, dtype=value.dtype, shared_name=scope[:-1], name=scope)
        with name_scope("IsInitialized"):
            self.is_initialized()
        with name_scope("Assign") as name, scopes.colocate_with(None, True), scopes.device(self.device):
            self._initializer_op = raw.AssignVariableOp(handle, initial_values.guarded(value, scope[:-1]), name=name)
        with name_scope("Read"):
            self._snapshot = self._read()
            if self._caching_device is not None:
                with scopes.colocate_with(None, True), scopes.device(self._caching_device):
                    self._snapshot = raw.Identity(self._snapshot)

    @property
    def handle(self) -> Tensor:
        """The resource tensor through which ops read and write the variable."""
        return self._variable

    create = Variable.initializer

    def __bool__(self) -> bool:
        return bool(self._snapshot)

    def __deepcopy__(self, memo: Any) -> Variable:
        raise NotImplementedError(
            "A variable of a graph cannot be copied; make a new one from its initialized_value()."
        )

    def _as_graph_element(self) -> Tensor:
        return self._snapshot if self._snapshot.op.type == "ReadVariableOp" else self._snapshot.op.inputs[0]

    def _read(self) -> Tensor:
        with scopes.device(self.device):
            return raw.ReadVariableOp(self._variable, dtype=self._variable.op.attrs["dtype"])

    def value(self) -> Tensor:
        if self._snapshot.op.type != "ReadVariableOp":
            return self._snapshot
        with scopes.colocate_with(None, ignore_existing=True):
            return self._read()

    def read_value(self) -> Tensor:
        with name_scope("Read"):
            value = self._read()
        return raw.Identity(value)

    def set_shape(self, shape: ShapeLike | None) -> None:
        super().set_shape(shape)
        self._variable.handle_data = (self.shape.extents, self.dtype)

    def is_initialized(self, name: str | None = None) -> Tensor:
        """A boolean scalar: whether the variable has a value in the session."""
        return raw.VarIsInitializedOp(self._variable, name=name)

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The rows at `indices`, read without a copy of the whole variable."""
        with name_scope(name, "Gather") as name:
            rows = raw.ResourceGather(self._variable, indices, dtype=self.dtype, name=name)
        return raw.Identity(rows)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The slices at the coordinates in the last axis of `indices`, as `tf.gather_nd` gives them."""
        with name_scope(name, "GatherNd") as name:
            slices = raw.ResourceGatherNd(self._variable, indices, dtype=self.dtype, name=name)
        return raw.Identity(slices)

    def _lazy_read(self, op: Operation) -> ResourceVariable:
        return _Updated(self, op)

    def _update(self, op_type: str, value: Any, use_locking: Any, name: str | None, read_value: bool) -> Any:
        with scopes.graph_of([self]).as_default():
            op = getattr(raw, op_type + "VariableOp")(self._variable, convert_to_tensor(value, self.dtype), name=name)
            return self._lazy_read(op) if read_value else op

    def _strided_slice_assign(self, begin: Any, end: Any, strides: Any, value: Any, name: Any, **masks: int) -> Any:
        value = convert_to_tensor(value, self.dtype)
        return self._lazy_read(
            raw.ResourceStridedSliceAssign(self._variable, begin, end, strides, value, name=name, **masks)
        )

    def _refuse_in_place(self, other: Any) -> Any:
        raise RuntimeError(
            "A resource variable has no `+=` and its kin: use assign_add to change it, or `x = x + y` for a new tensor."
        )

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _refuse_in_place


class _Updated(ResourceVariable):
    """What an update of a resource variable gives: the variable, as read after that op."""

    def __init__(self, variable: ResourceVariable, update: Operation) -> None:
        vars(self).update(vars(variable))
        self._update_op = update
        self._snapshot = self._read()

    @property
    def name(self) -> str:
        return self._update_op.name

    @property
    def op(self) -> Operation:
        return self._update_op

    def _read(self) -> Tensor:
        with scopes.graph_of([self]).control_dependencies([self._update_op]):
            return super()._read()

    def read_value(self) -> Tensor:
        return self._read()


def _to_tensor(value: Variable, dtype: DType | None, name: str | None, as_ref: bool) -> Tensor:
    if dtype is dtypes.resource and isinstance(value, ResourceVariable):
        return value.handle
    if dtype is not None and dtype.base_dtype is not value.dtype.base_dtype:
        raise ValueError(f"Incompatible type conversion requested to {dtype.name} for {value!r}; use tf.cast.")
    return value._ref() if as_ref else value.value()


def to_proto(v: Variable, export_scope: str | None = None) -> Message:
    """The VariableDef of a variable, or None if it is outside `export_scope`."""
    return v.to_proto(export_scope=export_scope)


register_tensor_conversion_function(Variable, _to_tensor)
for _key in (*GraphKeys._VARIABLE_COLLECTIONS, GraphKeys.GLOBAL_STEP):
    scopes.register_proto_function(_key, "VariableDef", to_proto, Variable.from_proto)
