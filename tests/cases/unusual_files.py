"""Files as cameras, editors, recorders and interrupted writers leave them."""

import itertools
import os
import struct
import zlib
from pathlib import Path

import numpy as np


def _decoded(tf, t, files, decoders):
    """For each file and decoder, the result's shape and checksum, or the class of the error."""
    t.skip_names()
    contents = tf.placeholder(tf.string, [])
    results = [decode(contents) for decode in decoders]

    def outcome(result, data):
        try:
            value = t.run(result, {contents: data})
        except tf.errors.OpError as error:
            return type(error).__name__
        return "{}:{:x}".format("x".join(map(str, value.shape)), zlib.crc32(value.tobytes()))

    return {name: " ".join(outcome(result, data) for result in results) for name, data in files.items()}


def _chunk(kind, content, damage=0):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content) ^ damage)


def _gamma(value):
    return _chunk(b"gAMA", struct.pack(">I", value))


def _png(colour_type, depth, before=b"", after=b"", transparent=False):
    random, channels = np.random.RandomState(0), {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour_type]
    rows = random.randint(0, 256, (9, channels * depth)).astype(np.uint8)
    rows[0] = 0
    if depth >= 8:
        rows[1] = 77
    chunks = [_chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 9, depth, colour_type, 0, 0, 0)), before]
    if colour_type == 3:
        chunks.append(_chunk(b"PLTE", random.bytes(3 * 2**depth)))
    if transparent:
        chunks.append(_chunk(b"tRNS", b"\0\x80" if colour_type == 3 else b"\0\0" * channels))
    chunks += [_chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))), after]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + _chunk(b"IEND", b"")


def _png_decoders(tf, channels):
    return [lambda x, c=c, d=d: tf.image.decode_png(x, c, d) for c in channels for d in (tf.uint8, tf.uint16)]


def grey_from_pngs_with_a_gamma(tf, t):
    srgb = _chunk(b"sRGB", b"\0")
    sides = {
        "none": b"",
        "sRGB": srgb,
        "sRGB, then 1": srgb + _gamma(100000),
        "1, then sRGB": _gamma(100000) + srgb,
        "sBIT": srgb + _chunk(b"sBIT", b"\5\6\5"),
        "cHRM": srgb + _chunk(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)),
        **{str(value): _gamma(value) for value in (0, 45455, 55556, 97000, 220000)},
    }
    layouts = [(0, 8), (2, 8), (2, 16), (3, 8), (6, 8), (6, 16)]
    files = {f"{layout} {name}": _png(*layout, side) for layout in layouts for name, side in sides.items()}
    files["too late"] = _png(2, 8, after=srgb)
    return _decoded(tf, t, files, _png_decoders(tf, [1]))


def png_transparency(tf, t):
    layouts = [(0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (2, 8), (2, 16), (3, 1), (3, 4), (3, 8)]
    files = {f"{layout} tRNS": _png(*layout, transparent=True) for layout in layouts}
    files.update({str(layout): _png(*layout) for layout in [(0, 16), (2, 16), (4, 8), (4, 16), (6, 8), (6, 16)]})
    return _decoded(tf, t, files, _png_decoders(tf, [0, 1, 3, 4]))


def png_side_chunks(tf, t):
    sides = {
        "bad checksum": _chunk(b"tEXt", b"a\0b", 1),
        "bad gamma checksum": _chunk(b"gAMA", struct.pack(">I", 45455), 1),
        "short gamma": _chunk(b"gAMA", b"\1"),
        "no profile": _chunk(b"iCCP", b"a\0\0nonsense"),
        "long text": _chunk(b"zTXt", b"a\0\0" + zlib.compress(bytes(2000000))),
        "short density": _chunk(b"pHYs", b"\1"),
        "short transparency": _chunk(b"tRNS", b"\1"),
        "private": _chunk(b"prIv", b"abc"),
        "animation": _chunk(b"acTL", bytes(3)),
    }
    files = {name: _png(2, 8, side) for name, side in sides.items()}
    files.update({name + " after": _png(2, 8, after=side) for name, side in sides.items()})
    files.update(trailer=_png(2, 8) + b"more", cut=_png(2, 8)[:-30], endless=_png(2, 8)[:-12])
    files["unknown and critical"] = _png(2, 8, _chunk(b"ABCD", b""))
    return _decoded(tf, t, files, _png_decoders(tf, [0, 1]))


def _jpeg(tf, t, channels=3, **options):
    noise = np.random.RandomState(0).randint(0, 256, (70, 40, channels)).astype(np.uint8)
    return t.run(tf.image.encode_jpeg(noise, **options))


def jpeg_trailers_and_stray_bytes(tf, t):
    files = {}
    for kind, whole in [("plain", _jpeg(tf, t)), ("progressive", _jpeg(tf, t, progressive=True))]:
        for name, data in {
            "video": whole + b"\0\0\0\x18ftypmp42\xff\xda\0\0",
            "second image": whole + whole[:700],
            "stray": whole[:20] + b"\0\1\2" + whole[20:],
            "padded marker": whole[:20] + b"\xff\xff" + whole[20:],
            "stray before the end": whole[:-2] + bytes(20) + whole[-2:],
            "thumbnail": whole[:20] + b"\xff\xe1\0\x0eExif\0\0\xff\xda\xff\xd9\0\0" + whole[20:],
            "bad profile": whole[:20] + b"\xff\xe2\0\x11ICC_PROFILE\0\7\2x" + whole[20:],
            "JFIF 2": whole[:11] + b"\2" + whole[12:],
        }.items():
            files[kind + " " + name] = data
    return _decoded(tf, t, files, [tf.image.decode_jpeg, tf.image.decode_image, tf.image.extract_jpeg_shape])


def cut_jpegs(tf, t):
    wholes = {"420": _jpeg(tf, t), "444": _jpeg(tf, t, chroma_downsampling=False), "grey": _jpeg(tf, t, 1)}
    files = {
        f"{name} {share}": whole[: int(len(whole) * share)]
        for name, whole in wholes.items()
        for share in (0.45, 0.7, 0.97)
    }
    decoders = [lambda x, each=each: tf.image.decode_jpeg(x, acceptable_fraction=each) for each in (1, 0.9, 0.5, 0.1)]
    # After the cut, TensorFlow's recovery gives noise.
    decoders.append(lambda x: tf.image.decode_jpeg(x, try_recover_truncated=True)[:14])
    return _decoded(tf, t, files, decoders)


def bmp_layouts(tf, t):
    files = {}
    for bits, height in itertools.product((8, 24, 32), (2, -2)):
        rows = np.random.RandomState(0).bytes(2 * ((3 * bits + 31) // 32 * 4))
        palette = np.arange(256, dtype=np.uint8)[::-1].repeat(4).tobytes() * (bits == 8)
        start = 54 + len(palette)
        header = struct.pack("<IIIIiiHHIIiiII", start + len(rows), 0, start, 40, 3, height, 1, bits, 0, 0, 0, 0, 0, 0)
        files[f"{bits} {height}"] = b"BM" + header + palette + rows
    files["cut"] = files["32 2"][:-5]
    # In TensorFlow, an op keeps the channels of its first file, so each file gets its own.
    return [_decoded(tf, t, {name: data}, [tf.image.decode_bmp, tf.image.decode_image]) for name, data in files.items()]


def wav_sizes(tf, t):
    def wav(riff_size=76, data_size=40, extension=b"", between=b"", after=b""):
        layout = struct.pack("<HHIIHH", 1, 2, 8000, 32000, 4, 16) + extension
        chunks = b"fmt " + struct.pack("<I", len(layout)) + layout + between + b"data" + struct.pack("<I", data_size)
        return b"RIFF" + struct.pack("<I", riff_size) + b"WAVE" + chunks + bytes(range(40)) + after

    files = {f"RIFF size {size}": wav(size) for size in (0, 40, 76, 84, 2**32 - 1)}
    files.update({f"data size {size}": wav(data_size=size) for size in (44, 2**32 - 1)})
    notes = b"LIST\4\0\0\0INFO"
    files.update(extended=wav(extension=b"\0\0"), before=wav(between=notes), after=wav(after=notes))
    return _decoded(tf, t, files, [lambda x: tf.audio.decode_wav(x).audio])


def _read_all(tf, read):
    count = 0
    try:
        for _ in read():
            count += 1
    except tf.errors.OpError as error:
        return f"{count} {type(error).__name__}"
    return str(count)


def record_tails(tf, t):
    t.skip_names()
    path, found = os.path.join(t.folder, "records"), {}
    for compression in ("", "GZIP", "ZLIB"):
        with tf.io.TFRecordWriter(path, compression) as writer:
            writer.write(b"abc")
            writer.write(t.random.bytes(300))
            writer.flush()
            flushed = Path(path).read_bytes()
        whole = Path(path).read_bytes()
        iterator = tf.data.TFRecordDataset(path, compression).make_initializable_iterator()
        record = iterator.get_next()

        def from_dataset(iterator=iterator, record=record):
            t.run(iterator.initializer)
            while True:
                yield t.run(record)

        files = {"flushed": flushed, "zeros": whole + bytes(5), "line": whole + b"\n", "empty": b""}
        files.update({f"cut at {end}": whole[:end] for end in (5, 25, 150, -2)})
        for name, data in files.items():
            Path(path).write_bytes(data)
            readers = [lambda kind=compression: tf.io.tf_record_iterator(path, kind), from_dataset]
            found[compression + " " + name] = [_read_all(tf, each) for each in readers]
    return found


def example_keys_that_are_not_utf8(tf, t):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    def entry(key, value):
        return field(1, field(1, key) + field(2, value))

    one, two = (field(3, field(1, each)) for each in (b"\1", b"\2"))
    record = field(1, entry(b"a", one) + entry(b"\xe9t\xe9", two) + entry(b"b", two))
    fixed, ragged = tf.FixedLenFeature([], tf.int64), tf.VarLenFeature(tf.int64)
    features = {"a": fixed, "b": ragged, "c": tf.FixedLenFeature([], tf.int64, 7)}
    sequence = record + field(2, entry(b"s", field(1, one) + field(1, two)) + entry(b"\xff", field(1, one)))
    steps = {"s": tf.FixedLenSequenceFeature([], tf.int64)}
    return [
        tf.parse_single_example(t.feed(record), features),
        tf.parse_example(t.feed([record, field(1, entry(b"a", two))]), features),
        tf.io.parse_sequence_example(t.feed([sequence]), {"a": fixed}, steps),
    ]
