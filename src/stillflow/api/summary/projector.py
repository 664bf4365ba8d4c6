"""The file that tells TensorBoard's embedding projector what to show."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from stillflow.api.io import gfile
from stillflow.core.kinds import PathLike

if TYPE_CHECKING:
    from google.protobuf.message import Message

    from stillflow.api.summary.writer import FileWriter


def visualize_embeddings(summary_writer: FileWriter | PathLike, config: Message) -> None:
    """Writes a ProjectorConfig into the writer's folder. The folder itself may be given instead."""
    from google.protobuf import text_format

    folder = summary_writer.get_logdir() if hasattr(summary_writer, "get_logdir") else summary_writer
    if folder is None:
        raise ValueError("The summary writer has no folder; give it a logdir.")
    path = os.path.join(os.fsdecode(folder), "projector_config.pbtxt")
    gfile.atomic_write_string_to_file(path, text_format.MessageToString(config))
