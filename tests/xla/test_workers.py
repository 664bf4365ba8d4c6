"""Jobs of two worker processes on loopback."""

import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from stillflow.cli import workers
from stillflow.engines.xla import hardware

needs_jax = pytest.mark.skipif(not importlib.util.find_spec("jax") or os.name == "nt", reason="needs JAX's Gloo")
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

UNEVEN_DATA = """
import numpy as np, pytest, tensorflow as tf, horovod.tensorflow as hvd

hvd.init()
rank, session = hvd.rank(), tf.Session()
assert (hvd.size(), hvd.local_size(), hvd.local_rank(), hvd.cross_rank(), hvd.cross_size()) == (2, 2, rank, 0, 1)
assert hvd.broadcast_object(rank and {"rate": lambda step: step / 4}, 1)["rate"](2) == 0.5
assert hvd.broadcast_object_fn()(b"ab\\0" * (2 - rank)) == b"ab\\0ab\\0"
assert hvd.allgather_object([None] * rank) == [[], [None]]

# The sum of the two gradients is beyond float16, and half of it is not.
weight = tf.Variable(0.0)
optimizer = hvd.DistributedOptimizer(
    tf.train.GradientDescentOptimizer(1.0), compression=hvd.Compression.fp16, gradient_predivide_factor=2.0
)
train, join = optimizer.minimize(weight * [40000.0, 48000.0][rank]), hvd.join()
session.run(weight.initializer)
for _ in range(1 if rank else 3):
    session.run(train)
assert session.run(join) == 0
assert session.run(weight) == (-44000 if rank else -44000 - 2 * 20000)

for kind in tf.int64, tf.bfloat16, tf.complex64:
    total = hvd.allreduce(tf.ones([2, 3], kind), op=hvd.Sum)
    assert rank == 0 or session.run(total).tolist() == [[1] * 3] * 2
    assert session.run(join) == 1
with pytest.raises(tf.errors.FailedPreconditionError, match="Worker 1 waits in hvd.join"):
    session.run([hvd.allgather([1]), join][rank])
"""

ALONE = """
import sys, pytest, tensorflow as tf, horovod.tensorflow as hvd

assert hvd.gloo_built() and hvd.gloo_enabled() and hvd.nccl_built() == (hvd.cuda_built() or hvd.rocm_built())
assert not (hvd.mpi_built() or hvd.mpi_enabled() or hvd.ddl_built() or hvd.ccl_built() or "jax" in sys.modules)
hvd.init()
assert hvd.mpi_threads_supported() and hvd.is_homogeneous() and (hvd.cross_rank(), hvd.cross_size()) == (0, 1)
assert (hvd.broadcast_object("a"), hvd.allgather_object("a")) == ("a", ["a"])
scaled = [hvd.allreduce(each, prescale_factor=0.5, postscale_factor=3) for each in (5.0, 6)]
assert tf.Session().run([hvd.join(), *scaled]) == [0, 7.5, 9]
with pytest.raises(tf.errors.InvalidArgumentError, match="root_rank is 1"):
    hvd.broadcast_object("a", 1)
with pytest.raises(ValueError, match="hvd.Average only"):
    hvd.DistributedOptimizer(tf.train.AdamOptimizer(), op=hvd.Sum, gradient_predivide_factor=2)
"""


@pytest.fixture(autouse=True)
def two_devices_or_none(monkeypatch):
    """Workers cannot share a GPU, so NCCL is tested only if CUDA_VISIBLE_DEVICES names two."""
    if "," not in os.environ.get("CUDA_VISIBLE_DEVICES", ""):
        monkeypatch.setenv("JAX_PLATFORMS", "cpu")


def run(folder, *words):
    return subprocess.run([*RUN, *words], cwd=folder, capture_output=True, text=True, timeout=120)


def run_apart(folder, flags_and_variables):
    processes = [
        subprocess.Popen(
            [*RUN, *flags, "program.py"], cwd=folder, env={**os.environ, **variables}, stderr=subprocess.PIPE, text=True
        )
        for flags, variables in flags_and_variables
    ]
    try:
        complaints = [each.communicate(timeout=120)[1] for each in processes]
    finally:
        for each in processes:
            each.kill()
    assert [each.returncode for each in processes] == [0, 0], "\n".join(complaints)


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
    flags = ["--coordinator", address]
    run_apart(tmp_path, [([*flags, "--workers", "2", "--rank", "0"], {}), (flags, from_slurm)])


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--workers", "0"], "1 or more"),
        (["--workers", "2", "--rank", "2"], "must be below it"),
        pytest.param(["--workers", "2", "--rank", "1"], "--coordinator HOST:PORT", marks=needs_jax),
        (["--workers", "2", "--coordinator", "127.0.0.1"], "must be HOST:PORT"),
    ],
)
def test_bad_flags_are_explained(tmp_path, flags, complaint):
    (tmp_path / "program.py").write_text("")
    assert complaint in run(tmp_path, *flags, "program.py").stderr


@needs_jax
def test_workers_under_horovodrun_join_and_share_objects(tmp_path):
    (tmp_path / "program.py").write_text(UNEVEN_DATA)
    job = {"HOROVOD_SIZE": "2", "HOROVOD_LOCAL_SIZE": "2", "HOROVOD_GLOO_RENDEZVOUS_PORT": str(os.getpid())}
    run_apart(tmp_path, [([], {**job, "HOROVOD_RANK": rank, "HOROVOD_LOCAL_RANK": rank}) for rank in "01"])


@needs_jax
@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="needs MPICH")
def test_workers_under_mpich_join_and_share_objects(tmp_path):
    (tmp_path / "program.py").write_text(UNEVEN_DATA)
    command = ["mpiexec.hydra", "-launcher", "fork", "-n", "2", *RUN, "program.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


def test_a_lone_worker_answers_every_call(tmp_path):
    (tmp_path / "program.py").write_text(ALONE)
    result = run(tmp_path, "program.py")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("system", "complaint"), [("win32", "cannot work on Windows"), ("darwin", "Intel Macs"), ("linux", "[xla]")]
)
def test_workers_are_refused_where_they_cannot_work(monkeypatch, system, complaint):
    monkeypatch.setattr(hardware, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(hardware, "platform", SimpleNamespace(machine=lambda: "x86_64"))
    monkeypatch.setitem(sys.modules, "jax", None)
    assert complaint in workers.start(SimpleNamespace(workers=2, rank=None, local_rank=None, coordinator=None))
