"""What `stillflow predict` feeds for a file, and what it saves."""

import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

import stillflow as tf

ROWS = np.array([[1, 2.5, 3], [-4, 5, 0.25]], np.float32)
RAMP = np.arange(64).reshape(8, 8)
GREY = [None, 8, 8, 1]


@pytest.fixture
def echo(stillflow):
    """The input as the model gets it, or the message of a refusal. The graph also holds `scale(input)`."""

    def run(dtype, shape, *words, scale=tf.identity):
        with tf.Graph().as_default() as graph:
            scale(tf.placeholder(dtype, shape, "x"))
        tf.train.write_graph(graph, ".", "echo.pb", False)
        return (
            stillflow("predict", "echo.pb", *words, "--fetch", "x", "-o", "out.npz").failure or np.load("out.npz")["x"]
        )

    return run


@pytest.mark.parametrize(
    "content",
    [
        b"1,2.5,3\n-4,5,0.25",
        b"\xef\xbb\xbfa,b,c\r\n1, 2.5, 3\r\n\r\n-4,5,2.5E-1\r\n,,\r\n,,\r\n",
        b"My table\nA;B;C\n1;2,5;3\n-4;5;0,25\n",
        b'sep=,\n"1","2,5","3",\n"-4","5","0,25",\n',
        "1\t2.5\t3\r\u22124\t5\t.25\r".encode("utf-16"),
        b"0,1,2\n1.0,2.5,3.0\n-4.0,5.0,0.25\n",
        b",0,1,2\n7,1,2.5,3\n3,-4,5,0.25\n",
        b"0,1,2,\n1.0,2.5,3.0,\n-4.0,5.0,0.25,\n",
        "1\uff0c\uff12\uff0e\uff15\uff0c3\n-4,5,0.25".encode(),
        b",a,b,c\n0,1,2.5,3\n1,-4,5,0.25\n",
        b"# saved by np.savetxt\n 1  2.5 3\n-4  5   0.25\n",
    ],
)
def test_tables_as_people_save_them(echo, tmp_path, content):
    (tmp_path / "t.CSV").write_bytes(content)
    assert echo(tf.float32, [None, 3, 1], "--feed", "x=t.CSV").tolist() == ROWS[..., None].tolist()


@pytest.mark.parametrize(
    "content, message",
    [
        ("1,2\n3\n4,5", "line 2 has 1"),
        ("1,,2", "line 1: ''"),
        ("1,234;5", "'1,234'"),
        ("1,2\n#DIV/0!,4", "line 2: '#DIV"),
        ("", "empty"),
        ("1,1\n,\n3,3", "line 2 has only empty cells"),
        (",\n3,3", "line 1 has only empty cells"),
        ('1\n3\n""', "line 3 has only empty cells"),
        ("a,b\nNA,NA\n3,3", "line 2: 'NA'"),
        ("a,b\n1,\n3,", "line 2: ''"),
        ("0,1,2\n3,4,5", "data or the heading"),
    ],
)
def test_unclear_tables(echo, tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    assert message in echo(tf.float32, None, "--feed", "t.csv")


def test_images_and_literals(echo, tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3) * 10
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(pixels[..., 0]).save(tmp_path / "grey.png")
    feed = "--feed", "a.png"
    assert echo(tf.uint8, [None, 2, 3, 3], *feed, *feed).tolist() == [pixels.tolist()] * 2
    assert echo(tf.float32, [1, 3, 4, 6], *feed, "--image-range", "0,1").shape == (1, 3, 4, 6)
    flat = echo(tf.float32, [None, 6], "--feed", "grey.png", "--image-range=-1,1")
    np.testing.assert_allclose(flat, [pixels[..., 0].ravel() / 127.5 - 1], atol=1e-6)
    assert echo(tf.string, [None], *feed).tolist() == [(tmp_path / "a.png").read_bytes()]
    assert echo(tf.string, [None], "--feed", "x=a=b").tolist() == [b"a=b"]
    assert echo(tf.bool, [2], "--feed", "x=[true, False]").tolist() == [True, False]
    assert echo(tf.int32, [1, 2], "--feed", "[[1,2],[3,4]]", "--batch-size", "1").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "content, rows",
    [
        ('good\n""\n\n# 1 film\n""\n', [[b"good"], [b""], [b"# 1 film"], [b""]]),
        ('a,b\n,\n"c\n\nd", e\n,\n', [[b"a", b"b"], [b"", b""], [b"c\n\nd", b" e"]]),
        (" a\nb; c|d\n", [[b" a"], [b"b; c|d"]]),
        ('a, "b,c"\nd;e, f', [[b"a", b"b,c"], [b"d;e", b"f"]]),
        ("0,1\na,b\n", [[b"a", b"b"]]),
    ],
)
def test_each_row_of_text_is_kept(echo, tmp_path, content, rows):
    (tmp_path / "t.csv").write_bytes(content.encode())
    assert echo(tf.string, None, "--feed", "t.csv").tolist() == rows


@pytest.mark.parametrize(
    "name, stored, white",
    [
        ("a.png", (RAMP * 64).astype("u2"), 65535),
        ("a.pgm", (RAMP * 1040).astype("i4"), 65535),
        ("a.tif", (RAMP * 3).astype("u2"), 65535),
        ("a.tif", (RAMP / 63).astype("f"), 1),
    ],
)
def test_deep_images_keep_their_levels(echo, name, stored, white):
    Image.fromarray(stored).save(name)
    fed = echo(tf.float32, GREY, "--feed", name, "--image-range", "0,1")
    np.testing.assert_allclose(fed[0, ..., 0], stored / white, rtol=1e-6)
    np.testing.assert_allclose(echo(tf.uint16, GREY, "--feed", name)[0, ..., 0], stored / white * 65535, atol=0.51)


def test_deep_colours_keep_their_levels(echo, tmp_path):
    stored = np.arange(192).reshape(8, 8, 3) * 21
    (tmp_path / "a.ppm").write_bytes(b"P6\n# 12 bits\n8 8\n4095\n" + stored.astype(">u2").tobytes())
    fed = echo(tf.float32, [None, 8, 8, 3], "--feed", "a.ppm", "--image-range", "0,1")
    np.testing.assert_allclose(fed[0], stored / 4095, rtol=1e-6)


@pytest.mark.parametrize("order", "<>")
def test_a_tiff_of_16_bit_colours(echo, tmp_path, order):
    stored = (np.arange(192).reshape(8, 8, 3) * 301).astype(order + "u2")
    # Width, height, bits, RGB, where the pixels start, channels, and the pixels' size.
    tags = {256: 8, 257: 8, 258: 16, 262: 2, 273: 98, 277: 3, 279: stored.nbytes}
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    entries = b"".join(struct.pack(order + "HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    (tmp_path / "a.tif").write_bytes(header + entries + bytes(4) + stored.tobytes())
    assert (echo(tf.uint16, [None, 8, 8, 3], "--feed", "a.tif")[0] == stored).all()


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_image_is_turned_upright(echo, name, orientation):
    picture = Image.fromarray(RAMP[:5].astype("u1") * 4)
    picture.getexif()[0x112] = orientation
    picture.save(name, exif=picture.getexif(), **{"quality": 100} if name == "a.jpg" else {})
    fed = echo(tf.uint8, [None, None, None, 1], "--feed", name)
    np.testing.assert_allclose(fed[0, ..., 0].astype(int), ImageOps.exif_transpose(picture), atol=2)


@pytest.mark.parametrize("stored", [(RAMP * 5000 - 9).astype("i4"), (RAMP * 2.5 - 9).astype("f")])
def test_an_image_without_a_white_is_fed_only_as_stored(echo, stored):
    Image.fromarray(stored).save("a.tif")
    assert "--image-range stored" in echo(tf.float32, GREY, "--feed", "a.tif", "--image-range", "0,1")
    assert (echo(tf.float32, GREY, "--feed", "a.tif", "--image-range", "stored")[0, ..., 0] == stored).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_shows_on_its_transparent_ground(echo, ink, mode):
    drawing = np.full((8, 8, 4), ink, np.uint8)
    drawing[..., 3] = 255 * np.eye(8)
    Image.fromarray(drawing).convert(mode).save("a.png")
    assert (echo(tf.uint8, GREY, "--feed", "a.png")[0, ..., 0] == np.where(np.eye(8), ink, 255 - ink)).all()
    assert (echo(tf.uint8, [None, 8, 8, 4], "--feed", "a.png")[0] == drawing).all()


@pytest.mark.parametrize(
    "scale, ends",
    [
        (lambda x: x / 255, (0, 255)),
        (lambda x: x / 256, (0, 255)),
        (lambda x: x * (1 / 127.5) - 1, (0, 255)),
        (lambda x: (tf.image.resize_images(x, [4, 4]) - 128) / 128, (0, 255)),
        (lambda x: x - [123.68, 116.78, 103.94], (0, 255)),
        (lambda x: (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225], (0, 255)),
        (lambda x: tf.cast(x, tf.uint8), (0, 255)),
        (lambda x: x * 2 - 1, (0, 1)),
        (lambda x: tf.split(x * 255, 3, 3)[0] - 123.68, (0, 1)),
        (lambda x: tf.image.convert_image_dtype(x, tf.uint8), (0, 1)),
        (lambda x: (x + 1) * 127.5, (-1, 1)),
        (lambda x: x / 65535, (0, 65535)),
        (tf.identity, None),
        (lambda x: x * 3, None),
        (lambda x: tf.nn.relu(tf.layers.conv2d(x, 2, 1)) / 255, None),
        (lambda x: [x / 255, x * 255], None),
    ],
)
def test_the_range_comes_from_the_graph_or_is_asked_for(echo, scale, ends):
    Image.fromarray(np.eye(8, dtype=bool)).save("a.png")
    fed = echo(tf.float32, [None, 8, 8, 3], "--feed", "a.png", scale=scale)
    if ends:
        assert (fed.min(), fed.max()) == ends
    else:
        assert all(each in fed for each in ("a.png", "--image-range", "0,1", "-1,1", "0,255"))


def test_a_tensor_after_the_scaling_gets_scaled_pixels(stillflow):
    Image.fromarray(np.eye(8, dtype=bool)).save("a.png")
    tf.subtract(tf.cast(tf.placeholder(tf.uint8, GREY), tf.float32) / 127.5, 1, "scaled")
    tf.train.write_graph(tf.get_default_graph(), ".", "m.pb", False)
    assert not stillflow("predict", "m.pb", "--feed", "scaled=a.png", "--fetch", "scaled", "-o", "out.npz").failure
    np.testing.assert_allclose(np.load("out.npz")["scaled"][0, ..., 0], np.eye(8) * 2 - 1)


def test_an_integer_input_refuses_a_range_that_cannot_hold_the_levels(echo):
    Image.fromarray(RAMP.astype("u1")).save("a.png")
    assert "is no uint8 value" in echo(tf.uint8, GREY, "--feed", "a.png", "--image-range", "0,1")


def test_strings_are_saved_whole_and_can_be_fed_again(echo, tmp_path):
    strings = [b"a\0\0", b"", b"\0", b"longer"]
    for feed in (repr(strings), "x=again.npz"):
        padded = echo(tf.string, [None], "--feed", feed)
        lengths = np.load("out.npz")["x:lengths"]
        assert [each.tobytes()[:length] for each, length in zip(padded, lengths)] == strings
        (tmp_path / "out.npz").replace("again.npz")
    assert echo(tf.string, [], "--feed", repr(b"a\0")).item() == b"a\0"
