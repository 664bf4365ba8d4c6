"""Each framework's own way to build a workload's step. `step(workload)` gives a function that runs it once."""

import io

import numpy as np

RATES = {"sgd": 0.01, "adam": 0.001}
LRN = {"radius": 4, "alpha": 0.001 / 9, "beta": 0.75}


class Graphs:
    """TensorFlow 1's API, on Stillflow or on TensorFlow."""

    def __init__(self, tf):
        self.tf, nn = tf, tf.nn
        self.matmul, self.concat, self.reshape, self.transpose = tf.matmul, tf.concat, tf.reshape, tf.transpose
        self.relu, self.relu6, self.tanh, self.sigmoid, self.softmax = (
            nn.relu,
            nn.relu6,
            tf.tanh,
            tf.sigmoid,
            nn.softmax,
        )
        self.zeros, self.rsqrt, self.mean, self.lookup = tf.zeros, tf.rsqrt, tf.reduce_mean, nn.embedding_lookup

    def split(self, x, count):
        return self.tf.split(x, count, 1)

    def fold(self, body, xs, state):
        return self.tf.foldl(body, xs, state)

    def conv(self, x, kernel, bias, stride=1):
        y = self.tf.nn.conv2d(x, kernel, [1, stride, stride, 1], "SAME")
        return y if bias is None else self.tf.nn.bias_add(y, bias)

    def depthwise(self, x, kernel, stride):
        return self.tf.nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], "SAME")

    def conv_transpose(self, x, kernel, bias):
        batch, height, width, _ = x.shape.as_list()
        shape = [batch, 2 * height, 2 * width, int(kernel.shape[2])]
        return self.tf.nn.bias_add(self.tf.nn.conv2d_transpose(x, kernel, shape, [1, 2, 2, 1]), bias)

    def pool(self, x):
        return self.tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")

    def lrn(self, x):
        return self.tf.nn.lrn(x, LRN["radius"], 1.0, LRN["alpha"], LRN["beta"])

    def batch_norm(self, x, scale, offset):
        return self.tf.nn.fused_batch_norm(x, scale, offset, epsilon=1e-3)[0]

    def cross_entropy(self, logits, labels):
        return self.mean(self.tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))

    def derivatives(self, function, x, t):
        u = function(x, t)
        u_t, u_x = self.tf.gradients(u, [t, x])
        return u, u_t, u_x, self.tf.gradients(u_x, x)[0]

    def step(self, workload):
        tf = self.tf
        tf.reset_default_graph()
        feeds = {tf.placeholder(each.dtype, each.shape): each for each in workload.inputs}
        # Fed, so that large weights are not held again as constants.
        initial = {name: tf.placeholder(value.dtype, value.shape) for name, value in workload.weights.items()}
        fetches = [workload.forward(self, {name: tf.Variable(each) for name, each in initial.items()}, *feeds)]
        if workload.optimizer:
            kind = {"sgd": tf.train.GradientDescentOptimizer, "adam": tf.train.AdamOptimizer}[workload.optimizer]
            fetches.append(kind(RATES[workload.optimizer]).minimize(fetches[0]))
        session = tf.Session()
        session.run(tf.global_variables_initializer(), {initial[name]: workload.weights[name] for name in initial})
        return lambda: session.run(fetches, feeds)[0]

    def frozen_step(self, path, shapes, fetches):
        with open(path, "rb") as file:
            self.tf.import_graph_def(self.tf.GraphDef.FromString(file.read()), name="")
        feeds = {name: np.random.RandomState(1).rand(*shape).astype(np.float32) for name, shape in shapes.items()}
        session = self.tf.Session()
        return lambda: session.run(fetches, feeds)[0]


class Torch:
    """Eager PyTorch, with images kept channels last in memory."""

    def __init__(self):
        import torch

        self.torch, self.nn = torch, torch.nn.functional
        torch.set_flush_denormal(True)
        self.matmul, self.concat, self.reshape, self.transpose = torch.matmul, torch.cat, torch.reshape, torch.permute
        self.relu, self.relu6, self.tanh, self.sigmoid = torch.relu, self.nn.relu6, torch.tanh, torch.sigmoid
        self.zeros, self.rsqrt, self.cross_entropy = torch.zeros, torch.rsqrt, self.nn.cross_entropy

    def softmax(self, x):
        return x.softmax(-1)

    def mean(self, x, axes=None, keep=False):
        return x.mean() if axes is None else x.mean(axes, keep)

    def lookup(self, table, ids):
        return self.nn.embedding(ids, table, sparse=True)

    def split(self, x, count):
        return x.chunk(count, 1)

    def fold(self, body, xs, state):
        for x in xs:
            state = body(state, x)
        return state

    def _on_planes(self, function, x, *args, **options):
        return function(x.permute(0, 3, 1, 2), *args, **options).permute(0, 2, 3, 1)

    def conv(self, x, kernel, bias, stride=1, groups=1):
        padding = int(kernel.shape[-1]) // 2
        if stride == 2 and padding:
            x, padding = self._on_planes(self.nn.pad, x, (0, 1, 0, 1)), 0
        return self._on_planes(self.nn.conv2d, x, kernel, bias, stride, padding, groups=groups)

    def depthwise(self, x, kernel, stride):
        return self.conv(x, kernel, None, stride, int(kernel.shape[0]))

    def conv_transpose(self, x, kernel, bias):
        return self._on_planes(self.nn.conv_transpose2d, x, kernel, bias, 2, 1)

    def pool(self, x):
        return self._on_planes(self.nn.max_pool2d, x, 3, 2, ceil_mode=True)

    def lrn(self, x):
        size = 2 * LRN["radius"] + 1
        return self._on_planes(self.nn.local_response_norm, x, size, LRN["alpha"] * size, LRN["beta"])

    def batch_norm(self, x, scale, offset):
        return self._on_planes(self.nn.batch_norm, x, None, None, scale, offset, training=True, eps=1e-3)

    def derivatives(self, function, x, t):
        x, t, grad = x.detach().requires_grad_(), t.detach().requires_grad_(), self.torch.autograd.grad
        u = function(x, t)
        u_t, u_x = grad(u.sum(), [t, x], create_graph=True)
        return u, u_t, u_x, grad(u_x.sum(), x, create_graph=True)[0]

    def _weights(self, workload):
        weights = {}
        for name, value in workload.weights.items():
            weight = self.torch.tensor(value)
            if value.ndim == 4:
                order = (2, 3, 0, 1) if name.startswith("depthwise") else (3, 2, 0, 1)
                weight = weight.permute(order).contiguous(memory_format=self.torch.channels_last)
            weights[name] = weight.requires_grad_(bool(workload.optimizer))
        return weights

    def step(self, workload):
        torch, weights = self.torch, self._weights(workload)

        def forward():
            return workload.forward(self, weights, *map(torch.from_numpy, workload.inputs))

        if not workload.optimizer:
            return lambda: forward().numpy()
        rate, parameters = RATES[workload.optimizer], list(weights.values())
        optimizer = (
            torch.optim.Adam(parameters, rate, fused=True)
            if workload.optimizer == "adam"
            else torch.optim.SGD(parameters, rate)
        )

        def train():
            optimizer.zero_grad()
            loss = forward()
            loss.backward()
            optimizer.step()
            return loss.item()

        return train


class OnnxRuntime(Torch):
    """Inference only, exported from the PyTorch form."""

    def step(self, workload):
        import onnxruntime

        if workload.optimizer:
            return None
        weights, model, exported = self._weights(workload), self.torch.nn.Module(), io.BytesIO()
        model.forward = lambda x: workload.forward(self, weights, x)
        self.torch.onnx.export(
            model, self.torch.from_numpy(workload.inputs[0]), exported, input_names=["x"], dynamo=False
        )
        session = onnxruntime.InferenceSession(exported.getvalue())
        return lambda: session.run(None, {"x": workload.inputs[0]})[0]


class Jax:
    """One jitted function a step, with its state donated."""

    _LAYOUT = ("NHWC", "HWIO", "NHWC")

    def __init__(self):
        import jax
        import jax.numpy as jnp

        self.jax, self.lax, self.jnp = jax, jax.lax, jnp
        self.matmul, self.concat, self.reshape, self.transpose = jnp.matmul, jnp.concatenate, jnp.reshape, jnp.transpose
        self.relu, self.relu6, self.tanh, self.sigmoid = jax.nn.relu, jax.nn.relu6, jnp.tanh, jax.nn.sigmoid
        self.softmax, self.zeros, self.rsqrt = jax.nn.softmax, jnp.zeros, jax.lax.rsqrt

    def mean(self, x, axes=None, keep=False):
        return x.mean(axes, keepdims=keep)

    def lookup(self, rows, ids):
        """`step` gathers the rows itself, so that their update is sparse."""
        return rows

    def split(self, x, count):
        return self.jnp.split(x, count, 1)

    def fold(self, body, xs, state):
        return self.lax.scan(lambda state, x: (body(state, x), None), state, xs)[0]

    def conv(self, x, kernel, bias, stride=1, groups=1):
        y = self.lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", None, None, self._LAYOUT, groups)
        return y if bias is None else y + bias

    def depthwise(self, x, kernel, stride):
        return self.conv(x, kernel.swapaxes(2, 3), None, stride, x.shape[-1])

    def conv_transpose(self, x, kernel, bias):
        return self.lax.conv_transpose(x, kernel, (2, 2), "SAME", None, self._LAYOUT, transpose_kernel=True) + bias

    def pool(self, x):
        return self.lax.reduce_window(x, -np.inf, self.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")

    def lrn(self, x):
        sums = self.lax.reduce_window(x * x, 0.0, self.lax.add, (1, 1, 1, 2 * LRN["radius"] + 1), (1,) * 4, "SAME")
        return x * (1 + LRN["alpha"] * sums) ** -LRN["beta"]

    def batch_norm(self, x, scale, offset):
        return (x - x.mean((0, 1, 2))) * self.rsqrt(x.var((0, 1, 2)) + 1e-3) * scale + offset

    def cross_entropy(self, logits, labels):
        return -self.jnp.take_along_axis(self.jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def derivatives(self, function, x, t):
        def firsts(x):
            u, pull = self.jax.vjp(function, x, t)
            u_x, u_t = pull(self.jnp.ones_like(u))
            return u_x.sum(), (u, u_t, u_x)

        u_xx, found = self.jax.grad(firsts, has_aux=True)(x)
        return (*found, u_xx)

    def step(self, workload):
        jax, jnp, rate = self.jax, self.jnp, RATES.get(workload.optimizer)
        weights = jax.tree.map(jnp.array, workload.weights)
        if not workload.optimizer:
            forward = jax.jit(lambda *args: workload.forward(self, *args))
            return lambda: np.asarray(forward(weights, *workload.inputs))

        def update(state, *inputs):
            weights, first, second, count = state
            used = {name: each[inputs[0]] if name == "table" else each for name, each in weights.items()}
            loss, grads = jax.value_and_grad(lambda used: workload.forward(self, used, *inputs))(used)
            if workload.optimizer == "adam":
                first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
                second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, grads)
                scale = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
                grads = jax.tree.map(lambda m, v: scale * m / (jnp.sqrt(v) + 1e-8), first, second)
            weights = {
                name: each.at[inputs[0]].add(-rate * grads[name]) if name == "table" else each - rate * grads[name]
                for name, each in weights.items()
            }
            return loss, (weights, first, second, count + 1)

        moments = [jax.tree.map(jnp.zeros_like, weights) if workload.optimizer == "adam" else None for _ in range(2)]
        state, compiled = (weights, *moments, jnp.float32(1)), jax.jit(update, donate_argnums=0)

        def train():
            nonlocal state
            loss, state = compiled(state, *workload.inputs)
            return float(loss)

        return train


def _stillflow():
    import stillflow

    return Graphs(stillflow)


def _tensorflow():
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    return Graphs(tf)


# By the name of the package that each needs.
ALL = {"stillflow": _stillflow, "tensorflow": _tensorflow, "torch": Torch, "jax": Jax, "onnxruntime": OnnxRuntime}
