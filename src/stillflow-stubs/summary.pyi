# Written by `python tools/write_stubs.py`.
from stillflow import Event as Event, SessionLog as SessionLog, Summary as Summary
from stillflow.api.summary import recording as _api_summary_recording
from stillflow.api.summary.recording import initialize as initialize
from stillflow.api.summary.summaries import (audio as audio, get_summary_description as get_summary_description,
    histogram as histogram, image as image, merge_all as merge_all, merge as merge, scalar as scalar,
    tensor_summary as tensor_summary, text as text)
from stillflow.api.summary.writer import FileWriterCache as FileWriterCache, FileWriter as FileWriter
from typing import Any
class SummaryDescription(Any):
    """The protobuf message tensorflow.SummaryDescription. Its fields: type_hint."""
class TaggedRunMetadata(Any):
    """The protobuf message tensorflow.TaggedRunMetadata. Its fields: tag, run_metadata."""
all_v2_summary_ops = _api_summary_recording.all_summary_ops
