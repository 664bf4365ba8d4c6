# Written by `python tools/write_stubs.py`.
from stillflow.api.summary import recording as _api_summary_recording
from stillflow.api.summary.recording import (SummaryWriter as SummaryWriter, all_summary_ops as all_summary_ops,
    always_record_summaries as always_record_summaries, audio as audio, create_file_writer as create_file_writer,
    create_summary_file_writer as create_summary_file_writer, eval_dir as eval_dir, flush as flush, generic as generic,
    histogram as histogram, image as image, import_event as import_event, initialize as initialize,
    never_record_summaries as never_record_summaries,
    record_summaries_every_n_global_steps as record_summaries_every_n_global_steps, scalar as scalar,
    should_record_summaries as should_record_summaries, summary_writer_initializer_op as summary_writer_initializer_op)
from typing import Any
def __getattr__(name: str) -> Any: ...
graph = _api_summary_recording.write_graph
