"""Turns the features of a serialized `tf.train.Example` into items, such as an image or boxes."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any

from stillflow.api.public import tf
from stillflow.core import dtypes
from stillflow.core.kinds import DTypeLike, ShapeLike, TensorLike

Features = dict[str, Any]


class DataDecoder(abc.ABC):
    """Turns a stored record into named tensors, its items."""

    @abc.abstractmethod
    def decode(self, data: TensorLike, items: Sequence[str]) -> list[Any]:
        """A list with a tensor for each of the named `items` of one record."""

    @abc.abstractmethod
    def list_items(self) -> list[str]:
        """The names of the items that can be decoded."""


class ItemHandler(abc.ABC):
    """Makes one item from the features that `keys` names."""

    def __init__(self, keys: str | Sequence[str]) -> None:
        self._keys = keys if isinstance(keys, list | tuple) else [keys]

    @property
    def keys(self) -> Any:
        """The names of the features that the item is made from."""
        return self._keys

    @abc.abstractmethod
    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        """The item, made from {feature's name: parsed tensor}."""


def _dense(feature: Any, default: Any = 0) -> Any:
    return tf.sparse_tensor_to_dense(feature, default) if isinstance(feature, tf.SparseTensor) else feature


class ItemHandlerCallback(ItemHandler):
    """An item that `func` makes from a dict of the features `keys`."""

    def __init__(self, keys: str | Sequence[str], func: Callable[[Features], Any]) -> None:
        super().__init__(keys)
        self._func = func

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._func(keys_to_tensors)


class BoundingBox(ItemHandler):
    """Boxes [count, 4] from four features, by default `prefix` and "ymin", "xmin", "ymax" and "xmax"."""

    def __init__(self, keys: str | Sequence[str] | None = None, prefix: str = "") -> None:
        if keys is not None and len(keys) != 4:
            raise ValueError(f"A box has 4 sides, so it needs 4 keys, not {keys}.")
        super().__init__([prefix + key for key in keys or ("ymin", "xmin", "ymax", "xmax")])

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        sides = (keys_to_tensors[key] for key in self.keys)
        return tf.transpose(tf.concat([tf.expand_dims(getattr(side, "values", side), 0) for side in sides], 0))


class Tensor(ItemHandler):
    """One feature as a dense tensor, reshaped to `shape` or to the extents that the features `shape_keys` hold."""

    def __init__(
        self,
        tensor_key: str,
        shape_keys: str | Sequence[str] | None = None,
        shape: ShapeLike | None = None,
        default_value: TensorLike = 0,
    ) -> None:
        if shape_keys and shape is not None:
            raise ValueError("Give shape_keys or shape, not both.")
        super().__init__([tensor_key, *tf.nest.flatten(shape_keys or [])])
        self._shape, self._default_value = shape, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item, *extents = (keys_to_tensors[key] for key in self.keys)
        shape = tf.reshape(tf.stack(list(map(_dense, extents))), [-1]) if extents else self._shape
        if shape is not None:
            item = (tf.sparse_reshape if isinstance(item, tf.SparseTensor) else tf.reshape)(item, shape)
        return _dense(item, self._default_value)


class LookupTensor(Tensor):
    """A `Tensor` item whose elements are looked up in `table`."""

    def __init__(
        self,
        tensor_key: str,
        table: Any,
        shape_keys: str | Sequence[str] | None = None,
        shape: ShapeLike | None = None,
        default_value: TensorLike = "",
    ) -> None:
        super().__init__(tensor_key, shape_keys, shape, default_value)
        self._table = table

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        return self._table.lookup(super().tensors_to_item(keys_to_tensors))


class BackupHandler(ItemHandler):
    """Uses `backup` where `handler` finds nothing."""

    def __init__(self, handler: ItemHandler, backup: ItemHandler) -> None:
        if not all(isinstance(each, ItemHandler) for each in (handler, backup)):
            raise ValueError("handler and backup must both be item handlers.")
        super().__init__([*handler.keys, *backup.keys])
        self._handler, self._backup = handler, backup

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        item = self._handler.tensors_to_item(keys_to_tensors)
        return tf.cond(tf.equal(tf.size(item), 0), lambda: self._backup.tensors_to_item(keys_to_tensors), lambda: item)


class SparseTensor(ItemHandler):
    """A sparse item from a feature of positions and one of values. `densify` makes it dense."""

    def __init__(
        self,
        indices_key: str | None = None,
        values_key: str | None = None,
        shape_key: str | None = None,
        shape: ShapeLike | None = None,
        densify: bool = False,
        default_value: TensorLike = 0,
    ) -> None:
        super().__init__([indices_key or "indices", values_key or "values", *filter(None, [shape_key])])
        self._shape, self._densify, self._default_value = shape, densify, default_value

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        indices, values, *stored = (keys_to_tensors[key] for key in self.keys)
        shape = _dense(stored[0]) if stored else self._shape or indices.dense_shape
        positions = tf.concat([indices.indices[:, :-1], tf.cast(indices.values, tf.int64)[:, None]], 1)
        item = tf.SparseTensor(positions, values.values, shape)
        return _dense(item, self._default_value) if self._densify else item


class Image(ItemHandler):
    """An image [height, width, channels] decoded from a feature of bytes, or a stack of them with `repeated`."""

    def __init__(
        self,
        image_key: str | None = None,
        format_key: str | None = None,
        shape: ShapeLike | None = None,
        channels: int = 3,
        dtype: DTypeLike = dtypes.uint8,
        repeated: bool = False,
        dct_method: str = "",
    ) -> None:
        super().__init__([image_key or "image/encoded", format_key or "image/format"])
        self._shape, self._channels, self._dtype = shape, channels, dtype
        self._repeated, self._dct_method = repeated, dct_method

    def tensors_to_item(self, keys_to_tensors: Features) -> Any:
        encoded, kind = (keys_to_tensors[key] for key in self.keys)
        if self._repeated:
            return tf.map_fn(lambda each: self._decode(each, kind), encoded, self._dtype)
        return self._decode(encoded, kind)

    def _decode(self, encoded: Any, kind: Any) -> Any:
        def decompress() -> Any:
            pixels = tf.cond(
                tf.image.is_jpeg(encoded),
                lambda: tf.image.decode_jpeg(encoded, self._channels, dct_method=self._dct_method),
                lambda: tf.image.decode_image(encoded, self._channels),
            )
            return tf.cast(pixels, self._dtype)

        is_raw = tf.equal(kind, "raw") | tf.equal(kind, "RAW")
        image = tf.cond(tf.reshape(is_raw, []), lambda: tf.decode_raw(encoded, self._dtype), decompress)
        if self._shape is not None:
            return tf.reshape(image, self._shape)
        image.set_shape([None, None, self._channels])
        return image


class TFExampleDecoder(DataDecoder):
    """Parses a serialized Example by `keys_to_features`, and makes each item with its handler."""

    def __init__(self, keys_to_features: Features, items_to_handlers: dict[str, ItemHandler]) -> None:
        self._keys_to_features, self._items_to_handlers = keys_to_features, items_to_handlers

    def list_items(self) -> list[str]:
        return list(self._items_to_handlers)

    def decode(self, serialized_example: TensorLike, items: Sequence[str] | None = None) -> list[Any]:
        features = tf.parse_single_example(serialized_example, self._keys_to_features)
        handlers = [self._items_to_handlers[item] for item in items or self.list_items()]
        return [handler.tensors_to_item({key: features[key] for key in handler.keys}) for handler in handlers]
