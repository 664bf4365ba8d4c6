"""Uses what libraries have removed since 2019. `old_program.txt` is its output with the libraries of that time:

python3.7 old_program.py > old_program.txt    # NumPy 1.18.5, SciPy 1.2.3, Pillow 6.2.2, h5py 2.10, protobuf 3.20
"""

# ruff: noqa
import base64
import collections
import fractions
import inspect
import json
import logging
import math
import os
import random
import sys
import tempfile
import time
import warnings
import xml.etree.ElementTree as ET

import h5py
import numpy as np
import scipy.misc
from numpy import asarray as as_array
from PIL import Image
from scipy.ndimage.filters import gaussian_filter
from scipy.sparse.linalg.eigen.arpack import eigsh

warnings.simplefilter("ignore")
folder = tempfile.TemporaryDirectory()


def show(label, *values):
    print(label, *[(each.dtype.name, each.tolist()) if isinstance(each, np.ndarray) else each for each in values])


def fails(function):
    try:
        function()
    except Exception:
        return True
    return False


one = np.float32([[2.5]])
show("numbers", float(one), int(one), complex(one), np.float(one), math.floor(math.exp(one)), [np.float32(0.5)])
show("formats", "%.2f %s %d" % (one, one, one), "%e" % one, "%d%%" % one, fails(lambda: float(np.zeros(2))))
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.warning("logged %.1f of %s", one, one)


def stores():
    order, history = [], np.zeros((2, 2), np.float32)

    def noted(value):
        order.append(value if isinstance(value, int) else "value")
        return value

    history[noted(0), noted(1)] = noted(one[0])
    history[noted(1)][0] += noted(one[0])
    table = {}
    table[0] = one
    show("stores", history, order, table[0], sorted(locals()))
    history[0, 0] = np.zeros(2)


show("still refused", fails(stores), fails(lambda: np.array([[1], [2, 3]], float)))
ragged = [[1, 2], [3]]
show("ragged", np.array(ragged), as_array(ragged), np.shape(ragged), np.concatenate([ragged, ragged]))
show("mixed", np.array([one[0], 1.0], dtype=np.float32), len(np.random.permutation(ragged)))
show("copies", np.array([1.0], copy=False), np.array(one, copy=False) is one, np.array([-1, 256], np.uint8))
show("bytes", np.fromstring(b"\1\0\2\0", np.int16), np.fromstring("1 2", sep=" "), np.int8([65]).tostring())
show("arguments", np.reshape([1.0, 2], newshape=(2, 1)), np.sum(x for x in (1, 2)))
show("more", np.vstack(np.ones(1) for _ in "ab"), np.percentile([1.0, 2], 50, interpolation="lower"), one.ptp())
show("kinds", type(np.meshgrid([1], [2])), np.issubdtype(np.float32, float), np.asfarray([1]), np.cast["int8"](3.5))
show("aliases", np.product([2, 3]), np.NINF, np.in1d([[1, 2]], [2]), np.asscalar(one), np.unicode_ is np.str_)
empty, slices = np.zeros(0), [slice(None), slice(1, 2)]
show("conditions", "full" if empty else "empty", np.ones(2) != [], np.eye(2)[slices])

ramp = np.arange(48.0).reshape(4, 4, 3) ** 1.5
path = os.path.join(folder.name, "ramp.png")
scipy.misc.imsave(path, ramp)
show("read", scipy.misc.imread(path)[1], scipy.misc.imread(path, flatten=True).shape, scipy.ndimage.imread(path).shape)
show("resize", scipy.misc.imresize(ramp, (2, 1)), scipy.misc.imresize(ramp[..., 0], 0.5, "nearest"))
show("resize", scipy.misc.imresize(ramp, 50, "bicubic"), scipy.misc.imresize(ramp[..., 0], (1, 2), mode="F").round())
show("scale", scipy.misc.bytescale(ramp[0, 0], 0, 2), np.array(scipy.misc.toimage(ramp.T[:, :1], cmin=0, cmax=99)))
show("turn", scipy.misc.imrotate(ramp[..., 0], 90)[0], scipy.misc.comb(4, 2), Image.ANTIALIAS == Image.LANCZOS)
show("moved", gaussian_filter.__name__, eigsh.__name__, scipy.sparse.eye(1).A, scipy.zeros(1))

with h5py.File(os.path.join(folder.name, "old.h5")) as file:
    file.attrs.update(data=b"ab", text="cd", names=[b"e", b"fg"])
    file["text"], file["numbers"] = "hi", [1.0]
    attrs = file.attrs
    show(
        "h5py",
        repr(attrs["data"]),
        repr(attrs.get("text")),
        attrs["names"],
        repr(file["text"][()]),
        file["numbers"].value,
    )

show("python", isinstance([], collections.Iterable), fractions.gcd(4, 6), base64.encodestring(b"a"), time.clock() >= 0)
spec = inspect.getargspec(lambda a, b=2, *c, **d: None)
show("inspect", tuple(spec), inspect.formatargspec(*spec), len(ET.fromstring("<a><b/></a>").getchildren()))
show("lenient", random.sample({1}, 1), random.randint(2.0, 2), json.loads("1", encoding="utf-8"))
with open(__file__, "rU") as file:
    show("open", file.read(3))


def promoted(dtype):
    scalars = [2, 200, -1, 300, 2**40, 0.5, 1e6, 1j, np.sqrt(2), np.int64(3), np.float32(2), np.array(2.0)]
    for value in np.ones(1, dtype), np.ones(1, dtype)[0]:
        show("types", dtype, *[(value * each).dtype.str[1:] + (each / value).dtype.str[1:] for each in scalars])


for dtype in "uint8", "int8", "int32", "float16", "float32":
    promoted(dtype)
total, pixels, weights = 0, np.full(1, 200, np.uint8), np.ones(1, np.float32)
total += weights[0] * 3
alias = weights
weights *= np.sqrt(4)
show("sums", json.dumps(total), pixels * 256, pixels[0] * 2, pixels[0] << 8, alias, np.asscalar(weights[0]))
show("kept", [0] * np.int32(2), np.matrix([[1, 2]]) * np.int64(2), 2**70 * np.float32(0), np.recfromtxt(["1 a"]))

from numpy import *

show("star", max(1, 2), round(2.5), product([2, 3]), array([[1], []]).dtype)
