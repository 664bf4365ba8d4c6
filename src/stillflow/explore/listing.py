"""Answers that print as tables, in a terminal and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any, TypeVar

from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.shapes import format_shape

Item = TypeVar("Item")

_MOST_ROWS = 200
_WIDEST_PADDING = 72


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Rows of equal length as columns of plain text."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*cells)]
    return "\n".join((indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells)


def _row(item: Any) -> tuple[str, str, str, str]:
    op, tensors = (item, item.outputs[:3]) if isinstance(item, Operation) else (item.op, [item])
    kinds = (f"{each.dtype.base_dtype.name} {format_shape(each.shape.extents)}" for each in tensors)
    return item.name, op.type, ", ".join(kinds), f"{op.origin.file}:{op.origin.line}" if op.origin else ""


class Listing(list[Item]):
    """A list of operations, tensors or variables."""

    def _rows(self) -> list[tuple[str, str, str, str]]:
        rest = [(f"... and {len(self) - _MOST_ROWS:,} more", "", "", "")] * (len(self) > _MOST_ROWS)
        return [*map(_row, self[:_MOST_ROWS]), *rest]

    def __repr__(self) -> str:
        return aligned(self._rows()) or "[]"

    def _repr_html_(self) -> str:
        def line(tag: str, row: Sequence[str]) -> str:
            cells = (f'<{tag} style="text-align:left">{html.escape(printable(cell))}</{tag}>' for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        rows = [line("th", ("name", "op type", "value", "built at")), *(line("td", row) for row in self._rows())]
        # The class keeps MathJax from reading `$` in a name.
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'
