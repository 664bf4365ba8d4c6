"""Readers, which turn a queue of file names into records."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stillflow.api.io.record_files import TFRecordOptions
from stillflow.core.kinds import IntLike, TensorLike
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.io.queues import QueueBase


def _handle(queue: Any) -> Tensor:
    return queue if isinstance(queue, Tensor) else queue.queue_ref


class ReaderBase:
    """Takes file names from a queue of strings, and gives the records in those files one by one. Build a subclass."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref, self.supports_serialize = reader_ref, supports_serialize

    def _build(self, action: str, name: str | None, *inputs: Any) -> Any:
        version = "" if self.reader_ref.dtype.is_ref else "V2"
        return getattr(raw, f"Reader{action}{version}")(self.reader_ref, *inputs, name=name)

    def read(self, queue: QueueBase | Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
        """The next record's key and value, as scalar strings. When a file ends, the next name is taken from `queue`."""
        return self._build("Read", name, _handle(queue))

    def read_up_to(
        self, queue: QueueBase | Tensor, num_records: IntLike, name: str | None = None
    ) -> tuple[Tensor, Tensor]:
        """The keys and values of the next `num_records` records or fewer, as two vectors of strings."""
        return self._build("ReadUpTo", name, _handle(queue), num_records)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records this reader has given, as an int64 scalar."""
        return self._build("NumRecordsProduced", name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files this reader has finished, as an int64 scalar."""
        return self._build("NumWorkUnitsCompleted", name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        """The reader's position as a scalar string, if it `supports_serialize`."""
        return self._build("SerializeState", name)

    def restore_state(self, state: TensorLike, name: str | None = None) -> Operation:
        """An op that returns the reader to a position from `serialize_state`."""
        return self._build("RestoreState", name, state)

    def reset(self, name: str | None = None) -> Operation:
        """An op that drops the current file, and sets the counts to zero."""
        return self._build("Reset", name)


class WholeFileReader(ReaderBase):
    """Gives one record for each file: its name, and all its bytes."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.WholeFileReaderV2(name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    """Gives each string from the queue as both key and value, and opens no file."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.IdentityReaderV2(name=name), supports_serialize=True)


class TextLineReader(ReaderBase):
    """Gives each line of the files, without its ending. Unlike in 1.15, a BOM is dropped and UTF-16 refused."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(raw.TextLineReaderV2(skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    """Gives each record of TFRecord files. `options` says how they are compressed."""

    def __init__(self, name: str | None = None, options: TFRecordOptions | int | str | None = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(raw.TFRecordReaderV2(compression_type=compression, name=name))


class FixedLengthRecordReader(ReaderBase):
    """Gives `record_bytes` at a time from between each file's header and footer, one every `hop_bytes` if set."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        margins = {"header_bytes": header_bytes, "footer_bytes": footer_bytes, "hop_bytes": hop_bytes}
        super().__init__(
            raw.FixedLengthRecordReaderV2(record_bytes=record_bytes, encoding=encoding, name=name, **margins)
        )
