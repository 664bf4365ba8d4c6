"""Matrix solvers whose batch axes broadcast, which those of the ops do not."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from stillflow.api.array import shaping
from stillflow.api.math import linalg
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.scopes import name_scope
from stillflow.core.shapes import TensorShape
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def common_shape(shapes: Sequence[TensorShape]) -> TensorShape:
    """What static shapes broadcast to."""
    return reduce(shaping.broadcast_static_shape, shapes, TensorShape(()))


def common_shape_tensor(shapes: Sequence[Tensor]) -> Tensor:
    """What shapes that are known at run time broadcast to."""
    return reduce(raw.BroadcastArgs, shapes)


def joined(*parts: TensorLike) -> Tensor:
    """One shape from several."""
    return raw.ConcatV2(list(parts), 0)


def broadcast_matrix_batch_dims(batch_matrices: Sequence[TensorLike], name: str | None = None) -> list[Tensor]:
    """The matrices, repeated until all have the same batch axes."""
    with name_scope(name, "broadcast_matrix_batch_dims", batch_matrices):
        matrices = [convert_to_tensor(each) for each in batch_matrices]
        batches = [each.shape.with_rank_at_least(2)[:-2] for each in matrices]
        batch = common_shape(batches)
        if len(matrices) < 2 or (batch.is_fully_defined() and all(each == batch for each in batches)):
            return matrices
        shapes = [shaping.shape(each) for each in matrices]
        extents = common_shape_tensor([each[:-2] for each in shapes])
        repeated = [raw.BroadcastTo(each, joined(extents, shape[-2:])) for each, shape in zip(matrices, shapes)]
        for new, old in zip(repeated, matrices):
            new.set_shape(batch.concatenate(old.shape[-2:]))
        return repeated


def matrix_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`tf.linalg.solve`, with batches that broadcast."""
    return raw.MatrixSolve(*broadcast_matrix_batch_dims([matrix, rhs]), adjoint=adjoint, name=name)


def matrix_triangular_solve_with_broadcast(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`tf.linalg.triangular_solve`, with batches that broadcast."""
    both = broadcast_matrix_batch_dims([matrix, rhs])
    return raw.MatrixTriangularSolve(*both, lower=lower, adjoint=adjoint, name=name)


def cholesky_solve_with_broadcast(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """`tf.linalg.cholesky_solve`, with batches that broadcast."""
    chol, rhs = broadcast_matrix_batch_dims([chol, rhs])
    return linalg.cholesky_solve(chol, rhs, name)
