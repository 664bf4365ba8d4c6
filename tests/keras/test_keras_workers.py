"""`horovod.tensorflow.keras` in a job of two processes on loopback."""

import importlib.util
import json
import os
import subprocess
import sys

import numpy as np
import pytest

PROGRAM = """
import json, sys
import numpy as np, tensorflow as tf, horovod.tensorflow.keras as hvd
from horovod.tensorflow.keras.callbacks import MetricAverageCallback

hvd.init()
# Each rank starts elsewhere, so the job is right only if the callback has broadcast.
tf.set_random_seed(1 + hvd.rank())
L, random, mine = tf.keras.layers, np.random.RandomState(0), slice(hvd.rank(), None, hvd.size())
model = tf.keras.Sequential([L.Embedding(9, 4, input_length=1), L.Flatten(), L.Dense(2)])
model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.Adam(0.05)), "mse")
data = random.randint(9, size=16)[mine], random.rand(16, 2)[mine], 8 // hvd.size()
callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0), MetricAverageCallback()]
losses = model.fit(*data, 2, 0, callbacks, shuffle=False).history["loss"]
path = f"{sys.argv[1]}.{hvd.rank()}"
model.save(path + ".h5")
model = hvd.load_model(path + ".h5")
losses += model.fit(*data, 1, 0, callbacks, shuffle=False).history["loss"]
weights = np.concatenate([each.ravel() for each in model.get_weights()]).tolist()
rates = model.fit(*data, 3, 0, [hvd.callbacks.LearningRateWarmupCallback(0.4, 2)]).history["lr"]
assert hvd.allreduce(float(hvd.rank())) == (hvd.size() - 1) / 2
with open(path + ".json", "w") as file:
    json.dump({"trained": losses + weights, "rates": [float(each) for each in rates]}, file)
"""


@pytest.mark.skipif(not importlib.util.find_spec("jax") or os.name == "nt", reason="needs JAX's Gloo")
def test_two_workers_train_as_one_does_on_whole_batches(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    for arguments in (["train.py", "alone"], ["--workers", "2", "train.py", "pair"]):
        subprocess.run([sys.executable, "-m", "stillflow", "run", *arguments], cwd=tmp_path, check=True, timeout=200)
    one, *pair = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("alone.0", "pair.0", "pair.1"))
    assert pair[0] == pair[1]
    np.testing.assert_allclose(pair[0]["trained"], one["trained"], atol=1e-5)
    assert pair[0]["rates"] == pytest.approx([0.3, 0.4, 0.4])
