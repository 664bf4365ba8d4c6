"""Writes docs/coverage.md: how many of TensorFlow 1.15's public names work in Stillflow, by namespace."""

import collections
from pathlib import Path

from stillflow.compat import catalogue, namespaces, unsupported

TARGET = Path(__file__).parent.parent / "docs/coverage.md"
INTERNAL = {"python", "core", "examples", "tools", "pywrap_tensorflow", "tf_decorator"}
INTRODUCTION = """# Coverage of TensorFlow 1.15's API

`python tools/write_coverage.py` writes this page. To see what one project lacks, run `stillflow check PATH`.

A row counts the functions, classes and constants in a namespace and in those below it. An object with several names
counts in each namespace that has one. `tensorflow.python` and other internals are not counted, nor is what a
module of contrib merely imports. A stand-in, which imports and then fails when called, does not count as working.
"""


def namespace_of(name):
    parts = name.split(".")[:-1]
    return ".".join(["tf", *parts[: 2 if parts[:1] == ["contrib"] else 1]])


def is_public(name, spellings):
    """Many of contrib's modules expose the utilities that they import, which are no part of their API."""
    parts = name.split(".")
    homes = [each for each in spellings if each.startswith("python.")] if parts[0] == "contrib" else []
    is_utility = any(each.startswith(("python.util.", "python.platform.")) for each in homes)
    is_inner_import = bool(homes) and len(parts) > 3 and parts[1] != "keras"
    # This one has a star import of every arithmetic op.
    is_starred = parts[:2] == ["contrib", "quantization"] and "quantiz" not in parts[-1]
    return name[0] != "@" and not (is_utility or is_inner_import or is_starred) and not INTERNAL & set(parts)


def works(name):
    """A stand-in imports too, and fails only when it is called."""
    entry = namespaces.first_missing(name) is None and catalogue.entry(name)
    return bool(entry) and not unsupported.is_stand_in(catalogue.load(name, entry))


def page():
    objects, working, left_out = collections.defaultdict(set), collections.defaultdict(set), {}
    for name, spellings in catalogue.recorded().spellings.items():
        if is_public(name, spellings):
            objects[namespace_of(name)].add(spellings[0])
            if works(name):
                working[namespace_of(name)].add(spellings[0])
    rows, absent = [], []
    for namespace, names in sorted(objects.items(), key=lambda item: (".contrib" in item[0], item[0])):
        count = len(working[namespace])
        if area := unsupported.area_of(namespace[3:]):
            left_out.setdefault(area, []).append(f"`{namespace}`")
        if count:
            rows.append(f"| `{namespace}` | {count} | {len(names)} | {100 * count // len(names)}% |")
        elif not area:
            absent.append(f"`{namespace}`")
    return "\n".join(
        [
            INTRODUCTION,
            "| Namespace | Work | In 1.15 | Share |\n|---|--:|--:|--:|",
            *rows,
            "\n## Left out by design\n",
            "Apart from those counted above, these names import, and raise `NotImplementedError` when called.\n",
            "| Area | Namespaces |\n|---|---|",
            *(f"| {area} | {', '.join(listed)} |" for area, listed in left_out.items()),
            f"\n## Namespaces with no working name\n\n{', '.join(absent)}.\n",
        ]
    )


if __name__ == "__main__":
    TARGET.write_text(page())
