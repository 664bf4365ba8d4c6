"""What programs are told about GPUs, and when JAX is loaded."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

import stillflow as tf
from stillflow.api.platform.hardware import list_local_devices
from stillflow.engines import selection
from stillflow.engines.xla import hardware


@pytest.fixture
def two_gpus(monkeypatch):
    gpus = [
        SimpleNamespace(
            platform="gpu",
            local_hardware_id=number,
            device_kind="Mock",
            compute_capability="9.0",
            client=SimpleNamespace(platform_version="cuda 12090"),
            memory_stats=lambda: {"bytes_limit": 1000},
        )
        for number in range(2)
    ]
    monkeypatch.setattr(hardware, "_may_have_gpus", lambda: True)
    monkeypatch.setattr(hardware, "local_devices", lambda config: gpus)
    monkeypatch.setattr(hardware, "load_jax", lambda purpose: SimpleNamespace(process_count=lambda: 1))
    monkeypatch.delenv("STILLFLOW_ENGINE", raising=False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return gpus


def test_gpus_are_listed_and_chosen(two_gpus):
    assert [each.name for each in list_local_devices()] == ["/device:CPU:0", "/device:GPU:0", "/device:GPU:1"]
    assert tf.test.is_gpu_available(cuda_only=True, min_cuda_compute_capability=(7, 0))
    assert not tf.test.is_gpu_available(min_cuda_compute_capability=(10, 0))
    assert hardware.device_for(tf.ConfigProto(gpu_options={"visible_device_list": "1, 0"})) is two_gpus[1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="has GPUs 0, 1"):
        hardware.gpus(tf.ConfigProto(gpu_options={"visible_device_list": "2"}))
    assert selection._backend(tf.ConfigProto(device_count={"GPU": 0})).__name__ == "NativeBackend"
    pytest.importorskip("jax")
    assert selection._backend(None).__name__ == "XlaBackend"


@pytest.mark.parametrize(
    "setting", [("CUDA_VISIBLE_DEVICES", ""), ("CUDA_VISIBLE_DEVICES", "-1"), ("STILLFLOW_ENGINE", "native")]
)
def test_a_gpu_that_will_not_be_used_is_not_listed(two_gpus, monkeypatch, setting):
    monkeypatch.setenv(*setting)
    assert not tf.test.is_gpu_available()


def test_placement_is_logged(two_gpus, capsys):
    text = tf.as_string(tf.square(2.0))
    tf.Session(config=tf.ConfigProto(log_device_placement=True)).run(text)
    assert capsys.readouterr().err.splitlines() == [
        "Square: (Square): /job:localhost/replica:0/task:0/device:GPU:0",
        "AsString: (AsString): /job:localhost/replica:0/task:0/device:CPU:0",
    ]


def test_without_jax_only_the_engine_is_missing():
    source = """if True:
        import os, sys
        sys.modules["jax"] = None
        os.environ.pop("STILLFLOW_ENGINE", None)
        import stillflow; stillflow.install()
        import tensorflow as tf, horovod.tensorflow as hvd
        hvd.init()
        print(tf.test.is_gpu_available(), hvd.size(), tf.Session().run(hvd.allreduce(3.0)))
        os.environ["STILLFLOW_ENGINE"] = "xla"
        tf.Session().run(tf.square(2.0))
    """
    result = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=120)
    assert result.stdout == "False 1 3.0\n"
    assert "pip install 'stillflow[xla]'" in result.stderr.splitlines()[-1]
