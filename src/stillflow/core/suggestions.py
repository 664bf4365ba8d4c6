"""Near names to offer when one is not found."""

from __future__ import annotations

from collections.abc import Iterable

from stillflow.core.origin import printable

_MOST_COMPARED = 20_000


def near_names(name: str, names: Iterable[str], most: int = 4) -> list[str]:
    """The same name in other scopes or letter cases first, then near spellings."""
    import difflib

    by_leaf: dict[str, list[str]] = {}
    for candidate in names:
        by_leaf.setdefault(candidate.rpartition("/")[2].lower(), []).append(candidate)
    leaf = name.rpartition("/")[2].lower()
    found: list[str] = []
    for near in difflib.get_close_matches(leaf, [leaf] * (leaf in by_leaf) + list(by_leaf)[:_MOST_COMPARED], most + 1):
        found += difflib.get_close_matches(name, by_leaf.pop(near, [])[:_MOST_COMPARED], most, cutoff=0)
    inside = (other for group in by_leaf.values() for other in group if other.startswith(name + "/"))
    return (found + list(inside)[-1:])[:most]


def did_you_mean(name: str, names: Iterable[str], suffix: str = "") -> str:
    """A sentence to append to a message, or nothing."""
    found = near_names(name, names)
    return " Did you mean " + " or ".join(f"'{printable(each)}{suffix}'" for each in found) + "?" if found else ""
