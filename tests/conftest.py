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
def private_kernel_cache(tmp_path_factory):
    os.environ.setdefault("STILLFLOW_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def thin_slices(monkeypatch):
    """Makes the native engine cut even the smallest step into slices. Gives the chains that it has found."""
    from stillflow.engines.native import slicing, tiling

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    limits = {"CYCLES_WORTH_SHARING": 0, "_CYCLES_PER_KERNEL": 0.01, "_ROWS_PER_SLICE": 1, "_LIVE_BYTES": 2000}
    for name, value in {**limits, "_MOST_IMBALANCE": 100}.items():
        monkeypatch.setattr(slicing, name, value)
    chains, tile = [], tiling.Tiler._chain
    monkeypatch.setattr(tiling.Tiler, "_chain", lambda self, chain: chains.append(chain) or tile(self, chain))
    return chains


@pytest.fixture
def repeated_loops(monkeypatch):
    """Makes the native engine repeat every outer loop instead of writing it out. Gives the turns it has compiled."""
    from stillflow.engines import staging
    from stillflow.engines.native import repeating
    from stillflow.plan.steps import Loop

    monkeypatch.setenv("STILLFLOW_ENGINE", "native")
    reason = staging.Stager._reason
    monkeypatch.setattr(
        staging.Stager, "_reason", lambda self, step: "a test" if type(step) is Loop else reason(self, step)
    )
    monkeypatch.setattr(repeating, "_EAGER_FORMS", 8)
    forms, form = [], repeating._Form
    monkeypatch.setattr(repeating, "_Form", lambda *fields: forms.append(form(*fields)) or forms[-1])
    return forms
