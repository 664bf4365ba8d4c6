"""Jobs of two worker processes on loopback."""

import importlib.util
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from stillflow.engines.xla.membership import Membership, membership

needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs stillflow[xla]")
RUN = [sys.executable, "-m", "stillflow", "run"]

TRAINING = """
import json, os, signal, sys
import numpy as np, tensorflow as tf, horovod.tensorflow as hvd

hvd.init()
folder, fatal_step = sys.argv[1], int(sys.argv[2])
ids, targets = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [None, 2])
# Each rank starts elsewhere, so the job is right only if the hook has broadcast.
tf.set_random_seed(1 + hvd.rank())
hidden = tf.tanh(tf.nn.embedding_lookup(tf.get_variable("table", [9, 4]), ids))
loss = tf.reduce_mean(tf.square(tf.layers.dense(hidden, 2) - targets))
step = tf.train.get_or_create_global_step()
train = hvd.DistributedOptimizer(tf.train.AdamOptimizer(0.05)).minimize(loss, step)
weights = tf.concat([tf.reshape(each, [-1]) for each in tf.trainable_variables()], 0)
hooks, own_folder = [hvd.BroadcastGlobalVariablesHook(0)], None if hvd.rank() else folder
with tf.train.MonitoredTrainingSession(checkpoint_dir=own_folder, hooks=hooks, save_checkpoint_steps=3) as session:
    first = int(session.run(step))
    for turn in range(first, 8):
        if turn == fatal_step and hvd.rank() == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        random, mine = np.random.RandomState(turn), slice(hvd.rank(), None, hvd.size())
        session.run(train, {ids: random.randint(9, size=8)[mine], targets: random.rand(8, 2)[mine]})
    with open(f"{folder}.{hvd.rank()}.json", "w") as file:
        json.dump({"first": first, "weights": session.run(weights).tolist()}, file)
"""

COLLECTIVES = """
import os, sys
import numpy as np, pytest, tensorflow as tf, horovod.tensorflow as hvd

hvd.init()
rank, session = hvd.rank(), tf.Session()
assert (hvd.size(), hvd.local_size(), hvd.local_rank()) == (2, 2, rank)
x = tf.placeholder_with_default(np.full((rank + 1, 2), rank + 1.0), [None, 2])
gathered = hvd.allgather(x * x)
results = [
    hvd.allreduce(tf.constant(2**40 + rank, tf.int64), average=False),
    hvd.allreduce(tf.reduce_sum(x) + 2**-40),
    hvd.allreduce([0.1], compression=hvd.Compression.fp16),
    hvd.broadcast([bool(rank), False], 1),
    hvd.allgather(tf.zeros([rank, 0])),
    gathered,
    tf.gradients(gathered * np.array([[1.0], [2], [3]]), x)[0],
]
assert [each.tolist() for each in session.run(results)] == [
    2**41 + 1, 5 + 2**-40, [float(np.float16(0.1))], [True, False], [[]], [[1, 1], [4, 4], [4, 4]],
    [[16, 16], [24, 24]] if rank else [[4, 4]],
]
with pytest.raises(tf.errors.FailedPreconditionError, match="same type and shape"):
    session.run(hvd.allreduce(x))
if os.path.exists("/proc/net/tcp"):
    own = {os.path.realpath(f"/proc/self/fd/{each}").rpartition("[")[2][:-1] for each in os.listdir("/proc/self/fd")}
    sockets = [line.split() for table in ("tcp", "tcp6") for line in open(f"/proc/net/{table}")]
    listening = [each[1].partition(":")[0] for each in sockets if each[3] == "0A" and each[9] in own]
    assert listening and all(each.endswith("0100007F") for each in listening), listening
if rank == 0:
    with pytest.raises(tf.errors.UnknownError, match="Worker 1 has exited"):
        session.run(results[0])
"""


@pytest.fixture(autouse=True)
def two_devices_or_none(monkeypatch):
    """Workers cannot share a GPU, so NCCL is tested only if CUDA_VISIBLE_DEVICES names two."""
    if "," not in os.environ.get("CUDA_VISIBLE_DEVICES", ""):
        monkeypatch.setenv("JAX_PLATFORMS", "cpu")


def run(folder, *words):
    return subprocess.run([*RUN, *words], cwd=folder, capture_output=True, text=True, timeout=120)


@needs_jax
def test_two_workers_match_one_even_when_one_is_killed_and_the_job_resumes(tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    alone = run(tmp_path, "train.py", "alone", "-1")
    assert alone.returncode == 0, alone.stderr
    killed = run(tmp_path, "--workers", "2", "train.py", "pair", "5")
    assert killed.returncode == 1
    assert "Another worker has died" in killed.stderr
    assert "worker 1 was ended by a signal" in killed.stderr.splitlines()[-1]
    resumed = run(tmp_path, "--workers", "2", "train.py", "pair", "-1")
    assert resumed.returncode == 0, resumed.stderr
    one, *pair = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("alone.0", "pair.0", "pair.1"))
    assert pair[0] == pair[1]
    assert (one["first"], pair[0]["first"]) == (0, 3)
    np.testing.assert_allclose(pair[0]["weights"], one["weights"], atol=1e-5)


@needs_jax
def test_collectives_between_workers_that_were_started_apart(tmp_path):
    (tmp_path / "program.py").write_text(COLLECTIVES)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    from_slurm = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "SLURM_LOCALID": "1", "STILLFLOW_ENGINE": "xla"}
    workers = [
        subprocess.Popen(
            [*RUN, "--coordinator", address, *flags, "program.py"],
            cwd=tmp_path,
            env={**os.environ, **environment},
            stderr=subprocess.PIPE,
            text=True,
        )
        for flags, environment in [(["--workers", "2", "--rank", "0"], {}), ([], from_slurm)]
    ]
    try:
        complaints = [worker.communicate(timeout=120)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], "\n".join(complaints)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--workers", "0"], "1 or more"),
        (["--workers", "2", "--rank", "2"], "must be below it"),
        (["--workers", "2", "--rank", "1"], "--coordinator HOST:PORT"),
        (["--workers", "2", "--coordinator", "127.0.0.1"], "must be HOST:PORT"),
    ],
)
def test_bad_flags_are_explained(tmp_path, flags, complaint):
    (tmp_path / "program.py").write_text("")
    assert complaint in run(tmp_path, *flags, "program.py").stderr


def test_places_are_read_from_slurm_and_open_mpi():
    slurm = {"SLURM_PROCID": "5", "SLURM_STEP_NUM_TASKS": "8", "SLURM_LOCALID": "1", "SLURM_JOB_ID": "77"}
    place = membership({**slurm, "SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NODELIST": "r[2,3]gpu[07-09,12],other"})
    assert (*place[:3], place.coordinator.partition(":")[0]) == (5, 8, 1, "r2gpu07")
    assert membership({**slurm, "SLURM_STEP_NUM_NODES": "1"}).coordinator.startswith("127.0.0.1:")
    mpi = {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_RANK": "1"}
    place = membership({**slurm, **mpi, "OMPI_COMM_WORLD_LOCAL_SIZE": "2"})
    assert (*place[:3], place.coordinator.partition(":")[0]) == (1, 2, 1, "127.0.0.1")
    with pytest.raises(ValueError, match="--coordinator"):
        membership({**mpi, "OMPI_COMM_WORLD_LOCAL_SIZE": "1"})
    # A batch script has a rank, but is no step.
    assert membership({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}) == Membership()
