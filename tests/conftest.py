import pytest
from hypothesis import settings

import stillflow as tf

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def fresh_graph():
    tf.reset_default_graph()


@pytest.fixture(params=["numpy", "native"])
def engine(request, monkeypatch):
    monkeypatch.setenv("STILLFLOW_ENGINE", request.param)
    return request.param
