# Written by `python tools/write_stubs.py`.
from stillflow.api.platform.modes import (COMPILER_VERSION as COMPILER_VERSION, GIT_VERSION as GIT_VERSION,
    GRAPH_DEF_VERSION_MIN_CONSUMER as GRAPH_DEF_VERSION_MIN_CONSUMER,
    GRAPH_DEF_VERSION_MIN_PRODUCER as GRAPH_DEF_VERSION_MIN_PRODUCER)
from stillflow.compat import namespaces as _compat_namespaces
from stillflow.core.graph import GRAPH_DEF_VERSION as GRAPH_DEF_VERSION
VERSION = _compat_namespaces.TENSORFLOW_VERSION
