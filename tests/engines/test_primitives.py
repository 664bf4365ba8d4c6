"""The native engine's primitives against NumPy's, on seeded random shapes, for two vector widths."""

import threading

import ml_dtypes
import numpy as np
import pytest
from primitives import trace

from stillflow.arrays.cell import Cell
from stillflow.arrays.numpy_arrays import NUMPY
from stillflow.arrays.primitives import Window
from stillflow.engines.compiling import key_of
from stillflow.engines.native import calls
from stillflow.engines.native.codegen.launch import kernel_source
from stillflow.engines.native.lower import winograd
from stillflow.engines.native.pipeline import Pipeline
from stillflow.engines.native.prepared import Preparations
from stillflow.engines.native.program import Program
from stillflow.engines.native.runtime.pool import Arenas
from stillflow.engines.native.runtime.pool_source import pool_sources
from stillflow.engines.native.table import Table
from stillflow.jit import compiler, target
from stillflow.jit.object_code import object_codes

HOST = target.host()
# Wider tiles than the host has registers for still run, since LLVM splits the vectors.
TARGETS = [
    HOST,
    HOST._replace(vector_bytes=64, registers=32)
    if HOST.vector_bytes != 64
    else HOST._replace(cpu="haswell", features="", vector_bytes=32, registers=16),
]
# Work is cut for this many, however many run it. With three, the sizes are also symbols.
THREADS = [2, 1, 3, 16, 64]
EXTENTS = [1, 2, 3, 5, 8, 12, 17, 32, 67]
FUNCTIONS = "exp expm1 log log1p tanh sigmoid sin cos tan erf sqrt sinh cosh lgamma digamma"
FUNCTIONS += " arcsin arccos arctan arcsinh arccosh arctanh"
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, np.inf, -np.inf, np.nan]


class Compiled:
    def __init__(self, function, *arrays, target=HOST, threads=2):
        graph, self.signature = trace(function, arrays, threads == 3)
        self.program = Program(Pipeline(graph, target, threads, Preparations()), Arenas())
        self.calls = self.program.main.calls

    def __call__(self, arrays):
        return self.program.start(arrays, self.signature.match(key_of(arrays), arrays))()


def assert_agree(function, *arrays, target=HOST, tolerance=2e-5, threads=2):
    with np.errstate(all="ignore"):
        expected = function(NUMPY, *arrays)
        got = Compiled(function, *arrays, target=target, threads=threads)(arrays)
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.dtype.kind == "f":
            scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale)
        else:
            np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_functions_are_accurate_to_a_few_ulp(name, dtype):
    random, info, is_scipys = np.random.default_rng(0), np.finfo(dtype), name in ("erf", "lgamma", "digamma")
    sizes = np.exp(random.uniform(np.log(1e-30), np.log(1e30), 4000))
    x = np.concatenate(
        [sizes, -sizes, random.uniform(-4, 4, 4000), random.uniform(-80, 80, 4000), SPECIAL, [info.max]]
    ).astype(dtype)
    (got,) = Compiled(lambda xp, x: [getattr(xp, name)(x)], x)([x])
    with np.errstate(all="ignore"):
        expected = getattr(NUMPY, name)(x.astype(np.float64 if is_scipys else np.longdouble)).astype(dtype)
    if name in ("lgamma", "digamma"):
        # Near their roots only the absolute error is small, and near their poles SciPy's own is 1e-13.
        np.testing.assert_allclose(
            got[x > -np.inf], expected[x > -np.inf], rtol=max(5 * info.eps, 1e-12), atol=50 * info.eps
        )
    else:
        np.testing.assert_allclose(got, expected, rtol=5 * info.eps, atol=4 * info.tiny)


@pytest.mark.parametrize("name", ["power", "arctan2"])
def test_functions_of_two_are_accurate_too(name):
    x = np.concatenate([np.random.default_rng(0).normal(size=80) * 9, np.arange(-4, 5), SPECIAL]).astype(np.float32)
    (got,) = Compiled(lambda xp, x: [getattr(xp, name)(x[:, None], x)], x)([x])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x[:, None].astype(float), x).astype(np.float32)
    np.testing.assert_allclose(got, expected, rtol=0 if name == "power" else 4e-7, atol=1e-37)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_every_half_is_computed_with_as_numpy_does(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(-1, 64)
    weights = np.random.default_rng(0).normal(size=(64, 9)).astype(dtype)

    def function(xp, x, weights):
        moved = xp.embed(xp.take(x[::-1], np.array([5, 700]), 0), (3, 64), (slice(1, None), slice(None)), 1.5)
        exact = [x * np.array(3, dtype) + x[300], xp.cast(x, np.float32), xp.where(x < x[::-1], x, -x), moved]
        sums = [xp.sum(weights, (0,)), xp.matmul(x[240:250], weights)]
        return [*exact, xp.cast(xp.cast(x, np.float64) / 3, dtype), *sums]

    with np.errstate(all="ignore"):
        for place, pair in enumerate(zip(Compiled(function, x, weights)([x, weights]), function(NUMPY, x, weights))):
            assert pair[0].dtype == pair[1].dtype
            # Denormals of float32 are flushed.
            np.testing.assert_allclose(*(each.astype(float) for each in pair), rtol=0.01 * (place > 3), atol=1e-35)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64, np.uint8, np.int8])
def test_arithmetic_on_special_values(dtype):
    values = np.array(
        [*SPECIAL, 7.5, -3] if np.dtype(dtype).kind == "f" else [0, 1, -1, 7, -7, 3, 127, -128, 70]
    ).astype(dtype)
    names = [
        "add",
        "subtract",
        "multiply",
        "floor_divide",
        "mod",
        "fmod",
        "maximum",
        "minimum",
        "equal",
        "not_equal",
        "less",
        "greater_equal",
    ]
    names += (
        ["divide", "power", "arctan2"] if values.dtype.kind == "f" else ["bitwise_xor", "left_shift", "right_shift"]
    )
    unary = ["negative", "abs", "sign", "floor", "isnan", "isinf", "isfinite"]

    def function(xp, x):
        return (
            [getattr(xp, name)(x[:, None], x) for name in names]
            + [getattr(xp, name)(x) for name in unary]
            + [xp.cast(x, bool)]
        )

    assert_agree(function, values, tolerance=1e-6)


def random_step(random, xp, values):
    x = values[random.integers(max(len(values) - 4, 0), len(values))]
    axis, kind = int(random.integers(max(x.ndim, 1))), random.integers(15)
    fits = [
        each
        for each in values
        if each.ndim <= x.ndim and all(a in (1, b) for a, b in zip(each.shape[::-1], x.shape[::-1]))
    ]
    y = fits[random.integers(len(fits))]
    if kind < 3 or not x.ndim:
        return [x + y, xp.maximum(x, y), xp.tanh(x) * y, xp.where(xp.isnan(y), x, -x)][random.integers(4)]
    if kind == 3:
        return xp.transpose(x, random.permutation(x.ndim).tolist())
    if kind == 4:
        return xp.reshape(x, random.permutation(x.shape).tolist())
    if kind == 5:
        return x[(*[slice(None)] * axis, slice(random.integers(3) or None, None, [1, 2, -1][random.integers(3)]))]
    if kind in (6, 7):
        axes = tuple(each for each in range(x.ndim) if random.random() < 0.5)
        return [xp.sum, xp.max][kind - 6](xp.tanh(x), axes, bool(random.integers(2)))
    if kind == 8 and x.size < 50_000:
        return xp.concatenate([x, xp.broadcast_to(y, x.shape)], axis)
    if kind == 9 and x.size < 20_000:
        shape = [2 * extent + 2 if each == axis else extent for each, extent in enumerate(x.shape)]
        return xp.embed(x, shape, (*[slice(None)] * axis, slice(1, -1, 2)), 0.25)
    if kind == 10 and x.ndim > 1:
        return xp.matmul(xp.tanh(x), random.normal(size=(x.shape[-1], random.choice(EXTENTS))).astype(x.dtype) / 8)
    if kind == 11 and x.ndim > 1 and x.shape[-1] < 100:
        return xp.matmul(xp.transpose(xp.tanh(x), [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]), xp.tanh(x)) * 0.01
    if kind == 12 and x.shape[axis]:
        return xp.take(x, random.integers(x.shape[axis], size=random.integers(4)), axis)
    if kind == 13 and len(x):
        return xp.scatter(
            x, random.integers(len(x), size=len(x)), x * 0.5, ["add", "replace", "maximum"][random.integers(3)]
        )
    return xp.cumsum(x * 0.1, axis)


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(seed):
    random = np.random.default_rng(seed)
    shape, dtype = random.choice(EXTENTS, random.integers(1, 4)), [np.float32, np.float64][seed % 5 == 0]
    arrays = [random.normal(size=each).astype(dtype) for each in (shape, shape[1:], shape)]
    if seed % 7 == 0:
        arrays[0].flat[:: arrays[0].size // 2 + 1] = [np.nan, np.inf][seed % 2]

    def function(xp, *given):
        choices, values = np.random.default_rng(seed), list(given)
        for _ in range(14):
            values.append(random_step(choices, xp, values))
        return values[-3:] + values[3::5]

    assert_agree(function, *arrays, target=TARGETS[seed % 2], tolerance=1e-4, threads=THREADS[seed % 5])


@pytest.mark.parametrize("seed", range(24))
def test_matrix_products(seed):
    random = np.random.default_rng(seed)
    rows, depth, columns = random.choice([1, 3, 7, 20, 64, 130, 515], 3)
    depth, dtype = (5000 if seed % 6 == 0 else depth), [np.float32, np.float64][seed % 5 == 0]
    a, b = (
        random.normal(size=shape[:: -1 if flip else 1]).astype(dtype)
        for shape, flip in (((rows, depth), seed & 2), ((depth, columns), seed & 4))
    )

    def function(xp, a, b, bias):
        product = xp.matmul(xp.transpose(a, (1, 0)) if seed & 2 else a, xp.transpose(b, (1, 0)) if seed & 4 else b)
        return [xp.maximum(product + bias, 0)]

    assert_agree(
        function, a, b, random.normal(size=columns).astype(dtype), target=TARGETS[seed % 2], threads=THREADS[seed % 5]
    )


@pytest.mark.parametrize("seed", range(16))
def test_windows(seed):
    random = np.random.default_rng(seed)
    rank, (channels, outputs) = [2, 2, 1, 3][seed % 4], random.choice([1, 3, 8, 20, 48], 2)
    size, strides, dilations = (
        tuple(random.integers(1, top, rank).tolist()) for top in (5 if rank < 3 else 3, 4 if rank < 3 else 3, 3)
    )
    window = Window(
        size, strides, dilations, tuple((int(random.integers(each)), int(random.integers(each))) for each in size)
    )
    shape = (int(random.integers(1, 5)), *random.integers(7, 14, rank).tolist(), int(channels))
    output = (shape[0], *window.output_extents(shape[1:-1]))
    shapes = shape, (*size, channels, outputs), (*output, outputs), (*size, channels), (*output, channels)

    def function(xp, x, filters, grad, weights, same_grad):
        pooled = xp.max_pool(xp.rint(x), window)
        return [
            xp.conv(x, filters, window),
            xp.conv_input_grad(grad, filters, window, x.shape),
            xp.conv_filter_grad(x, grad, window),
            xp.depthwise(x, weights, window),
            xp.depthwise_input_grad(same_grad, weights, window, x.shape),
            xp.depthwise_filter_grad(x, same_grad, window),
            xp.max_pool_grad(xp.rint(x), pooled, same_grad, window),
        ]

    assert_agree(
        function,
        *(random.normal(size=each).astype(np.float32) for each in shapes),
        target=TARGETS[seed // 4 % 2],
        threads=THREADS[seed % 5],
    )


@pytest.mark.parametrize(
    ("shape", "window", "outputs"),
    [
        ((2, 9, 16, 1), Window((3, 16), (1, 1), (1, 1), ((0, 0), (0, 0))), 10),
        ((3, 4, 4, 20), Window((4, 4), (2, 2), (1, 1), ((0, 0), (0, 0))), 7),
        ((2, 4, 9, 3), Window((4, 2), (3, 2), (2, 1), ((3, 1), (0, 1))), 8),
        ((2, 1, 1, 5), Window((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1))), 6),
        ((2, 1, 3), Window((2,), (1,), (2,), ((1, 1),)), 6),
        ((2, 9, 8, 32), Window((5, 5), (1, 1), (1, 1), ((2, 2), (2, 2))), 1),
        ((2, 12, 13, 24), Window((7, 7), (1, 1), (1, 2), ((3, 3), (2, 4))), 3),
        ((2, 10, 10, 3), Window((4, 4), (2, 2), (1, 1), ((1, 1), (1, 1))), 32),
    ],
)
def test_convolutions_with_one_place_or_few_channels(shape, window, outputs):
    shapes = shape, (*window.size, shape[-1], outputs), (shape[0], *window.output_extents(shape[1:-1]), outputs)
    arrays = [np.random.default_rng(0).normal(size=each).astype(np.float32) for each in shapes]

    def function(xp, x, filters, grad):
        gradients = xp.conv_input_grad(grad, filters, window, shape), xp.conv_filter_grad(x, grad, window)
        return [xp.conv(x, filters, window), *gradients]

    assert_agree(function, *arrays)


@pytest.mark.parametrize("threads", [4, 16, 64])
def test_no_part_of_a_long_sum_is_left_out(threads):
    window = Window((2, 2), (1, 1), (1, 1), ((0, 0), (0, 0)))
    arrays = [np.ones(each, np.float32) for each in ((1, 6, 1010, 5), (1, 5, 1009, 8))]
    assert_agree(lambda xp, x, grad: [xp.conv_filter_grad(x, grad, window)], *arrays, threads=threads)


@pytest.mark.parametrize("size", [(30, 1), (1, 11), (30, 11)])
def test_windows_over_whole_axes(size):
    window, random = Window(size, (1, 1), (1, 1), ((0, 0), (0, 0))), np.random.default_rng(0)
    shape = (3, 30, 11, 9)
    shapes = shape, (3, *window.output_extents(shape[1:-1]), 9), (*size, 9)

    def function(xp, x, grad, weights):
        pooled = xp.max_pool(xp.rint(x), window)
        return [
            xp.max_pool_grad(xp.rint(x), pooled, grad, window),
            xp.depthwise_input_grad(grad, weights, window, shape),
        ]

    assert_agree(function, *(random.normal(size=each).astype(np.float32) for each in shapes))


def test_a_filter_as_wide_as_its_input_multiplies_no_padding():
    window, grad = Window((3, 64), (1, 1), (1, 1), ((0, 0), (0, 0))), np.ones((1, 18, 1, 10), np.float32)
    filters = np.ones((3, 64, 1, 10), np.float32)
    program = Compiled(lambda xp, *arrays: [xp.conv_input_grad(*arrays, window, (1, 20, 64, 1))], grad, filters)
    assert sum(call.cycles for call in program.calls) < grad.size * 3 * 64


@pytest.mark.parametrize("weight", [0.5, np.inf, np.nan])
@pytest.mark.parametrize(("rows", "depth", "dtype"), [(1, 37, np.float32), (23, 64, np.float32), (50, 301, np.float64)])
def test_zeros_after_a_rectifier_are_skipped_unless_a_weight_is_not_finite(rows, depth, dtype, weight):
    random = np.random.default_rng(0)
    x = (random.normal(size=(rows, depth)) + random.normal(size=depth) * 4).astype(dtype)
    weights = random.normal(size=(depth, 70)).astype(dtype)
    x[:, 5], x[-1, 6], weights[5, 9] = -1, np.nan if rows > 1 else 1, weight

    def function(xp, x):
        return [xp.matmul(xp.maximum(x, 0), weights)]

    for each in TARGETS:
        assert_agree(function, x, target=each)
    stages = [stage for call in Compiled(function, x).calls for stage in call.stages]
    assert [len(stage.args) for stage in stages if stage.op == "contract"] == [3]


@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1000, 130), (19, 777, 301), (100, 260, 1100)])
def test_a_large_weight_that_changes_is_read_in_place(rows, depth, columns):
    random = np.random.default_rng(0)
    x, start = (random.normal(size=each).astype(np.float32) for each in ((rows, depth), (depth, columns)))
    cell = Cell("weights", threading.RLock(), start.copy())

    def function(xp, x):
        product = xp.matmul(x, xp.read(cell))
        xp.write(cell, xp.read(cell) * 2)
        return [product]

    program = Compiled(function, x)
    for factor in (1, 2):
        np.testing.assert_allclose(program([x])[0], x @ start * factor, atol=1e-3)


def convolutions(size):
    window = Window((size, size), (1, 1), (1, 1), ((size // 2,) * 2,) * 2)
    return lambda xp, x, filters, grad: [
        xp.conv(x, filters, window),
        xp.conv_input_grad(grad, filters, window, x.shape),
        xp.conv_filter_grad(x, grad, window),
    ]


@pytest.fixture(params=["images", "strips"])
def fewer_products(request, monkeypatch):
    """Makes every convolution use Winograd's algorithm, in each of its layouts."""
    monkeypatch.setattr(winograd, "pays", lambda *_: True)
    for name in ("CACHE_BYTES", "_SHORTEST_STRIP") if request.param == "strips" else ():
        monkeypatch.setattr(winograd, name, 0)
    monkeypatch.setattr(winograd, "gradient_pays", lambda x, *_: type(x.shape[0]) is int)


def convolution_arrays(size, width):
    random, shapes = np.random.default_rng(0), ((6, 11, width, 10), (size, size, 10, 20), (6, 11, width, 20))
    return [random.normal(size=each).astype(np.float32) for each in shapes]


@pytest.mark.parametrize(("size", "width", "threads"), [(3, 16, 2), (3, 15, 3), (5, 12, 3), (5, 13, 2)])
def test_convolutions_with_fewer_products(size, width, threads, fewer_products):
    assert_agree(convolutions(size), *convolution_arrays(size, width), tolerance=1e-5, threads=threads)


@pytest.mark.parametrize("size", [3, 5])
def test_an_output_depends_on_its_own_window_alone(size, fewer_products):
    function, (x, filters, grad) = convolutions(size), convolution_arrays(size, 14)
    # Holes, and two channels that are never both in use within one window.
    x[:, 1:8, 3:10], grad[:, 2:9, 1:8] = 0, 0
    x[:, :, 3:, 0], grad[:, :, : 3 + size // 2, 1] = 0, 0
    x[:, :, 1::2, 2], grad[:, :, ::2, 3] = 0, 0
    for ours, theirs in zip(
        Compiled(function, x, filters, grad)([x, filters, grad]), function(NUMPY, x, filters, grad)
    ):
        assert (theirs == 0).any()
        np.testing.assert_array_equal(ours == 0, theirs == 0)
    x[0, 9, 0, 4], grad[1, 4, 11, 5], x[2, 5, 12, 1] = np.nan, np.nan, 1e30
    assert Compiled(function, x, filters, grad)([x, filters, grad]) is None, "the filter's gradient is left to NumPy"
    got = Compiled(lambda *given: function(*given)[:2], x, filters, grad)([x, filters, grad])
    for ours, theirs in zip(got, function(NUMPY, x, filters, grad)):
        np.testing.assert_allclose(*(np.where(abs(theirs) > 1e6, 0, each) for each in (ours, theirs)), atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_sum_of_products_becomes_one(seed):
    random = np.random.default_rng(seed)
    batch, width = [1, 5, 32][seed % 3], random.choice([3, 20, 70])

    def function(xp, xs, weights, start):
        state, total, constant = xs[0], start, np.ones((batch, width), np.float32)
        for at in range(12):
            before, state = state, xp.tanh(xp.matmul(state, weights) + xs[at])
            total = total + xp.matmul(xp.transpose([before, xs[at], constant][at % 3], (1, 0)), state)
            if at == 5:
                halfway = total if seed % 2 else state
                state = state + xp.sum(halfway, (0,)) / 50
        return [total, halfway]

    arrays = [random.normal(size=each).astype(np.float32) / 4 for each in [(12, batch, width), *[(width, width)] * 2]]
    assert_agree(function, *arrays, tolerance=1e-4)
    products = [call for call in Compiled(function, *arrays).calls if call.stages[0].op == "contract"]
    assert len(products) <= 14


def test_a_huge_product_in_pieces_is_the_same(monkeypatch):
    a, b = np.arange(2 * 7 * 3.0).reshape(2, 1, 7, 3), np.arange(4 * 3 * 5.0).reshape(4, 3, 5)
    for name in ("_TINY", "_SMALLEST_PIECE", "_LARGEST_PIECE"):
        monkeypatch.setattr(f"stillflow.arrays.numpy_products.{name}", 100)
    np.testing.assert_array_equal(NUMPY.matmul(a, b), a @ b, strict=True)


def test_large_reductions_are_shared_and_repeatable():
    x = np.random.default_rng(0).random((301, 67, 33), np.float32)

    def function(xp, x):
        return [xp.sum(x, axes) for axes in [(0, 1, 2), (0, 1), (0, 2), (1,), (1, 2)]]

    assert_agree(function, x)
    program = Compiled(function, x)
    assert len({b"".join(each.tobytes() for each in program([x])) for _ in range(20)}) == 1


def test_searching_and_sorting():
    random = np.random.default_rng(0)
    x, keys = random.integers(9, size=(7, 45)).astype(np.float32), random.integers(-40, 40, 300)
    x[2, 5] = np.nan
    assert_agree(
        lambda xp, x, keys: [xp.argsort(x, 45), xp.argmax(x, 1), xp.argmin(x, 0), xp.first_occurrences(keys)], x, keys
    )


@pytest.mark.parametrize("count", [0, 1, 2, 5, 64, 129, 300])
@pytest.mark.parametrize("kind", ["distinct", "tied", "NaN", "integer"])
def test_the_first_few_in_order(count, kind):
    x = np.random.default_rng(0).normal(size=(2, 3, 300))
    x = {"distinct": x, "tied": x.round(), "NaN": np.where(x > -2.3, np.nan, x), "integer": (x * 99).astype(int)}[kind]
    np.testing.assert_array_equal(NUMPY.argsort(x, count), x.argsort(kind="stable")[..., :count])
    assert_agree(lambda xp, x: [xp.argsort(x, count)], x)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int32, np.uint32, np.uint16])
def test_narrow_keys_sort_stably_over_their_whole_range(dtype):
    random = np.random.default_rng(0)
    values = np.append(random.integers(256, size=240, dtype=np.uint8).view(dtype), np.array(SPECIAL[:3], dtype))
    values = np.where(abs(values) < 1e-30, values * 0, values)
    x = random.choice(np.append(values, np.float32(SPECIAL)) if dtype == np.float32 else values, (3, 301))
    assert_agree(lambda xp, x: [xp.argsort(x, 301), xp.argsort(x[:, :130], 129)], x)


def test_samples_are_numpys():
    kinds = [("uniform", "f4"), ("uniform", "f8"), ("normal", "f4"), ("normal", "f8"), ("bits", "u4"), ("bits", "u8")]
    kinds += [("truncated_normal", "f4"), ("truncated_normal", "f8")]
    stream = np.array([2**40 + 7, 2**35 + 11, 2**32 - 3], np.uint64)
    assert_agree(
        lambda xp, stream: [xp.sample(name, stream, (70, 11), dtype) for name, dtype in kinds], stream, tolerance=1e-6
    )


def test_variables_swap_and_a_failed_check_changes_nothing():
    a, b = (Cell(name, threading.RLock(), np.full(40, value, np.float32)) for name, value in (("a", 1), ("b", 2)))

    def function(xp, index):
        old_a, old_b = xp.read(a), xp.read(b)
        xp.write(a, old_b[::-1] + 1)
        xp.write(b, old_a)
        return [xp.take(old_a * 10, index, 0)]

    program, snapshot = Compiled(function, np.array(0)), a.value
    assert program([np.array(40)]) is None
    assert (a.value[0], b.value[0]) == (1, 2)
    assert [program([np.array(3)])[0] for _ in range(2)] == [10, 30]
    assert (a.value[0], b.value[0], snapshot[0]) == (2, 3, 1)


def test_code_for_arm64_compiles(monkeypatch):
    arm = target.Target("aarch64-unknown-linux-gnu", "generic", "+neon", 16, 32)
    sources = list(pool_sources(arm))
    monkeypatch.setattr(Table, "finish", lambda *_: None)
    monkeypatch.setattr(calls, "kernel_for", lambda _, *kernel: sources.append(kernel_source(*kernel)))
    x = np.ones((24, 24), np.float32)
    Compiled(
        lambda xp, x: [
            xp.sum(xp.tanh(xp.matmul(x, x)), (0,)),
            xp.argsort(x, 3),
            xp.argsort(xp.concatenate([x] * 70, 1), 130),
        ],
        x,
        target=HOST._replace(vector_bytes=16, registers=32),
    )
    machine_of_aarch64 = (183).to_bytes(2, "little")
    (code,) = object_codes([compiler.module_text(sources, "kernel")], arm)
    assert len(sources) > 6 and code[18:20] == machine_of_aarch64
