"""`tf.quantization`. The functions that only build one op come from the generated wrappers."""

from __future__ import annotations

from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def quantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The integer codes of floats, and the range that was really used."""
    return raw.QuantizeV2(input, min_range, max_range, T=T, mode=mode, round_mode=round_mode, name=name)


def quantize_v2(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: DTypeLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
) -> tuple[Tensor, Tensor, Tensor]:
    """`quantize`, with its last two parameters in the older order."""
    return quantize(input, min_range, max_range, T, mode, round_mode, name)


def quantize_and_dequantize(
    input: TensorLike,
    input_min: TensorLike,
    input_max: TensorLike,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: str = "HALF_TO_EVEN",
    name: str | None = None,
    narrow_range: bool = False,
) -> Tensor:
    """Rounds floats to the values that `num_bits` can hold. The gradient passes straight through."""
    levels = {"signed_input": signed_input, "num_bits": num_bits, "narrow_range": narrow_range}
    return raw.QuantizeAndDequantizeV2(
        input, input_min, input_max, range_given=range_given, round_mode=round_mode, name=name, **levels
    )
