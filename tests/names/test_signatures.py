"""Every public function, constructor and method takes what TensorFlow 1.15.5's takes."""

import functools
import json
import re

import signatures
import stillflow.compat.v1 as tf

from stillflow.compat import namespaces

# Programs do not call these themselves, or pass their one argument by position.
EXEMPT = re.compile(
    r"(data\.Dataset|RaggedTensor)\.__init__|(OpError|errors\.UnknownError)\.__init__|VariableScope\.(get_variable|set_\w+)"
    r"|linalg\.LinearOperatorCirculant\w*\.__init__"  # The default name is the same, but comes from the class.
    r"|[\w.]*TensorSpec\.is_compatible_with|linalg\.\w+(Identity|Zeros)\.add_to_tensor"
)


def accepts(ours, theirs):
    """Whether every call that fits `theirs` means the same to `ours`."""
    named = [word for word in theirs if word[0] != "*"]
    if not named and theirs:
        return True  # TensorFlow hides the real parameters behind *args and **kwargs.
    own = [word for word in ours if word[0] != "*"]
    same = all(a == b or (b.endswith("=...") and a.startswith(b[:-3])) for a, b in zip(own, named))
    return same and len(own) >= len(named) and all("=" in word for word in own[len(named) :])


def test_signatures_match():
    compared, differences = 0, []
    for name, recorded in json.loads(signatures.ANSWERS.read_text()).items():
        if namespaces.first_missing(name) is None:
            value = functools.reduce(getattr, name.split("."), tf)
            found = signatures.signatures_of("", value) or {"": signatures.describe(value)}
            for key in recorded.keys() & found.keys():
                compared += 1
                if not (
                    found[key] is None
                    or EXEMPT.fullmatch(name + key)
                    or accepts(" ".join(found[key]).split(), recorded[key].split())
                ):
                    differences.append(f"{name}{key}\n  1.15: {recorded[key]}\n  here: {' '.join(found[key])}")
    assert not differences, "\n".join(differences)
    assert compared > 1000


def test_a_difference_is_noticed():
    assert accepts(["x", "name=None", "more=1"], ["x", "name=None"])
    for ours in (["y", "name=None"], ["x"], ["x", "name='a'"], ["name=None", "x"], ["x", "name=None", "more"]):
        assert not accepts(ours, ["x", "name=None"])
