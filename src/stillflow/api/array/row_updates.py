"""`inplace_ops`. Each function gives the changed tensor, and leaves its argument as it is."""

from __future__ import annotations

from collections.abc import Callable

from stillflow.api.math.elementwise import cast
from stillflow.core import dtypes
from stillflow.core.conversion import convert_to_tensor
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _on_rows(op_type: str, doc: str) -> Callable[..., Tensor]:
    def change(x: TensorLike, i: TensorLike | None, v: TensorLike) -> Tensor:
        whole, build = convert_to_tensor(x), getattr(raw, op_type)
        rows = convert_to_tensor(v, whole.dtype)
        if i is None:
            return build(whole[None], [0], rows[None])[0]
        indices = cast(i, dtypes.int32)
        return build(whole, indices[None], rows[None]) if indices.extents == () else build(whole, indices, rows)

    change.__doc__ = doc
    return change


inplace_update = _on_rows("InplaceUpdate", "`x` with `v` for its rows `i`, or for all of it if `i` is None.")
inplace_add = _on_rows("InplaceAdd", "`x` with `v` added to its rows `i`, or to all of it if `i` is None.")
inplace_sub = _on_rows("InplaceSub", "`x` with `v` taken from its rows `i`, or from all of it if `i` is None.")


def empty_like(x: TensorLike, init: bool | None = None) -> Tensor:
    """Zeros, whatever `init` says."""
    return raw.ZerosLike(x)
