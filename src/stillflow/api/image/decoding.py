"""Images from the bytes of their files."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from stillflow.api.array import gathering
from stillflow.api.flow import assertions, conditionals
from stillflow.api.image.colours import convert_image_dtype
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, TensorLike
from stillflow.core.scopes import control_dependencies, name_scope
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def decode_jpeg(
    contents: TensorLike,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """A uint8 image [height, width, channels] from a JPEG file's bytes.

    `channels` is 1, 3, or 0 for the file's own. `ratio` shrinks it by 2, 4 or 8. With `try_recover_truncated`, what a
    cut file lacks is grey, where 1.15 gives noise.
    """
    return raw.DecodeJpeg(
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_png(
    contents: TensorLike, channels: int = 0, dtype: DTypeLike = dtypes.uint8, name: str | None = None
) -> Tensor:
    """A uint8 or uint16 image [height, width, channels] from a PNG file's bytes. `channels=0` keeps the file's own."""
    return raw.DecodePng(contents, channels=channels, dtype=dtype, name=name)


def _starts_with(contents: Any, signature: bytes, name: str | None = None) -> Tensor:
    return raw.Equal(raw.Substr(contents, 0, len(signature)), signature, name=name)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    """A bool scalar: whether the bytes start as a JPEG file does."""
    with name_scope(name, "is_jpeg"):
        return _starts_with(contents, b"\xff\xd8\xff", name)


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """An image [height, width, channels] from the bytes of a JPEG, PNG, BMP or GIF file.

    A GIF gives [frames, height, width, 3] unless `expand_animations` is off, so call `set_shape` before resizing the
    result.
    """
    if channels not in (None, 0, 1, 3, 4):
        raise ValueError(f"channels must be None, 0, 1, 3 or 4, not {channels}.")

    def frames() -> Tensor:
        with control_dependencies([assertions.Assert(channels in (None, 0, 3), ["A GIF decodes to 3 channels."])]):
            decoded = convert_image_dtype(raw.DecodeGif(contents), dtype)
        return decoded if expand_animations else gathering.gather(decoded, 0)

    def by(op_type: str, **attrs: Any) -> Callable[[], Tensor]:
        return lambda: convert_image_dtype(getattr(raw, op_type)(contents, channels=channels, **attrs), dtype)

    def unless(
        signature: bytes, kind: str, decode: Callable[[], Tensor], otherwise: Callable[[], Tensor]
    ) -> Callable[[], Tensor]:
        return lambda: conditionals.cond(
            _starts_with(contents, signature, f"is_{kind}"), decode, otherwise, name=f"cond_{kind}"
        )

    with name_scope(name, "decode_image"):
        png = by("DecodePng", dtype=dtypes.uint8 if dtype == dtypes.uint8 else dtypes.uint16)
        others = unless(b"\x89PN", "png", png, unless(b"GIF", "gif", frames, by("DecodeBmp")))
        return conditionals.cond(is_jpeg(contents), by("DecodeJpeg"), others, name="cond_jpeg")
