import importlib.util
import os

import pytest
from hypothesis import settings

import stillflow as tf

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def fresh_graph():
    tf.reset_default_graph()


# XLA compiles too slowly to take every case in each run of the suite.
@pytest.fixture(params=["numpy", "native", *["xla"] * bool(os.environ.get("STILLFLOW_ALL_XLA_TESTS"))])
def engine(request, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", request.param)
    return request.param


@pytest.fixture(params=["native", "xla"])
def compiling_engine(request, monkeypatch):
    if request.param == "xla" and not importlib.util.find_spec("jax"):
        pytest.skip("needs stillflow[xla]")
    monkeypatch.setenv("STILLFLOW_ENGINE", request.param)
    return request.param


@pytest.fixture(autouse=True, scope="session")
def strict_compiler():
    """Only `Untraceable` falls back to NumPy, and the graph is verified after each pass."""
    from stillflow.engines import compiling
    from stillflow.ir import passes

    compiling.raises_faults = passes.verifies = True


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    os.environ.setdefault("STILLFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def thin_slices(monkeypatch):
    """Makes the native engine cut even the smallest step into slices. Gives the chains that it has found."""
    from stillflow.engines.native.passes import chaining, tiling

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    limits = {"CYCLES_WORTH_SHARING": 0, "_CYCLES_PER_KERNEL": 0.01, "_ROWS_PER_SLICE": 1, "_LIVE_BYTES": 2000}
    for name, value in {**limits, "_MOST_IMBALANCE": 100}.items():
        monkeypatch.setattr(chaining, name, value)
    chains, tile = [], tiling.Tiler._chain
    monkeypatch.setattr(tiling.Tiler, "_chain", lambda self, chain: chains.append(chain) or tile(self, chain))
    return chains


@pytest.fixture
def repeated_loops(monkeypatch):
    """Makes the native engine repeat every outer loop instead of unrolling it. Gives the forms it has compiled."""
    from stillflow.engines import segments
    from stillflow.engines.native import loops
    from stillflow.plan.steps import Loop

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    reason = segments.Partitioner._reason
    monkeypatch.setattr(
        segments.Partitioner, "_reason", lambda self, step: "a test" if type(step) is Loop else reason(self, step)
    )
    forms, form = [], loops._Form
    monkeypatch.setattr(loops, "_Form", lambda *fields: forms.append(form(*fields)) or forms[-1])
    return forms


@pytest.fixture
def symbolic(monkeypatch):
    """Makes a symbol of every size that the native engine meets, other than 0 and 1. Equal ones share one."""
    from stillflow.ir import guards

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    bind = guards.Guards._bind
    monkeypatch.setattr(guards.Guards, "_bind", lambda self, source, size, _=False: bind(self, source, size, True))
