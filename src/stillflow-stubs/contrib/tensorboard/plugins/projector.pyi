# Written by `python tools/write_stubs.py`.
from stillflow.api.summary.projector import visualize_embeddings as visualize_embeddings
from stillflow.formats.protos import (EmbeddingInfo as EmbeddingInfo, ProjectorConfig as ProjectorConfig,
    SpriteMetadata as SpriteMetadata)
