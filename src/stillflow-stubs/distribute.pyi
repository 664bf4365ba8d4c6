# Written by `python tools/write_stubs.py`.
from stillflow.api.train import lone_replica as _api_train_lone_replica
from stillflow.api.train.lone_replica import get_replica_context as get_replica_context, has_strategy as has_strategy
in_cross_replica_context = _api_train_lone_replica.has_strategy
