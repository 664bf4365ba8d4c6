"""Adds one Python's bytecode of some functions to stored_lambdas.json, as Keras would store it.

Run `python < record_lambdas.py` in this folder, with any Python from 3.5 on.
"""

import base64
import json
import marshal
import sys

if __name__ != "__main__":
    import numpy as np

PATH = "stored_lambdas.json"


def several_statements(x, shift=1.5):
    from numpy import maximum

    low, high = x[0], x[1:][-1]
    first, second = x
    low, high = high, low
    low += 0
    return maximum(low * 2, -high) + first % 3 - shift * second**2


def closed_over(scale, axis):
    return lambda x: np.sum(x * scale, axis=axis, keepdims=True)


def imports_and_lists(x):
    import numpy

    return numpy.tile(x.reshape([1, 2, 3])[..., ::2], (1, 1, 2)).astype(dtype="float32") > 2


FUNCTIONS = {
    "scaled": lambda x: x / 127.5 - 1.0,
    "sliced": lambda x: x[:, -1:] // 2,
    "closure": closed_over(0.5, 1),
    "statements": several_statements,
    "imports": imports_and_lists,
    "branch": lambda x: x if len(x) else None,
    "comprehension": lambda x: [row * 2 for row in x],
}


def stored(function):
    data = marshal.dumps(function.__code__)
    closure = function.__closure__ and [cell.cell_contents for cell in function.__closure__]
    return [base64.b64encode(data).decode(), function.__defaults__, closure]


if __name__ == "__main__":
    with open(PATH) as file:
        by_version = json.load(file)
    by_version[".".join(map(str, sys.version_info[:2]))] = {name: stored(each) for name, each in FUNCTIONS.items()}
    with open(PATH, "w") as file:
        json.dump(by_version, file, indent=1, sort_keys=True, separators=(",", ": "))
