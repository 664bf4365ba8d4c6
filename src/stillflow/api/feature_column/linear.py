"""A weighted sum of columns: one weight for each id or number, and a bias."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.feature_column import direct, interfaces
from stillflow.api.feature_column.cache import Features, FeatureTransformationCache, LazyBuilder
from stillflow.api.feature_column.dense_input import ByColumn, Columns, check_batch_sizes, flat_rows
from stillflow.api.feature_column.interfaces import Collections, Column, IdWeightPair, checked_columns, is_categorical
from stillflow.api.feature_column.state import StateManager, model_collections
from stillflow.api.public import tf
from stillflow.api.variables.scopes import pure_variable_scope
from stillflow.core.tensor import Tensor


def _weights_shape(column: Column, units: int) -> list[int | None]:
    rows = interfaces.bucket_count(column) if is_categorical(column) else interfaces.dense_shape(column).num_elements()
    return [rows, units]


def sum_of_ids(
    cache: FeatureTransformationCache, column: Column, pair: IdWeightPair, weights: Any, combiner: str
) -> Tensor:
    """The weights of each example's ids, combined."""
    ids, factors = (each if each is None else tf.sparse_reshape(each, [tf.shape(each)[0], -1]) for each in pair)
    sums = tf.nn.safe_embedding_lookup_sparse(weights, ids, factors, combiner, name="weighted_sum")
    return direct.lookup(sums, cache, column, pair, weights, combiner)


def _sum_of_numbers(column: Column, tensor: Tensor, weights: Any) -> Tensor:
    return tf.matmul(flat_rows(column, tensor), weights, name="weighted_sum")


def _total(sums: dict[Any, Tensor]) -> Tensor:
    check_batch_sizes(sums)
    return tf.add_n(list(sums.values()), "weighted_sum_no_bias")


def parts_of(variable: Any) -> list[Any]:
    """The variable itself, or the parts of a partitioned one."""
    return [variable] if isinstance(variable, tf.Variable) else list(variable)


class LinearSum:
    """The model for columns of the newer protocol. `make` takes the keywords of `tf.get_variable`."""

    def __init__(
        self, feature_columns: Columns, units: int, combiner: str, trainable: bool, make: Callable[..., Any]
    ) -> None:
        self.columns = checked_columns(feature_columns, interfaces.DenseColumn, interfaces.CategoricalColumn)
        self.units, self.combiner, self._trainable, self._make = units, combiner, trainable, make
        self.state = StateManager(make, trainable)
        self.bias: Any = None

    def create_variables(self, name: str) -> None:
        """Makes the weights and the bias, in a variable scope of this name."""
        zeros = {"dtype": tf.float32, "initializer": tf.zeros_initializer(), "use_resource": True}
        with pure_variable_scope(name):
            for column in self.columns:
                with pure_variable_scope(column.name):
                    column.create_state(self.state)
                    self.state.create_variable(column, "weights", _weights_shape(column, self.units), **zeros)
            self.bias = self._make(name="bias_weights", shape=[self.units], trainable=self._trainable, **zeros)

    def __call__(self, features: Features) -> Tensor:
        cache, sums = FeatureTransformationCache(features), {}
        for column in self.columns:
            with tf.name_scope(column.name):
                weights = self.state.get_variable(column, "weights")
                if is_categorical(column):
                    pair = column.get_sparse_tensors(cache, self.state)
                    sums[column] = sum_of_ids(cache, column, pair, weights, self.combiner)
                else:
                    sums[column] = _sum_of_numbers(column, column.get_dense_tensor(cache, self.state), weights)
        return tf.nn.bias_add(_total(sums), self.bias, name="weighted_sum")


def _unused_name(stem: str) -> str:
    """Takes a name in the current variable scope. So a second model numbers its columns too, as checkpoints show."""
    with tf.variable_scope(None, stem) as scope:
        return scope.name.rpartition("/")[2]


class ScopedLinearModel:
    """The model for columns of the older protocol, whose variables are made as it is called."""

    def __init__(
        self,
        feature_columns: Columns,
        units: int = 1,
        sparse_combiner: str = "sum",
        weight_collections: Collections = None,
        trainable: bool = True,
        name: str = "linear_model",
    ) -> None:
        kinds = interfaces.ScopedDenseColumn, interfaces.ScopedCategoricalColumn
        self._columns = {_unused_name(each._var_scope_name): each for each in checked_columns(feature_columns, *kinds)}
        self._units, self._combiner = units, sparse_combiner
        self._collections, self._trainable, self.name = model_collections(weight_collections), trainable, name
        self._variables: dict[Any, list[Any]] = {}

    def cols_to_vars(self) -> dict[Any, list[Any]]:
        """The variables of each column, and under "bias" the bias."""
        return self._variables

    def _zeros(self, name: str, shape: list[int | None]) -> Any:
        options = {"trainable": self._trainable, "collections": self._collections, "use_resource": True}
        return tf.get_variable(name, shape, tf.float32, tf.zeros_initializer(), **options)

    def _sum_of(self, column: Any, cache: LazyBuilder) -> Tensor:
        weights = self._zeros("weights", _weights_shape(column, self._units))
        options = {"weight_collections": self._collections, "trainable": self._trainable}
        if is_categorical(column):
            return sum_of_ids(cache, column, column._get_sparse_tensors(cache, **options), weights, self._combiner)
        return _sum_of_numbers(column, column._get_dense_tensor(cache, **options), weights)

    def __call__(self, features: Features) -> Tensor:
        cache, sums = LazyBuilder(features), {}
        with tf.name_scope(self.name), tf.variable_scope(self.name):
            for name, column in sorted(self._columns.items()):
                with tf.variable_scope(None, name) as scope:
                    sums[column] = self._sum_of(column, cache)
                self._variables[column] = scope.global_variables()
            total, bias = _total(sums), self._zeros("bias_weights", [self._units])
            self._variables["bias"] = parts_of(bias)
            return tf.nn.bias_add(total, bias, name="weighted_sum")


def linear_model(
    features: Features,
    feature_columns: Columns,
    units: int = 1,
    sparse_combiner: str = "sum",
    weight_collections: Collections = None,
    trainable: bool = True,
    cols_to_vars: ByColumn = None,
) -> Tensor:
    """The logits of a linear model, of shape [examples, units]. Its weights start at zero."""
    name = _unused_name("linear_model")
    model = ScopedLinearModel(feature_columns, units, sparse_combiner, weight_collections, trainable, name)
    logits = model(features)
    if cols_to_vars is not None:
        cols_to_vars.update(model.cols_to_vars())
    return logits
