"""The scalar kernels for text, Examples and records, in both forms, against Python's and protobuf's answers."""

import base64
import csv
import io
import itertools
import re
import struct

import numpy as np
import pytest
import re2
from hypothesis import example, given, settings
from hypothesis import strategies as st

import stillflow as tf
from stillflow.formats import csv_scanner, hashes, records, web_base64
from stillflow.formats.example_scanner import Scanner
from stillflow.jit.scalar import ScalarKernel
from stillflow.ops import lookup, plain_patterns

thorough = settings(max_examples=120)


@pytest.fixture(autouse=True, scope="module", params=["python", "compiled"])
def form(request):
    run, kernels = ScalarKernel._run, {}

    def run_in_form(kernel, arguments, types, work):
        own = kernels.setdefault(kernel, ScalarKernel(kernel.function, 0))
        if types not in own._compiled:
            own._compiled[types] = own._compile(types) if request.param == "compiled" else None
        return run(own, arguments, types, work)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STILLFLOW_ENGINE", "numpy")
        patch.setattr(ScalarKernel, "_run", run_in_form)
        yield


def run(build, texts):
    with tf.Graph().as_default(), tf.Session() as session:
        fed = tf.placeholder(tf.string, [None])
        return session.run(build(fed), {fed: np.array(texts, object)})


def texts_of(letters, longest=8):
    return st.text(letters, max_size=longest).map(str.encode)


def rows_of(sparse):
    rows = [[] for _ in range(sparse.dense_shape[0])]
    for (row, column), value in zip(sparse.indices, sparse.values.tolist()):
        assert column == len(rows[row])
        rows[row].append(value)
    assert sparse.dense_shape[1] == max(map(len, rows), default=0)
    return rows


@thorough
@given(st.lists(texts_of("ab, "), max_size=4), st.sampled_from([b"", b",", b", "]), st.booleans())
def test_splitting_at_any_of_some_bytes(texts, marks, skip_empty):
    pieces = [re.split(b"[%b]" % marks, text) if marks and text else re.findall(b".", text) for text in texts]
    expected = [[each for each in row if each or not skip_empty] for row in pieces]
    assert rows_of(run(lambda fed: tf.string_split(fed, marks, skip_empty), texts)) == expected


@thorough
@given(st.lists(texts_of("a, \t"), max_size=4), st.sampled_from([b"", b",", b",,", b", "]), st.integers(-1, 3))
def test_splitting_at_a_separator(texts, separator, most):
    pieces = [text.split(separator or None, most or -1) for text in texts]
    expected = [row + [b""] * (not separator and 0 < most == len(row)) for row in pieces]
    assert rows_of(run(lambda fed: tf.strings.split(fed, separator, most), texts)) == expected


@thorough
@given(st.text("aé€😀", max_size=5), st.integers(-6, 6), st.integers(-1, 6), st.booleans())
def test_substrings(text, start, length, characters):
    units, unit = (text, "UTF8_CHAR") if characters else (text.encode(), "BYTE")

    def build(fed):
        return tf.strings.substr(fed, start, length, unit=unit), tf.strings.length(fed, unit=unit)

    if abs(start) > len(units):
        with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
            run(build, [text.encode()])
    else:
        part = units[start:][: None if length < 0 else length]
        assert [each[0] for each in run(build, [text.encode()])] == [tf.compat.as_bytes(part), len(units)]


SPELLINGS = st.one_of(
    st.builds(bytes.__mod__, st.sampled_from([b"%r", b"%.18e", b" %.3f ", b"%+.30g"]), st.floats()),
    st.builds(bytes.__mod__, st.sampled_from([b"%d", b"%de-7", b"%+d.", b".%d"]), st.integers()),
    texts_of("019.eE+- _", 6),
)


@thorough
@given(SPELLINGS, st.sampled_from([np.float32, np.float64, np.int32, np.int64]))
@example(b"9007199254740993", np.float64)
@example(b"9007199254740993.00000000000000000000001", np.float64)
@example(b"-0", np.float64)
@example(b"1e+", np.float64)
@example(b"-2147483648", np.int32)
@example(b"2147483648", np.int32)
@example(b"9223372036854775808", np.int64)
def test_numbers(text, dtype):
    def parsed():
        return run(lambda fed: tf.string_to_number(fed, dtype), [text])[0]

    try:
        with np.errstate(over="ignore"):
            expected = dtype((float if issubclass(dtype, np.floating) else int)(text.replace(b"_", b"?")))
    except (ValueError, OverflowError):
        with pytest.raises(tf.errors.InvalidArgumentError, match="not a valid"):
            parsed()
    else:
        assert parsed().tobytes() == expected.tobytes()


def test_long_decimals_are_rounded_correctly_by_the_scanner_itself():
    random = np.random.default_rng(0)
    numbers = (random.normal(size=3000) * 10.0 ** random.integers(-200, 10, 3000)).tolist()
    texts = np.array([form % each for form in (b"%r", b"%.18e", b"%.15g") for each in numbers], object)
    reals, ints, states = (np.zeros((1, len(texts)), each) for each in (float, np.int64, np.uint8))
    syntax = csv_scanner.NO_DELIMITER, False, b"", np.array([[0, csv_scanner.REAL, 0]]), False
    assert not csv_scanner.scan(texts, *syntax, csv_scanner.POWERS_OF_TEN, reals, ints, texts[None], states)
    assert reals[0].tolist() == list(map(float, texts))


ROW = st.tuples(st.none() | st.floats(-1e9, 1e9), st.text('a,"; ', max_size=4), st.none() | st.integers(-99, 2**62))


@thorough
@given(
    st.lists(ROW, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(",;"),
    st.sampled_from([None, [0, 2], [1]]),
)
def test_csv_as_python_writes_it(rows, quoting, delimiter, selected):
    file, defaults, kept = io.StringIO(), [np.float64(7), "none", np.int64(-1)], selected or range(3)
    csv.writer(file, quoting=quoting, delimiter=delimiter).writerows(rows)
    columns = run(
        lambda fed: tf.decode_csv(fed, [defaults[at] for at in kept], delimiter, select_cols=selected),
        file.getvalue().encode().splitlines(),
    )
    for at, column in zip(kept, columns):
        expected = [defaults[at] if row[at] in (None, "") else row[at] for row in rows]
        assert column.tolist() == [each.encode() if at == 1 else each for each in expected]


@thorough
@given(texts_of('a,"', 7))
def test_csv_is_refused_unless_it_is_two_sound_fields(record):
    def parsed():
        return [each[0].decode() for each in run(lambda fed: tf.decode_csv(fed, [[""], [""]]), [record])]

    if re.fullmatch(rb'("([^"]|"")*"|[^",]*),("([^"]|"")*"|[^",]*)', record):
        assert parsed() == next(csv.reader([record.decode()]))
    else:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"fields but have|stray quote"):
            parsed()


def test_siphash_gives_its_papers_example():
    out = np.empty(1, np.int64)
    hashes.siphash(np.array([bytes(range(15))], object), 0, out, *struct.unpack("<2q", bytes(range(16))))
    assert out.view(np.uint64)[0] == 0xA129CA6149BE45E5


@given(st.lists(st.tuples(*[st.lists(st.sampled_from([b"a", b"b", b"c"]), max_size=3)] * 2), min_size=1, max_size=3))
def test_crosses(rows):
    def build(fed):
        return tf.sparse.cross([tf.string_split(fed[0::2]), tf.string_split(fed[1::2])])

    crossed = run(build, [b" ".join(words) for row in rows for words in row])
    assert rows_of(crossed) == [list(map(b"_X_".join, itertools.product(*row))) for row in rows]


@given(st.dictionaries(st.integers(-9, 9), st.integers(0, 99), min_size=1), st.sampled_from([int, b"%d", b"%19d"]))
def test_an_indexed_table_answers_as_a_dict_does(entries, spelling):
    def keys(numbers):
        return np.array(list(numbers)) if spelling is int else np.array([spelling % each for each in numbers], object)

    sought = list(range(-10, 10)) * 10
    with tf.Graph().as_default(), tf.Session() as session, pytest.MonkeyPatch.context() as patch:
        patch.setattr(lookup, "_WORTH_INDEXING", 0)
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys(entries), keys(entries.values())), keys([-1])[0]
        )
        session.run(table.initializer)
        found = session.run(table.lookup(tf.constant(keys(sought))))
    assert found.tolist() == keys(entries.get(each, -1) for each in sought).tolist()


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*"aé.+*|()[]^-", r"\s", r"\W", r"\.", "[^a]", r"[\d-]", "[a-é]"]), max_size=5),
    st.lists(st.text("aé€1 .-^\n\v", max_size=6).map(str.encode), min_size=1, max_size=3),
)
def test_plain_patterns_match_as_in_re2(atoms, texts):
    pattern, decoded = "".join(atoms).encode(), plain_patterns.plain_texts(texts)
    if decoded and (plain := plain_patterns.plain_pattern(pattern, True)):
        assert [bool(plain.fullmatch(each)) for each in decoded] == [bool(re2.fullmatch(pattern, x)) for x in texts]
    if decoded and (plain := plain_patterns.plain_pattern(pattern, False)):
        expected = [re2.sub(pattern, lambda match: b"\xff\\" + match[0], each) for each in texts]
        assert plain_patterns.replaced(plain, [b"\xff\\", 0], decoded, True) == expected


KINDS = {"f": ("float_list", tf.float32), "i": ("int64_list", tf.int64), "b": ("bytes_list", tf.string)}
VALUES = {
    "f": st.lists(st.floats(width=32, allow_nan=False), max_size=3),
    "i": st.lists(st.integers(-(2**63), 2**63 - 1), max_size=3),
    "b": st.lists(st.binary(max_size=3) | st.just(bytes(200)), max_size=3),
}
FEATURES = st.fixed_dictionaries({}, optional=VALUES)
SPARSE = {key: tf.VarLenFeature(dtype) for key, (_, dtype) in KINDS.items()}


def feature(key, values):
    return tf.train.Feature(**{KINDS[key][0]: {"value": values}})


def serialized(features):
    message = tf.train.Example(features={"feature": {key: feature(key, each) for key, each in features.items()}})
    message.features.feature["other"].int64_list.value.append(1)
    return message.SerializeToString(deterministic=True)


def assert_parsed_as_by_protobuf(batch):
    maps = [tf.train.Example.FromString(each).features.feature for each in batch]
    for key, sparse in run(lambda fed: tf.parse_example(fed, SPARSE), batch).items():
        assert rows_of(sparse) == [getattr(each[key], KINDS[key][0]).value[:] for each in maps]


@thorough
@given(st.lists(st.lists(FEATURES, max_size=2), max_size=3))
def test_examples_and_their_concatenations(batch):
    batch = [b"".join(map(serialized, parts)) for parts in batch]
    assert Scanner([(key, np.dtype(kind.as_numpy_dtype)) for key, (_, kind) in KINDS.items()], None).columns(
        np.array(batch, object)
    )
    assert_parsed_as_by_protobuf(batch)


def test_examples_with_unpacked_numbers_and_unknown_fields():
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    ints = field(1, field(2, field(3, b"\x08\x05\x08\x06") + b"\x78\x01") + field(1, b"i"))
    floats = field(1, field(1, b"f") + field(2, field(2, b"\x0d" + struct.pack("<f", 1.5))))
    assert_parsed_as_by_protobuf([field(1, ints + floats) + b"\x78\x01", serialized({"i": [3]})])


@thorough
@given(FEATURES, st.integers(0, 999), st.binary(max_size=2))
def test_a_damaged_example_is_refused_or_read_as_protobuf_does(features, place, replacement):
    from google.protobuf.message import DecodeError

    record = serialized(features)
    record = record[: place % len(record)] + replacement + record[place % len(record) + 1 :]
    try:
        assert_parsed_as_by_protobuf([record])
    except tf.errors.InvalidArgumentError as error:
        assert "is parsed as a" in error.message
    except DecodeError:
        # Damage to a feature that is not asked for does no harm.
        try:
            assert run(lambda fed: tf.parse_example(fed, SPARSE), [record]).keys() == SPARSE.keys()
        except tf.errors.InvalidArgumentError as error:
            assert re.search("Could not parse|is parsed as a", error.message)


@given(st.lists(st.none() | st.lists(st.tuples(st.integers(0, 999), st.integers(-9, 9)), max_size=3), min_size=1))
@example([[(1, 2)] * 17000])
def test_feature_lists(batch):
    messages = [tf.train.SequenceExample(context={"feature": {"i": feature("i", [7])}}) for _ in batch]
    for message, steps in zip(messages, batch):
        for step in steps or ():
            message.feature_lists.feature_list["i"].feature.add().int64_list.value.extend(step)
    wanted = {"i": tf.FixedLenFeature([], tf.int64)}, {"i": tf.FixedLenSequenceFeature([2], tf.int64, True)}
    context, lists, lengths = run(
        lambda fed: tf.io.parse_sequence_example(fed, *wanted), [each.SerializeToString() for each in messages]
    )
    rows = [list(map(list, steps or ())) for steps in batch]
    assert context["i"].tolist() == [7] * len(batch) and lengths["i"].tolist() == list(map(len, rows))
    assert lists["i"].tolist() == [row + [[0, 0]] * (max(map(len, rows)) - len(row)) for row in rows]


@given(
    st.lists(st.tuples(st.sampled_from([0, 5, 300_000]), st.sampled_from([1, 512, 700])), min_size=1, max_size=3),
    st.floats(0, 1, exclude_max=True),
    st.booleans(),
)
def test_records_come_up_to_the_damage(tmp_path_factory, runs, where, is_cut):
    written = [bytes([at % 256]) * size for size, count in runs for at in range(count if size < 99 else 1)]
    data, path = bytearray(b"".join(map(records.frame, written))), tmp_path_factory.mktemp("records") / "file"
    path.write_bytes(data)
    assert list(records.read_records(path)) == written
    place, starts = int(where * len(data)), [0, *itertools.accumulate(len(each) + 16 for each in written)]
    good = sum(start <= place for start in starts) - 1
    data[place] ^= 1
    path.write_bytes(data[:place] if is_cut else data)
    stream = records.read_records(path)
    assert list(itertools.islice(stream, good)) == written[:good]
    if is_cut and place - starts[good] < 12:
        assert not list(stream)
    else:
        with pytest.raises(tf.errors.DataLossError, match=f"byte {starts[good]} is" if good else None):
            next(stream)


@thorough
@given(st.lists(st.binary(max_size=9), max_size=3), st.booleans(), st.sampled_from([b"a", b"a+b/", b"ab=c", b"a==="]))
def test_base64(values, is_padded, bad):
    texts = [base64.urlsafe_b64encode(each).rstrip(b"" if is_padded else b"=") for each in values]
    assert web_base64.decoded(np.array([*texts, bad, b""], object)).tolist() == values


@thorough
@given(
    st.sampled_from([b"ab", b"a[0-4]+b", b"a.*b\\d", b"[^a]?b", b"\\s*", b"b\\w?"]),
    st.lists(st.text("ab1 \n", max_size=4) | st.text("a\u00e9\v", max_size=2), max_size=4),
)
def test_whole_matches(pattern, texts):
    texts = np.array([each.encode() for each in texts], object)
    expected, found = [bool(re2.fullmatch(pattern, x)) for x in texts], plain_patterns.whole_matches(pattern, texts)
    assert found.tolist() == expected if found is not None else b"\v" in b"".join(texts)
