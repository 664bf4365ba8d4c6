"""From a graph of the IR to lists of kernel calls."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from stillflow.engines.native.calls import CallLists
from stillflow.engines.native.lower.lowering import Lowered
from stillflow.engines.native.lower.stages import SOURCES, Stage, ancestors
from stillflow.engines.native.passes.chaining import chained
from stillflow.engines.native.passes.fusion import checks_first, fuse
from stillflow.engines.native.passes.memory import ABSOLUTE, FIRST_ARRAY, TABLE, Layout, Place
from stillflow.engines.native.passes.preparation import changing_stages
from stillflow.engines.native.passes.regrouping import regroup_products
from stillflow.engines.native.passes.rematerializing import rematerialize
from stillflow.engines.native.passes.tiling import Tiler
from stillflow.engines.native.prepared import Preparations, Prepared
from stillflow.engines.native.table import Table
from stillflow.ir.dims import Size, maximum
from stillflow.ir.nodes import Graph
from stillflow.jit.target import Target

# A kernel may read this many bytes past the end of a buffer in the arena.
_OVERRUN = 4096


class Pipeline:
    """A run's arrays are the arena, the table, and one for each of `inputs`, `variables`, `kept`, `points`, `results`.

    `steady_inputs` are the places of those that stay the same for many runs, as variables do. If it `repeats`, the
    main calls run again while the first output is true; with `following`, the symbols take those values in between.
    """

    def __init__(
        self,
        graph: Graph,
        target: Target,
        threads: int,
        preparations: Preparations,
        steady_inputs: Collection[int] = (),
        repeats: bool = False,
        following: Sequence[Size] = (),
    ) -> None:
        lowered = self.lowered = Lowered(graph, target, threads)
        xp, roots = lowered.xp, lowered.roots
        regroup_products(xp, roots)
        rematerialize(xp, roots)
        stages = ancestors(roots)
        given = (
            each for each in stages if each.op == "point" or (each.op == "input" and each.detail not in steady_inputs)
        )
        changing = changing_stages(stages, [*given, *lowered.results, *lowered.updates, *lowered.updates.values()])
        chains = Tiler(xp, stages, changing).run(list(chained(xp, stages, changing, repeats)))
        stages = ancestors(roots)
        changing = changing_stages(stages, [*changing, *(each for chain in chains for each in chain.stages)]) & set(
            stages
        )
        read = {each.stage for stage in changing for each in stage.args}
        steady = [each for each in stages if each not in changing]
        prepared = ancestors(each for each in steady if each.op not in SOURCES)
        self.prepared = preparations.of(steady)
        self.watched = [each for each in prepared if each.op in ("input", "variable")]
        self.kept = [each for each in steady if each in read and each.op not in SOURCES]
        # Two stages must not write one buffer.
        owners = {self.prepared[each]: each for each in self.kept}
        self.prepared.update({each: Prepared(each) for each in self.kept if owners[self.prepared[each]] is not each})
        self.inputs, self.variables, self.points = (
            [each for each in stages if each.op == op] for op in ("input", "variable", "point")
        )
        self.results = list(lowered.results)
        self.table = Table(target)
        places = self._places(stages)
        groups, first_update = checks_first(fuse([each for each in stages if each in changing], chains))
        layouts = Layout(fuse(prepared), dict(places), {}, 0), Layout(groups, places, lowered.updates, first_update)
        flag = places[lowered.outputs[0]].base if repeats else 0
        self.preparation = CallLists(layouts[0], self.table, target, threads)
        self.main = CallLists(layouts[1], self.table, target, threads, flag, bool(following))
        self.advances = bool(following)
        arena_size = maximum(*(each.arena.size for each in layouts)) + _OVERRUN
        if following:
            self.table.let_advance(following, list(graph.sizes.guards), arena_size)
        extents = (extent for shape in lowered.results.values() for extent in shape)
        self.table.finish([arena_size, *extents], len(graph.sizes.symbols), threads)

    def _places(self, stages: list[Stage]) -> dict[Stage, Place]:
        own = [*self.inputs, *self.variables, *self.kept, *self.points, *self.results]
        places = {stage: Place(base) for base, stage in enumerate(own, FIRST_ARRAY)}
        for stage in stages:
            if stage.op == "put":
                places[stage] = places[stage.args[1].stage]
            elif stage.op == "assemble" and stage.detail:
                places[stage] = places[stage.detail]
            elif stage.op == "iota":
                places[stage] = Place(ABSOLUTE)
            elif stage.op == "sizes":
                places[stage] = Place(TABLE, 8 * self.table.add(stage.detail))
            elif stage.op == "constant":
                places[stage] = Place(ABSOLUTE, self.prepared[stage].value.ctypes.data)
        return places
