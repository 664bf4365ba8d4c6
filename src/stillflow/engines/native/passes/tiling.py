"""Decides how products and reductions are computed: packing, blocking, and the threads' parts.

This waits until the whole program is known, since it matters how often a weight is used and whether it changes.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from stillflow.engines.native.codegen.zero_skipping import LONGEST_SUM
from stillflow.engines.native.lower.contractions import contract, operands_of, product_of
from stillflow.engines.native.lower.stages import REDUCERS, Access, Axis, Contraction, Product, Stage
from stillflow.engines.native.lower.views import View
from stillflow.engines.native.passes.chaining import Chain, is_wide
from stillflow.engines.native.passes.register_tiles import choose_tile
from stillflow.ir.dims import Size, ceil_divide, hint, is_static
from stillflow.jit.target import CACHE_BYTES

# How much of a sum is done at a time when the left operand is read across its rows.
_STRIDED_BLOCK = 128
_MOST_STREAMING_ROWS = 128
_SHORTEST_STREAMED, _LONGEST_STREAMED = 48, 256
_ELEMENTS_PER_PART = 8192
# With fewer steps or columns than this, listing the steps that are not zero takes longer than it saves.
_FEWEST_SKIPPING = 32


class _Tiled(NamedTuple):
    """A product with its right operand as it will be read. The last `row_axes` outer axes share a tile."""

    b: Access
    guard: tuple[Access, ...]  # where zeros in a are skipped: whether b has an infinity or a NaN, which forbids that
    product: Product
    row_axes: int
    tile_rows: int
    panel: int
    panel_stride: Size


def _with_short_last(summed: tuple[Axis, ...], longest: int) -> tuple[Axis, ...]:
    """A sum over several axes is cut only between runs of the last, so a long one is split."""
    extent, a, b = summed[-1]
    if not is_static(extent):
        return summed
    length = max(each for each in range(1, longest + 1) if extent % each == 0)
    if len(summed) == 1 or extent <= longest or length < longest // 8:
        return summed
    return (*summed[:-1], Axis(extent // length, a * length, b * length), Axis(length, a, b))


def _packed(xp: Any, b: View, panel: int) -> View:
    """A copy of `b` in which each panel of columns is contiguous: [panel, ..., column in the panel]."""
    lead, (whole, rest) = b.shape[:-1], divmod(b.shape[-1], panel)
    panels = b.view((whole, *lead, panel), (panel * b.strides[-1], *b.strides))
    pieces = [(panels, slice(whole)), (b[..., whole * panel :], (whole, ..., slice(rest)))]
    return xp.assemble((ceil_divide(b.shape[-1], panel), *lead, panel), pieces)


def _streaming(detail: Contraction, itemsize: int, threads: int) -> Contraction:
    """Each thread reads a run of the weight's rows, in blocks so short that unpacked rows do not evict each other."""
    ((depth, _, row),) = detail.summed
    parts = max(min(threads, depth // max(2 * hint(detail.rows[0].extent), _LONGEST_STREAMED // 2)), 1)
    longest = min(max(CACHE_BYTES // 2 // (row * itemsize), _SHORTEST_STREAMED), _LONGEST_STREAMED)
    blocks = parts * -(-depth // (parts * longest))
    block = -(-depth // (4 * blocks)) * 4
    return detail._replace(block=block, parts=parts, by_columns=detail.by_columns and parts < threads)


def _is_rectified(stage: Stage, depth: int = 4) -> bool:
    """Probably: it follows closely from a maximum with zero."""
    if stage.op == "maximum" and any(each.stage.op == "literal" and each.stage.detail == 0 for each in stage.args):
        return True
    keeps_zeros = stage.op in ("maximum", "minimum", "copy", "store", "assemble")
    return keeps_zeros and depth > 0 and _is_rectified(stage.args[-1 if stage.op == "assemble" else 0].stage, depth - 1)


def _may_skip_zeros(stage: Stage) -> bool:
    (steps, *others), columns = stage.detail.summed, stage.detail.columns
    fits = (
        is_static(steps.extent, columns)
        and _FEWEST_SKIPPING <= steps.extent <= LONGEST_SUM
        and columns >= _FEWEST_SKIPPING
    )
    return fits and not others and steps.a == 1 and _is_rectified(stage.args[0].stage)


def _right_operand(stage: Stage) -> Any:
    return stage.args[1], stage.detail.column_stride, tuple(axis.b for axis in stage.detail.summed)


class Tiler:
    """Rewrites stages in place, and numbers them, with those that it adds, in the order of running."""

    def __init__(self, xp: Any, stages: Sequence[Stage], changing: Collection[Stage]) -> None:
        self._xp, self._stages, self._changing = xp, set(stages), changing
        self._uses = Counter(_right_operand(stage) for stage in stages if stage.op == "product")
        xp.forget_stages()

    def run(self, work: Iterable[Stage | Chain]) -> list[Chain]:
        chains = []
        for each in work:
            if isinstance(each, Chain):
                chains.append(self._chain(each))
                continue
            self._xp.current_op = each.origin
            if each.op == "product":
                self._product(each)
            elif each.op == "reduce":
                self._reduction(each)
            self._number(each)
        return chains

    def _number(self, stage: Stage) -> Stage:
        self._xp.made += 1
        stage.index = self._xp.made
        return stage

    def _become(self, stage: Stage, value: View) -> None:
        stage.op, stage.args, stage.detail, stage.count = "copy", (value.access,), None, stage.size

    def _combine(self, stage: Stage, parts: Stage) -> None:
        """Makes `stage` the total of its partial results."""
        name = REDUCERS[stage.detail.combine] if stage.op == "reduce" else "sum"
        self._xp.current_op = stage.origin
        self._become(stage, self._xp.reduce(name, View(self._xp, parts, (parts.size // stage.size, stage.size)), (0,)))

    def _reduction(self, stage: Stage) -> None:
        threads, count = self._xp.threads, hint(stage.count)
        if math.prod(hint(extent) for extent, stride in stage.detail.walk[:-1] if stride) >= 2 * threads:
            return
        # Parts also keep each running sum short, which bounds its rounding error.
        parts = min(count // _ELEMENTS_PER_PART, count // max(hint(stage.size), 1) // 8, max(4 * threads, count >> 18))
        parts -= parts % threads if parts > threads else 0
        if parts > 1:
            detail = stage.detail._replace(parts=parts)
            self._combine(stage, self._xp.new_stage("reduce", stage.args, stage.dtype, stage.size * parts, detail))

    def _tile(self, stage: Stage, outer: Sequence[Axis], may_pack: bool = True) -> _Tiled:
        """`outer` are the axes as one call sees them."""
        xp, product = self._xp, stage.detail
        (a, b), kept = operands_of(xp, stage), len(product.outer)
        is_steady = b.stage in self._stages and b.stage not in self._changing
        skips = is_steady and may_pack and _may_skip_zeros(stage)
        row_axes, tile_rows, panel = choose_tile(xp, stage.dtype.itemsize, outer, product.columns, skips)
        skips = skips and product.depth * panel * stage.dtype.itemsize <= 1.5 * CACHE_BYTES
        guard = (xp.dense(xp.max(~xp.isfinite(b), tuple(range(b.ndim)))).access,) if skips else ()
        sharing = hint(math.prod(a.shape[:kept])) / max(hint(math.prod(b.shape[:kept])), 1)
        reads = self._uses[_right_operand(stage)] * sharing / tile_rows
        pays = hint(product.columns) > panel and (is_steady or reads >= (3 if b.stage.op == "variable" else 8))
        # The kernel reads a symbolic number of columns in whole panels, which is safe only in the arena.
        must_copy = product.column_stride != 1 or not is_static(product.columns)
        panel_stride = panel
        if may_pack and (pays or must_copy):
            packed = _packed(xp, b, panel)
            b, panel_stride = packed[0], packed.strides[0]
        elif must_copy:
            b = xp.copied(b)
        summed = product_of(a, b, kept).summed
        strides = b.stretched((*a.shape, b.shape[-1])).strides
        axes = tuple(axis._replace(b=axis.b and stride) for axis, stride in zip(product.outer, strides))
        product = Product(axes, summed, product.columns, 1)
        return _Tiled(Access(b.stage, (), b.offset), guard, product, row_axes, tile_rows, panel, panel_stride)

    def _contraction(self, tiled: _Tiled, itemsize: int, threads: int, depth: int) -> Contraction:
        """`depth` is the usual length of the sum as one call sees it."""
        outer, summed, columns, _ = tiled.product
        rows, width = (hint(each) for each in (math.prod(axis.extent for axis in outer), columns))
        is_strided = abs(hint(summed[-1].a)) > 1 and outer[-1].a == 1
        longest = _STRIDED_BLOCK if is_strided else CACHE_BYTES // (tiled.panel * itemsize)
        block = 0 if depth <= longest * 1.5 else min(longest, 1024) // 4 * 4
        summed, parts = _with_short_last(summed, block) if block else summed, 1
        if block and depth >= 4 * max(rows, width) and rows * width * itemsize <= CACHE_BYTES // 2:
            parts = min(threads, depth // block, depth // hint(summed[-1].extent) if len(summed) > 1 else depth)
        is_split = is_wide(rows, depth, width, itemsize, threads)
        return Contraction(
            outer[: -tiled.row_axes],
            outer[-tiled.row_axes :],
            columns,
            summed,
            tiled.tile_rows,
            tiled.panel,
            tiled.panel_stride,
            block,
            parts,
            is_split and width > (2 * threads - 1) * tiled.panel and not any(axis.b for axis in outer),
        )

    def _is_better_transposed(self, stage: Stage) -> bool:
        """Packing a large, changing, transposed weight costs more than transposing a few rows there and back."""
        product, uses = stage.detail, self._uses[_right_operand(stage)]
        if product.column_stride == 1 or len(product.outer) + len(product.summed) > 2:
            return False
        moved = uses * product.outer[0].extent * (product.depth + product.columns)
        return stage.args[1].stage in self._changing and 2 * hint(moved) < hint(product.depth * product.columns)

    def _product(self, stage: Stage) -> None:
        xp = self._xp
        if self._is_better_transposed(stage):
            a, b = operands_of(xp, stage)
            swapped = contract(xp, b[0].permuted((1, 0)), a.permuted((1, 0))[None], 1)
            if swapped.stage.op == "product":
                self._finish_product(swapped.stage)
                self._number(swapped.stage)
            self._become(stage, swapped.permuted((1, 0)))
        else:
            self._finish_product(stage)

    def _streams(self, stage: Stage) -> bool:
        """A large weight that changes, and meets few rows, is better read where it lies than packed at every step."""
        (outer, summed, _, step), weight = stage.detail, stage.args[1].stage
        if not is_static(weight.size, *summed[0], stage.detail.columns):
            return False
        is_matrix = len(outer) == len(summed) == step == 1 and summed[0].a == 1 and summed[0].b > 0
        is_once = weight.op == "variable" and weight in self._changing and self._uses[_right_operand(stage)] == 1
        is_large = weight.bytes > CACHE_BYTES and summed[0].extent >= _LONGEST_STREAMED
        return is_matrix and is_once and is_large and hint(outer[0].extent) <= _MOST_STREAMING_ROWS

    def _finish_product(self, stage: Stage) -> None:
        streams, threads = self._streams(stage), self._xp.threads
        tiled = self._tile(stage, stage.detail.outer, may_pack=not streams)
        detail = self._contraction(tiled, stage.dtype.itemsize, threads, hint(tiled.product.depth))
        detail = _streaming(detail, stage.dtype.itemsize, threads) if streams else detail
        args = (stage.args[0], tiled.b, *tiled.guard)
        if detail.parts == 1:
            stage.op, stage.args, stage.detail = "contract", args, detail
        else:
            self._combine(stage, self._xp.new_stage("contract", args, stage.dtype, detail.parts * stage.size, detail))

    def _chain(self, chain: Chain) -> Chain:
        xp, least = self._xp, chain.rows // chain.slices
        tiled: dict[Stage, _Tiled] = {}
        for stage in chain.stages:
            # A right operand that all slices share is packed ahead of the chain.
            if stage.op == "product" and stage not in chain.partials and not stage.detail.outer[0].b:
                xp.current_op = stage.origin
                tiled[stage] = self._tile(stage, _shortened(stage.detail.outer, least, chain.rows))
        members: list[Stage] = []
        parts: dict[Stage, Stage] = {}
        for stage in chain.stages:
            xp.current_op, is_partial, made = stage.origin, stage in chain.partials, xp.made
            op, args, detail = stage.op, stage.args, stage.detail
            if op == "product":
                outer = detail.outer if is_partial else _shortened(detail.outer, least, chain.rows)
                each = tiled.get(stage) or self._tile(stage, outer, may_pack=False)
                members += [each.b.stage] * (each.b.stage.index > made)
                depth = hint(detail.depth) // (hint(chain.slices) if is_partial else 1)
                op, args = "contract", (args[0], each.b, *each.guard)
                detail = self._contraction(each, stage.dtype.itemsize, 1, depth)
            if is_partial:
                args = tuple(each._replace(stage=parts.get(each.stage, each.stage)) for each in args)
                parts[stage] = xp.new_stage(op, args, stage.dtype, stage.size * chain.slices, detail)
                members.append(parts[stage])
            else:
                stage.op, stage.args, stage.detail = op, args, detail
                members.append(self._number(stage))
        # Nothing outside the chain may take a member for an equal stage of its own.
        xp.forget_stages()
        for stage, partial in parts.items():
            self._combine(stage, partial)
            self._number(stage)
        return chain._replace(stages=members, partials=set(parts.values()))


def _shortened(axes: Sequence[Axis], taken: Size, rows: Size) -> tuple[Axis, ...]:
    return (axes[0]._replace(extent=axes[0].extent // rows * taken), *axes[1:])
