# Written by `python tools/write_stubs.py`.
from stillflow import batch_to_space_nd as batch_to_space_nd, space_to_batch_nd as space_to_batch_nd
from stillflow.api.array.gathering import gather_nd as gather_nd, scatter_nd as scatter_nd
from stillflow.api.array.shaping import reshape as reshape, reverse as reverse, roll as roll, tile as tile
