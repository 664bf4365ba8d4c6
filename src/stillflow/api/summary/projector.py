"""The file that tells TensorBoard's embedding projector what to show."""

from __future__ import annotations

import os
from typing import Any

from stillflow.api.io import gfile


def visualize_embeddings(summary_writer: Any, config: Any) -> None:
    """Writes a ProjectorConfig into the writer's folder. The folder itself may be given instead."""
    from google.protobuf import text_format

    folder = summary_writer.get_logdir() if hasattr(summary_writer, "get_logdir") else summary_writer
    if folder is None:
        raise ValueError("The summary writer has no folder; give it a logdir.")
    path = os.path.join(os.fsdecode(folder), "projector_config.pbtxt")
    gfile.atomic_write_string_to_file(path, text_format.MessageToString(config))
