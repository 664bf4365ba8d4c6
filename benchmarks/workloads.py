"""Typical steps, each written once against a framework `f` from `frameworks.py`.

A workload gives its weights, its inputs and `forward(f, weights, *inputs)`. With an optimizer, that is the loss.
"""

from collections import namedtuple
from itertools import pairwise

import numpy as np

Workload = namedtuple("Workload", "weights inputs forward optimizer")
random = np.random.RandomState(1)


def _data(*shape):
    return random.rand(*shape).astype(np.float32)


def _labels(classes, *shape):
    return random.randint(classes, size=shape)


def _layers(**shapes):
    """For each name, a kernel of its shape and a bias."""
    weights = {}
    for name, shape in shapes.items():
        depthwise, transposed = name.startswith("depthwise"), name.startswith("up")
        fan_in = np.prod(shape[:2]) if depthwise else np.prod(shape[:-1])
        weights[name] = (random.randn(*shape) / np.sqrt(fan_in)).astype(np.float32)
        weights[name + "_bias"] = np.zeros(shape[-2 if depthwise or transposed else -1], np.float32)
    return weights


def stack(*widths):
    return _layers(**{f"dense{depth}": pair for depth, pair in enumerate(pairwise(widths))})


def _dense(f, w, name, x):
    return f.matmul(x, w[name]) + w[name + "_bias"]


def _perceptron(f, w, x, activation):
    for depth in range(len(w) // 2):
        x = _dense(f, w, f"dense{depth}", activation(x) if depth else x)
    return x


def tiny():
    """A 4x2 by 2x3 product: what one call costs."""
    return Workload(stack(2, 3), [_data(4, 2)], lambda f, w, x: _perceptron(f, w, x, None), None)


def policy():
    """A policy network's action probabilities for one observation."""
    return Workload(
        stack(24, 256, 256, 6), [_data(1, 24)], lambda f, w, x: f.softmax(_perceptron(f, w, x, f.tanh)), None
    )


def mlp():
    """784-256-256-10 on 128 rows, with Adam."""

    def forward(f, w, x, y):
        return f.cross_entropy(_perceptron(f, w, x, f.relu), y)

    return Workload(stack(784, 256, 256, 10), [_data(128, 784), _labels(10, 128)], forward, "adam")


def pinn():
    """Burgers' equation on 2,000 points through the second derivatives of eight tanh layers of 20, with Adam."""

    def forward(f, w, x, t):
        u, u_t, u_x, u_xx = f.derivatives(lambda x, t: _perceptron(f, w, f.concat([x, t], 1), f.tanh), x, t)
        residual = u_t + u * u_x - 0.003 * u_xx
        return f.mean(residual * residual)

    return Workload(stack(2, *[20] * 8, 1), [_data(2000, 1), _data(2000, 1)], forward, "adam")


def cifar():
    """Two 5x5 convolutions with pooling and LRN, and three dense layers, on 128 images."""

    def forward(f, w, x, y):
        x = f.lrn(f.pool(f.relu(f.conv(x, w["first"], w["first_bias"]))))
        x = f.pool(f.lrn(f.relu(f.conv(x, w["second"], w["second_bias"]))))
        x = f.relu(_dense(f, w, "wide", f.reshape(x, [-1, 2304])))
        return f.cross_entropy(_dense(f, w, "logits", f.relu(_dense(f, w, "narrow", x))), y)

    weights = _layers(first=(5, 5, 3, 64), second=(5, 5, 64, 64), wide=(2304, 384), narrow=(384, 192), logits=(192, 10))
    return Workload(weights, [_data(128, 24, 24, 3), _labels(10, 128)], forward, "sgd")


def lstm():
    """128 units over 50 steps of 32 sequences, in a loop, with Adam."""

    def forward(f, w, xs, y):
        def body(state, x):
            gates = _dense(f, w, "gates", f.concat([x, state[1]], 1))
            enter, candidate, forget, leave = f.split(gates, 4)
            memory = state[0] * f.sigmoid(forget + 1) + f.sigmoid(enter) * f.tanh(candidate)
            return memory, f.tanh(memory) * f.sigmoid(leave)

        return f.cross_entropy(_dense(f, w, "logits", f.fold(body, xs, (f.zeros([32, 128]),) * 2)[1]), y)

    return Workload(_layers(gates=(192, 512), logits=(128, 10)), [_data(50, 32, 64), _labels(10, 32)], forward, "adam")


def mobilenet():
    """MobileNet v1's layers on one 224x224 image."""
    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    shapes = {"stem": (3, 3, 3, 32), "logits": (1024, 1000)}
    for block, (narrow, wide) in enumerate(pairwise(widths)):
        shapes.update({f"depthwise{block}": (3, 3, narrow, 1), f"pointwise{block}": (1, 1, narrow, wide)})

    def forward(f, w, x):
        x = f.relu6(f.conv(x, w["stem"], w["stem_bias"], 2))
        for block in range(13):
            x = f.relu6(f.depthwise(x, w[f"depthwise{block}"], 2 if block in (1, 3, 5, 11) else 1))
            x = f.relu6(f.conv(x, w[f"pointwise{block}"], w[f"pointwise{block}_bias"]))
        return _dense(f, w, "logits", f.mean(x, (1, 2)))

    return Workload(_layers(**shapes), [_data(1, 224, 224, 3)], forward, None)


def transformer():
    """One encoder block, 256 wide with 4 heads, on 16 sequences of 64, with Adam."""

    def normalized(f, x):
        centred = x - f.mean(x, (1,), True)
        return centred * f.rsqrt(f.mean(centred * centred, (1,), True) + 1e-6)

    def forward(f, w, x, y):
        q, k, v = (f.transpose(f.reshape(_dense(f, w, name, x), [16, 64, 4, 64]), [0, 2, 1, 3]) for name in "qkv")
        attended = f.matmul(f.softmax(f.matmul(q, f.transpose(k, [0, 1, 3, 2])) * 0.125), v)
        x = normalized(f, x + _dense(f, w, "merge", f.reshape(f.transpose(attended, [0, 2, 1, 3]), [1024, 256])))
        x = normalized(f, x + _dense(f, w, "shrink", f.relu(_dense(f, w, "widen", x))))
        return f.cross_entropy(_dense(f, w, "logits", x), y)

    square = dict.fromkeys(["q", "k", "v", "merge"], (256, 256))
    weights = _layers(**square, widen=(256, 1024), shrink=(1024, 256), logits=(256, 32))
    return Workload(weights, [_data(1024, 256), _labels(32, 1024)], forward, "adam")


def resnet():
    """Three residual blocks with batch norm (16, 32 and 64 channels) on 32 images of 32x32."""
    shapes = {"stem": (3, 3, 3, 16)}
    for block, (narrow, wide) in enumerate([(16, 16), (16, 32), (32, 64)]):
        shapes.update({f"a{block}": (3, 3, narrow, wide), f"b{block}": (3, 3, wide, wide)})
        shapes.update({f"skip{block}": (1, 1, narrow, wide)} if block else {})
    weights = _layers(**shapes, logits=(64, 10))
    weights.update({name + "_scale": np.ones(shape[-1], np.float32) for name, shape in shapes.items()})

    def forward(f, w, x, y):
        def unit(name, x, stride=1):
            return f.batch_norm(f.conv(x, w[name], None, stride), w[name + "_scale"], w[name + "_bias"])

        x = f.relu(unit("stem", x))
        for block in range(3):
            branch = unit(f"b{block}", f.relu(unit(f"a{block}", x, 2 if block else 1)))
            x = f.relu(branch + (unit(f"skip{block}", x, 2) if block else x))
        return f.cross_entropy(_dense(f, w, "logits", f.mean(x, (1, 2))), y)

    return Workload(weights, [_data(32, 32, 32, 3), _labels(10, 32)], forward, "sgd")


def generator():
    """Three 4x4 transposed convolutions from noise to 32 images of 32x32, with Adam."""

    def forward(f, w, noise, wanted):
        x = f.reshape(_dense(f, w, "seed", noise), [32, 4, 4, 128])
        for name in ("up0", "up1", "up2"):
            x = f.conv_transpose(f.relu(x), w[name], w[name + "_bias"])
        error = f.tanh(x) - wanted
        return f.mean(error * error)

    weights = _layers(seed=(100, 2048), up0=(4, 4, 64, 128), up1=(4, 4, 32, 64), up2=(4, 4, 3, 32))
    return Workload(weights, [_data(32, 100), _data(32, 32, 32, 3)], forward, "adam")


def embedding():
    """256 bags of 20 rows from a table of 200,000 x 64, with sparse updates."""

    def forward(f, w, ids, y):
        return f.cross_entropy(_dense(f, w, "logits", f.mean(f.lookup(w["table"], ids), (1,))), y)

    weights = {"table": _data(200_000, 64) - 0.5, **_layers(logits=(64, 20))}
    return Workload(weights, [_labels(200_000, 256, 20), _labels(20, 256)], forward, "sgd")


ALL = {
    each.__name__: each
    for each in (tiny, policy, mlp, pinn, cifar, lstm, mobilenet, transformer, resnet, generator, embedding)
}
