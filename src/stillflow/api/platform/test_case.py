"""tf.test.TestCase: a fresh seeded graph for each test, sessions, and assertions about arrays."""

from __future__ import annotations

import atexit
import os
import random
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any
from unittest import mock as mock

import numpy as np
from absl.testing import absltest
from google.protobuf import text_format

from stillflow.api.platform import flags
from stillflow.api.session.session import Session
from stillflow.core import defaults, errors
from stillflow.core.devices import DeviceSpec, canonical_name
from stillflow.core.graph import Graph, get_default_graph, reset_default_graph
from stillflow.core.kinds import Message, Nest
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_SEED = 87654321


def main(argv: list[str] | None = None) -> None:
    """Parses the flags, runs the tests of the main module, and exits."""
    flags.run(lambda words: absltest.main(argv=words), argv)


def test_src_dir_path(relative_path: str) -> str:
    """The path of a test's data file, under the folder that the variable TEST_SRCDIR names, as Bazel lays it out."""
    return os.path.join(os.environ["TEST_SRCDIR"], "org_tensorflow/tensorflow", relative_path)


@cache
def get_temp_dir() -> str:
    folder = tempfile.mkdtemp(prefix="stillflow-test-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def assert_equal_graph_def(
    actual: Message, expected: Message, checkpoint_v2: bool = False, hash_table_shared_name: bool = False
) -> None:
    """Compares nodes by name, whatever their order, and apart from versions and the order of control inputs."""
    if checkpoint_v2 or hash_table_shared_name:
        raise NotImplementedError(
            "checkpoint_v2 and hash_table_shared_name are not supported; clear those attrs first."
        )

    def described(graph: Any) -> dict[str, Any]:
        return {
            node.name: (
                node.op,
                node.device,
                [each for each in node.input if each[0] != "^"],
                {each for each in node.input if each[0] == "^"},
                {key: str(value) for key, value in node.attr.items() if not key.startswith("_")},
            )
            for node in graph.node
        }

    got, wanted = described(actual), described(expected)
    for name in sorted({*got, *wanted}):
        if got.get(name) != wanted.get(name):
            raise AssertionError(f"The node {name!r} is {got.get(name)}, but should be {wanted.get(name)}.")


class _CheckedThread(threading.Thread):
    """Fails the test if its target raises."""

    error: Exception | None = None
    joined = False

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            self.error = error

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        self.joined = True
        if self.error is not None:
            raise AssertionError(f"A checked thread raised {self.error!r}.") from self.error


class TestCase(absltest.TestCase):
    """A test case with sessions and assertions for arrays. Each test gets an empty default graph and fixed seeds."""

    assertRaisesRegexp = absltest.TestCase.assertRaisesRegex
    assertRegexpMatches = absltest.TestCase.assertRegex
    assertItemsEqual = absltest.TestCase.assertCountEqual
    assertEquals = absltest.TestCase.assertEqual
    assertNotEquals = absltest.TestCase.assertNotEqual
    assert_ = absltest.TestCase.assertTrue

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._threads: list[_CheckedThread] = []
        self._temp_dir: str | None = None
        self._cached: tuple[Session, tuple[Any, ...]] | None = None

    def setUp(self) -> None:
        super().setUp()
        self._close_cached_session()
        random.seed(_SEED)
        np.random.seed(_SEED)
        defaults.stacks.graphs.clear()
        reset_default_graph()
        get_default_graph().seed = _SEED
        self._skip_if_mistaken_for_a_test()

    def tearDown(self) -> None:
        self.assertTrue(all(thread.joined for thread in self._threads), "A checked thread was not joined.")
        self._close_cached_session()
        super().tearDown()

    def _skip_if_mistaken_for_a_test(self) -> None:
        if self._testMethodName == "test_session":
            self.skipTest("test_session makes a session; it is not a test.")

    def get_temp_dir(self) -> str:
        """A folder for this test's files, the same on each call."""
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._temp_dir

    def checkedThread(
        self, target: Callable[..., Any], args: Sequence[Any] | None = None, kwargs: Mapping[str, Any] | None = None
    ) -> threading.Thread:
        """A thread, not yet started, whose exception fails the test when it is joined."""
        self._threads.append(_CheckedThread(target=target, args=args or (), kwargs=kwargs))
        return self._threads[-1]

    def _close_cached_session(self) -> None:
        if self._cached:
            self._cached[0].close()
        self._cached = None

    @contextmanager
    def _as_default(self, session: Session, use_gpu: bool, force_gpu: bool) -> Iterator[Session]:
        device = "/device:GPU:0" if force_gpu else "" if use_gpu else "/device:CPU:0"
        with session.graph.as_default(), session.as_default(), session.graph.device(device):
            yield session

    @contextmanager
    def session(
        self, graph: Graph | None = None, config: Message | None = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[Session]:
        """A `with` block with a new default session, which is closed at its end."""
        with Session(graph=graph, config=config) as session, self._as_default(session, use_gpu, force_gpu):
            yield session

    def cached_session(
        self, graph: Graph | None = None, config: Message | None = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> AbstractContextManager[Session]:
        """A `with` block whose default session is the same throughout the test, and so keeps its variables."""
        self._cached = self._cached or (Session(graph=graph, config=config), (graph, config, force_gpu))
        if self._cached[1] != (graph, config, force_gpu):
            raise ValueError("The cached session was made with another graph, config or force_gpu; use self.session().")
        return self._as_default(self._cached[0], use_gpu, force_gpu)

    def test_session(
        self, graph: Graph | None = None, config: Message | None = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> AbstractContextManager[Session]:
        """The older form: `session` if a graph is given, and otherwise `cached_session`."""
        self._skip_if_mistaken_for_a_test()
        if graph is not None:
            return self.session(graph, config, use_gpu, force_gpu)
        if self._cached:
            return self._as_default(self._cached[0], use_gpu, force_gpu)
        return self.cached_session(graph, config, use_gpu, force_gpu)

    def evaluate(self, tensors: Nest) -> Nest:
        """The values of a structure of tensors, from the default session or else the cached one."""
        if session := defaults.get_default_session():
            return session.run(tensors)
        with self.test_session() as session:
            return session.run(tensors)

    def _array(self, value: Any) -> np.ndarray:
        value = self._listed(self.evaluate(value) if isinstance(value, Tensor) else value)
        try:
            return np.asarray(value)
        except ValueError:
            return np.asarray(value, object)  # Rows of different lengths.

    def _listed(self, value: Any) -> Any:
        """A ragged tensor, or its value, as nested lists."""
        if not hasattr(value, "row_splits"):
            return value
        return (self.evaluate(value) if hasattr(value, "graph") else value).to_list()

    def _same_shaped(self, a: Any, b: Any, msg: str | None) -> tuple[np.ndarray, np.ndarray]:
        a, b = self._array(a), self._array(b)
        self.assertEqual(a.shape, b.shape, f"The shapes differ. {msg or ''}")
        return a, b

    def assertAllEqual(self, a: Nest, b: Nest, msg: str | None = None) -> None:
        """Fails unless the shapes and all elements are equal. NaN equals NaN."""
        np.testing.assert_array_equal(*self._same_shaped(a, b, msg), err_msg=msg or "")

    def assertAllClose(self, a: Nest, b: Nest, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        """Fails unless `abs(a - b) <= atol + rtol * abs(b)` throughout two arrays, or two structures of them."""
        a, b = (each._asdict() if hasattr(each, "_asdict") else self._listed(each) for each in (a, b))
        if isinstance(a, Mapping) != isinstance(b, Mapping):
            raise ValueError(f"Cannot compare a {type(a).__name__} with a {type(b).__name__}. {msg or ''}")
        if isinstance(a, Mapping):
            self.assertCountEqual(a, b, msg)
            pairs = [(key, a[key], b[key]) for key in a]
        elif isinstance(a, list | tuple) and not (_is_one_array(a) and _is_one_array(b)):
            self.assertEqual(len(a), len(b := self._array(b) if isinstance(b, Tensor) else b), msg)
            pairs = [(index, *pair) for index, pair in enumerate(zip(a, b))]
        else:
            a, b = (
                each.astype(np.float32) if each.dtype.kind == "V" else each for each in self._same_shaped(a, b, msg)
            )
            np.testing.assert_allclose(a, b, rtol=rtol, atol=atol, err_msg=msg or "")
            return
        for key, first, second in pairs:
            self.assertAllClose(first, second, rtol, atol, f"{msg or ''}[{key}]")

    def assertAllCloseAccordingToType(
        self,
        a: Nest,
        b: Nest,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """`assertAllClose`, with wider tolerances if either array has a narrow floating type."""
        a, b = self._array(a), self._array(b)
        tolerances = {
            "float32": (float_rtol, float_atol),
            "complex64": (float_rtol, float_atol),
            "float16": (half_rtol, half_atol),
            "bfloat16": (bfloat16_rtol, bfloat16_atol),
        }
        rtol, atol = np.max([(rtol, atol), *(tolerances.get(each.dtype.name, (0, 0)) for each in (a, b))], axis=0)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNotAllClose(self, a: Nest, b: Nest, **kwargs: Any) -> None:
        """Fails if `assertAllClose` would pass."""
        with self.assertRaises(AssertionError, msg="All elements are close."):
            self.assertAllClose(a, b, **kwargs)

    def assertNotAllEqual(self, a: Nest, b: Nest, msg: str | None = None) -> None:
        """Fails if `assertAllEqual` would pass."""
        with self.assertRaises(AssertionError, msg=msg or "All elements are equal."):
            self.assertAllEqual(a, b)

    def assertAlmostEqual(self, first: Any, second: Any, *args: Any, **kwargs: Any) -> None:
        """Subtracts in double precision, as NumPy did for a float32 and a Python float."""
        first, second = (float(each) if isinstance(each, np.floating) else each for each in (first, second))
        super().assertAlmostEqual(first, second, *args, **kwargs)

    assertAlmostEquals = assertAlmostEqual

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        """Fails if two numbers are more than `err` apart."""
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, f"{f1} is not within {err} of {f2}. {msg or ''}")

    def assertArrayNear(self, farray1: ArrayLike, farray2: ArrayLike, err: float, msg: str | None = None) -> None:
        """Fails if any two matching elements are more than `err` apart."""
        self.assertAllClose(np.ravel(farray1), np.ravel(farray2), rtol=0, atol=err, msg=msg)

    def assertNDArrayNear(self, ndarray1: np.ndarray, ndarray2: np.ndarray, err: float, msg: str | None = None) -> None:
        """Fails unless the Euclidean norm of the difference is below `err`."""
        self.assertLess(float(np.linalg.norm(ndarray1 - ndarray2)), err, msg)

    def assertAllGreater(self, a: Nest, comparison_target: float) -> None:
        """Fails unless every element is above `comparison_target`."""
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllGreaterEqual(self, a: Nest, comparison_target: float) -> None:
        """Fails if any element is below `comparison_target`."""
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Nest, comparison_target: float) -> None:
        """Fails unless every element is below `comparison_target`."""
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllLessEqual(self, a: Nest, comparison_target: float) -> None:
        """Fails if any element is above `comparison_target`."""
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertAllInRange(
        self,
        target: ArrayLike,
        lower_bound: float,
        upper_bound: float,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Fails unless every element lies between the bounds, which count as inside unless they are open."""
        values = self._array(target)
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(values, lower_bound)
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(values, upper_bound)

    def assertAllInSet(self, target: ArrayLike, expected_set: Any) -> None:
        """Fails if any element is not in `expected_set`."""
        self.assertEmpty(np.setdiff1d(self._array(target), list(expected_set)), "Some values are outside the set.")

    def assertDTypeEqual(self, target: ArrayLike, expected_dtype: Any) -> None:
        """Fails unless the elements have this NumPy type."""
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: np.ndarray, tf_tensor: Tensor, msg: str | None = None) -> None:
        """Fails unless the tensor's static shape is the array's shape."""
        if not isinstance(np_array, np.ndarray | np.generic) or not isinstance(tf_tensor, Tensor):
            raise TypeError("assertShapeEqual takes a NumPy array, then a tensor.")
        self.assertEqual(np_array.shape, tf_tensor.extents, msg)

    def assertDeviceEqual(self, device1: str | DeviceSpec, device2: str | DeviceSpec, msg: str | None = None) -> None:
        """Fails unless the two names mean the same device."""
        self.assertEqual(canonical_name(device1), canonical_name(device2), msg)

    def assertProtoEquals(
        self, expected_message_maybe_ascii: Message | str, message: Message, msg: str | None = None
    ) -> None:
        """Fails unless `message` equals the expected one, which may be given in text format."""
        expected = expected_message_maybe_ascii
        if isinstance(expected, str):
            expected = text_format.Merge(expected, type(message)())
        self.assertMultiLineEqual(text_format.MessageToString(expected), text_format.MessageToString(message), msg)

    @contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: Any, expected_err_re_or_predicate: str | Callable[[Any], bool]
    ) -> Iterator[None]:
        with self.assertRaises(exception_type) as caught:
            yield
        error, test = caught.exception, expected_err_re_or_predicate
        self.assertTrue(
            test(error) if callable(test) else re.search(test, str(error)), f"{error!r} does not match {test!r}."
        )

    def assertRaisesOpError(
        self, expected_err_re_or_predicate: str | Callable[[Any], bool]
    ) -> AbstractContextManager[None]:
        """A `with` block that must raise an OpError which fits a regular expression or a predicate."""
        return self.assertRaisesWithPredicateMatch(errors.OpError, expected_err_re_or_predicate)


def _is_one_array(value: Any) -> bool:
    try:
        return np.asarray(value).dtype != object
    except (ValueError, NotImplementedError):
        return False


def in_graph_mode(func: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Stands for the decorators that choose between graph and eager mode: every test runs once, on a graph."""
    return func if callable(func) else lambda test: test
