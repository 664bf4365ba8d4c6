"""`tf.python_io`: writing and reading TFRecord files outside a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from stillflow.api.io.gfile import local_path
from stillflow.core.kinds import PathLike
from stillflow.formats import records


class TFRecordCompressionType:
    """The choices for the `compression_type` of `TFRecordOptions`."""

    NONE, ZLIB, GZIP = range(3)


class TFRecordOptions:
    """How a record file is compressed. Buffer sizes and `flush_mode` are hints, which change no record."""

    compression_type_map: ClassVar[dict[int, str]] = {
        TFRecordCompressionType.NONE: "",
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
    }

    def __init__(
        self,
        compression_type: int | str | None = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type, self.flush_mode = compression_type, flush_mode
        self.input_buffer_size, self.output_buffer_size = input_buffer_size, output_buffer_size
        self.window_bits, self.compression_level, self.mem_level = window_bits, compression_level, mem_level
        self.compression_method, self.compression_strategy = compression_method, compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: TFRecordOptions | int | str | None) -> str:
        """ "GZIP", "ZLIB" or "", from options, a `TFRecordCompressionType`, such a string, or None."""
        if isinstance(options, TFRecordOptions):
            return cls.get_compression_type_string(options.compression_type)
        name = options if isinstance(options, str) else cls.compression_type_map.get(options or 0)
        if name is None or name not in cls.compression_type_map.values():
            raise ValueError(f"Not a valid compression_type: {options!r}. Use 'GZIP', 'ZLIB' or ''.")
        return name


class TFRecordWriter(records.RecordWriter):
    """Writes a new TFRecord file from Python, without a session. Close it, or use it in a `with` block."""

    def __init__(self, path: PathLike, options: TFRecordOptions | int | str | None = None) -> None:
        options = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        tuning = {
            "wbits": options.window_bits,
            "level": options.compression_level,
            "method": options.compression_method,
            "memLevel": options.mem_level,
            "strategy": options.compression_strategy,
        }
        given = {name: value for name, value in tuning.items() if value is not None}
        super().__init__(local_path(path), options.get_compression_type_string(options), **given)

    def write(self, record: bytes | str) -> None:
        """Appends one record, such as `example.SerializeToString()`. Text is written as UTF-8."""
        if not isinstance(record, bytes | str):
            raise TypeError(f"A record is bytes, not a {type(record).__name__}; call SerializeToString() on a message.")
        super().write(record.encode() if isinstance(record, str) else record)

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def tf_record_iterator(path: PathLike, options: TFRecordOptions | int | str | None = None) -> Iterator[bytes]:
    """The bytes of each record in a TFRecord file, read without a session. Damage raises DataLossError."""
    return records.read_records(local_path(path), TFRecordOptions.get_compression_type_string(options))
