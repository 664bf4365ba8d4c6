"""Readers, which turn a queue of file names into records."""

from __future__ import annotations

from typing import Any

from stillflow.api.io.record_files import TFRecordOptions
from stillflow.core.operation import Operation
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


def _handle(queue: Any) -> Tensor:
    return queue if isinstance(queue, Tensor) else queue.queue_ref


class ReaderBase:
    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref, self.supports_serialize = reader_ref, supports_serialize

    def _build(self, action: str, name: str | None, *inputs: Any) -> Any:
        version = "" if self.reader_ref.dtype.is_ref else "V2"
        return getattr(raw, f"Reader{action}{version}")(self.reader_ref, *inputs, name=name)

    def read(self, queue: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
        return self._build("Read", name, _handle(queue))

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
        return self._build("ReadUpTo", name, _handle(queue), num_records)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        return self._build("NumRecordsProduced", name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        return self._build("NumWorkUnitsCompleted", name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        return self._build("SerializeState", name)

    def restore_state(self, state: Any, name: str | None = None) -> Operation:
        return self._build("RestoreState", name, state)

    def reset(self, name: str | None = None) -> Operation:
        return self._build("Reset", name)


class WholeFileReader(ReaderBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.WholeFileReaderV2(name=name), supports_serialize=True)


class IdentityReader(ReaderBase):
    def __init__(self, name: str | None = None) -> None:
        super().__init__(raw.IdentityReaderV2(name=name), supports_serialize=True)


class TextLineReader(ReaderBase):
    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        super().__init__(raw.TextLineReaderV2(skip_header_lines=skip_header_lines, name=name))


class TFRecordReader(ReaderBase):
    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(raw.TFRecordReaderV2(compression_type=compression, name=name))


class FixedLengthRecordReader(ReaderBase):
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
