"""Writes docs/coverage.md: how many of TensorFlow 1.15's public names work in Stillflow, by namespace."""

import collections
from pathlib import Path

from stillflow.compat import catalogue, namespaces, unsupported

TARGET = Path(__file__).parent.parent / "docs/coverage.md"
INTERNAL = {"python", "core", "examples", "tools", "pywrap_tensorflow", "tf_decorator"}
INTRODUCTION = """# Coverage of TensorFlow 1.15's API

`python tools/write_coverage.py` writes this page. To see what one project lacks, run `stillflow check PATH`.

A row counts the functions, classes and constants in a namespace and in those below it. An object with several names
counts in each namespace that has one. `tensorflow.python` and other internals are not counted.
"""


def namespace_of(name):
    parts = name.split(".")[:-1]
    return ".".join(["tf", *parts[: 2 if parts[:1] == ["contrib"] else 1]])


def is_public(name, spellings):
    """Many of contrib's modules expose the utilities that they import, which are no part of their API."""
    leaked = name.startswith("contrib.") and any(
        each.startswith(("python.util.", "python.platform.")) for each in spellings
    )
    return name[0] != "@" and not leaked and not INTERNAL & set(name.split("."))


def page():
    objects, working, left_out = collections.defaultdict(set), collections.defaultdict(set), {}
    for name, spellings in catalogue.recorded().spellings.items():
        if is_public(name, spellings):
            objects[namespace_of(name)].add(spellings[0])
            if namespaces.first_missing(name) is None:
                working[namespace_of(name)].add(spellings[0])
    rows, absent = [], []
    for namespace, names in sorted(objects.items(), key=lambda item: (".contrib" in item[0], item[0])):
        count = len(working[namespace])
        if area := unsupported.area_of(namespace[3:]):
            left_out.setdefault(area, []).append(f"`{namespace}`")
        elif count:
            rows.append(f"| `{namespace}` | {count} | {len(names)} | {100 * count // len(names)}% |")
        else:
            absent.append(f"`{namespace}`")
    return "\n".join(
        [
            INTRODUCTION,
            "| Namespace | Work | In 1.15 | Share |\n|---|--:|--:|--:|",
            *rows,
            "\n## Left out by design\n\nThese import, and raise `NotImplementedError` when called.\n",
            "| Area | Namespaces |\n|---|---|",
            *(f"| {area} | {', '.join(listed)} |" for area, listed in left_out.items()),
            f"\n## Namespaces with no working name\n\n{', '.join(absent)}.\n",
        ]
    )


if __name__ == "__main__":
    TARGET.write_text(page())
