# Written by `python tools/write_stubs.py`.
from stillflow.api.sparse import sets as _api_sparse_sets
from stillflow.api.sparse.sets import (set_difference as set_difference, set_intersection as set_intersection,
    set_size as set_size, set_union as set_union)
difference = _api_sparse_sets.set_difference
intersection = _api_sparse_sets.set_intersection
size = _api_sparse_sets.set_size
union = _api_sparse_sets.set_union
