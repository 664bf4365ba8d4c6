# Written by `python tools/write_stubs.py`.
from stillflow.api.summary.projector import visualize_embeddings as visualize_embeddings
from typing import Any
def __getattr__(name: str) -> Any: ...
class EmbeddingInfo(Any):
    """The protobuf message tensorflow.EmbeddingInfo. Its fields: tensor_name, metadata_path, bookmarks_path,
    tensor_shape, sprite, tensor_path."""
class ProjectorConfig(Any):
    """The protobuf message tensorflow.ProjectorConfig. Its fields: model_checkpoint_path, embeddings,
    model_checkpoint_dir."""
class SpriteMetadata(Any):
    """The protobuf message tensorflow.SpriteMetadata. Its fields: image_path, single_image_dim."""
