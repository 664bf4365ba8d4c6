# Written by `python tools/write_stubs.py`.
from stillflow.api.summary import recording as _api_summary_recording
from stillflow.api.summary.recording import initialize as initialize
from stillflow.api.summary.summaries import (audio as audio, get_summary_description as get_summary_description,
    histogram as histogram, image as image, merge_all as merge_all, merge as merge, scalar as scalar,
    tensor_summary as tensor_summary, text as text)
from stillflow.api.summary.writer import FileWriterCache as FileWriterCache, FileWriter as FileWriter
from stillflow.formats.protos import (Event as Event, SessionLog as SessionLog,
    SummaryDescription as SummaryDescription, Summary as Summary, TaggedRunMetadata as TaggedRunMetadata)
all_v2_summary_ops = _api_summary_recording.all_summary_ops
