# Written by `python tools/write_stubs.py`.
from stillflow.api.profiling.options import ProfileOptionBuilder as ProfileOptionBuilder
from stillflow.api.profiling.profiler import (Profiler as Profiler, advise as advise, profile as profile,
    write_op_log as write_op_log)
from stillflow.formats.protos import (AdviceProto as AdviceProto, GraphNodeProto as GraphNodeProto,
    MultiGraphNodeProto as MultiGraphNodeProto, OpLogProto as OpLogProto)
