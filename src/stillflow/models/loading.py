"""`stillflow.load`: a model file as a callable."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from stillflow.api.saving import meta_graph_import, restore_checks, saved_model_loader, saver
from stillflow.api.session.session import Session
from stillflow.core import nest
from stillflow.core.graph import Graph
from stillflow.core.kinds import Nest
from stillflow.core.operation import Operation
from stillflow.core.origin import printable
from stillflow.core.scopes import GraphKeys
from stillflow.core.shapes import format_shape
from stillflow.core.tensor import Tensor
from stillflow.explore import roles, walking
from stillflow.explore.listing import aligned
from stillflow.explore.viewing import view
from stillflow.formats import checkpoints
from stillflow.models import opening
from stillflow.models.confinement import Confinement
from stillflow.models.opening import ModelFile, Signature

_TABLE_FILLERS = ("InitializeTable", "LookupTableImport")


def is_table(op: Operation) -> bool:
    return "HashTable" in op.type


def described(tensor: Tensor) -> str:
    return f"{tensor.name} ({tensor.dtype.base_dtype.name} {format_shape(tensor.extents)})"


class Model:
    """A model that is ready to run. `inputs` and `outputs` are lists of tensors of `graph`."""

    def __init__(self, file: ModelFile, signature: str | None, allow_files: bool, chosen: list[str]) -> None:
        self.file, self.graph = file, Graph()
        with meta_graph_import.naming_file(file.path):
            # Queue runners and savers are of no use here, and need not be sound.
            meta_graph_import.import_into_scope(
                file.meta_graph,
                graph=self.graph,
                restore_collections_predicate=lambda key: key in GraphKeys._VARIABLE_COLLECTIONS,
            )
        opening.forget_origins(self.graph)
        self.signatures = file.signatures(self.graph)
        self.signature = file.interface(self.graph, signature)
        self.session = Session(graph=self.graph)
        self.confinement = None if allow_files else Confinement(file.folder, chosen)
        self.session.resources.screen = self.confinement.screen if self.confinement else None
        self._assets = saved_model_loader.get_asset_tensors(os.path.dirname(file.path), file.meta_graph)
        self._ready: set[Operation] = set()
        self._prepared: set[Any] = set()

    @property
    def inputs(self) -> list[Tensor]:
        return list(self.signature.inputs.values())

    @property
    def outputs(self) -> list[Tensor]:
        return list(self.signature.outputs.values())

    def input_named(self, name: Any) -> Tensor:
        keys = {key: tensor for each in self.signatures.values() for key, tensor in each.inputs.items()}
        return opening.tensor_named(name, self.graph, keys | self.signature.inputs)

    def output_named(self, name: Any) -> Tensor:
        keys = {key: tensor for each in self.signatures.values() for key, tensor in each.outputs.items()}
        return opening.tensor_named(name, self.graph, keys | self.signature.outputs)

    def narrow(self, inputs: Any, outputs: Any) -> None:
        """Uses other ends than the model's own. None keeps the outputs, or takes the inputs that they need."""
        fetched = self.signature.outputs
        if outputs is not None:
            fetched = {getattr(name, "name", name): self.output_named(name) for name in nest.flatten(outputs)}
        fed = [] if inputs is None else [self.input_named(name) for name in nest.flatten(inputs)]
        keys = {tensor: key for key, tensor in self.signature.inputs.items()}
        if inputs is not None or outputs is not None:
            fed += roles.inputs_for(fetched.values(), fed)
            self.signature = Signature({keys.get(tensor, tensor.name): tensor for tensor in fed}, fetched)

    def check(self, fetches: Iterable[walking.Element], fed: Iterable[Tensor]) -> list[Operation]:
        """The ops that a run needs, once none of them is refused."""
        fed = {*fed, *map(self.graph.get_tensor_by_name, self._assets)}
        needed = walking.ops_to_run(fetches, fed)
        if self.confinement:
            self.confinement.check(needed, fed)
        return needed

    def _set_up(self, target: Any, feeds: Mapping[Tensor, Any]) -> list[Operation]:
        needed = self.check(walking.elements_of(target, self.graph), feeds)
        self.session.run(target, {**self._assets, **feeds})
        return needed

    def _saver_def(self, checkpoint: str) -> Any:
        if self.file.meta_graph.saver_def.restore_op_name:
            return self.file.meta_graph.saver_def
        with checkpoints.open_checkpoint(checkpoint) as stored, self.graph.as_default():
            ops = [op for op in self.graph.get_operations() if op.type in walking.VARIABLE_TYPES]
            named = {op.name: op.outputs[0] for op in ops if op.name in stored.tensors}
            variables = self.graph.get_collection(GraphKeys.GLOBAL_VARIABLES) or named
            if not variables:
                raise ValueError(f"No variable of {self.file.path} is in the checkpoint {checkpoint}.")
            return saver.Saver(variables).saver_def

    def restore(self) -> None:
        """Restores the weights, and runs a SavedModel's init op."""
        checkpoint, ran = self.file.checkpoint, []
        if checkpoint and any(op.type in walking.VARIABLE_TYPES or is_table(op) for op in self.graph.ops.values()):
            saver_def = self._saver_def(checkpoint)
            target = walking.op_of(self.graph.as_graph_element(saver_def.restore_op_name))
            filename = self.graph.get_tensor_by_name(saver_def.filename_tensor_name)
            feeds = {filename: checkpoint, **restore_checks.check_restore(target, filename, checkpoint)}
            ran += self._set_up(target, feeds)
        if weights := self.file.weights:
            variables = self.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
            stored = {each.initial_value: weights[each.op.name] for each in variables if each.op.name in weights}
            ran += self._set_up([each.initializer for each in variables], stored)
        if name := saved_model_loader.init_op_name(self.file.meta_graph):
            ran += self._set_up(name, {})
        self._ready.update(ran)

    def initialize_for(self, needed: Iterable[Operation]) -> None:
        """Fills the tables and local variables that a run uses, which no checkpoint holds."""
        local = {each.op: each.initializer for each in self.graph.get_collection(GraphKeys.LOCAL_VARIABLES)}
        for op in [op for op in needed if op not in self._ready]:
            if is_table(op):
                fillers = (user for user in op.outputs[0].uses if user.type.startswith(_TABLE_FILLERS))
                self._set_up([user for user in fillers if not user.inputs[1].op.type.startswith("Restore")], {})
            elif op in local:
                self._set_up(local[op], {})
            elif op.type in walking.VARIABLE_TYPES and not (self.file.checkpoint or self.file.weights):
                raise ValueError(
                    printable(f"{self.file.path} has no value for its variable '{op.name}', and no checkpoint lies ")
                    + "beside it. Name one with --checkpoint (checkpoint= in Python)."
                )
            self._ready.add(op)

    def run(self, fetches: Any, feeds: Mapping[Any, Any] | None = None) -> Any:
        """Like `Session.run`, for any tensors. A name may also be an op's, or a key of a signature."""
        tensors = [self.output_named(name) for name in nest.flatten(fetches)]
        given = {self.input_named(name): value for name, value in (feeds or {}).items()}
        key = tuple(tensors), tuple(given)
        if key not in self._prepared:
            needed = self.check(tensors, given)
            if missing := roles.inputs_for(tensors, given):
                raise ValueError(printable(f"A value must be fed for {', '.join(map(described, missing))}."))
            self.initialize_for(needed)
            self._prepared.add(key)
        return nest.pack_sequence_as(fetches, self.session.run(tensors, {**self._assets, **given}))

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        """Takes values in the order of `inputs`, by name, or in one dict. Several outputs come in a dict."""
        if len(values) == 1 and isinstance(feeds := values[0], Mapping):
            values, named = (), {**feeds, **named}
        if len(values) > len(self.inputs):
            raise TypeError(f"Got {len(values)} values, but the model's inputs are {list(self.signature.inputs)}.")
        if twice := set(self.inputs[: len(values)]).intersection(map(self.input_named, named)):
            raise TypeError(f"Got two values for {twice.pop().name}.")
        if not self.outputs:
            raise ValueError(f"{self.file.path} has no obvious outputs; name them with outputs=.")
        results = self.run(self.outputs, {**dict(zip(self.inputs, values)), **named})
        return results[0] if len(results) == 1 else dict(zip(self.signature.outputs, results))

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        rows = [
            (side, key if key != tensor.name else "", described(tensor))
            for side, tensors in zip(("input", "output"), self.signature)
            for key, tensor in tensors.items()
        ]
        return printable(f"<stillflow model {self.file.path}>") + "\n" + aligned(rows, "  ")

    def _repr_html_(self) -> str:
        return view(self)._repr_html_()


def load(
    model: str | os.PathLike[str],
    inputs: Nest = None,
    outputs: Nest = None,
    *,
    signature: str | None = None,
    tags: Iterable[str] | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    allow_files: bool = False,
    custom_objects: Mapping[str, Any] | None = None,
) -> Model:
    """Opens a model of any format, given its file, its folder or its checkpoint's prefix.

    Args:
        inputs, outputs: names to use in place of the signature's, or of the likely ones.
        signature, tags: choose within a SavedModel.
        checkpoint: the weights, if they do not lie beside the graph.
        allow_files: let the model's ops write files, and read outside its folder.
        custom_objects: for a Keras file, the classes of its custom layers, and its Lambda layers' functions by the
            layers' names.
    """
    given, chosen = None if checkpoint is None else os.fspath(checkpoint), []
    file = opening.open_model(model, tags, custom_objects, given)
    if file.lack:
        raise ValueError(file.lack)
    if file.meta_graph is None:
        raise ValueError(
            f"The checkpoint {file.path} holds weights but no graph. Open the graph's file, and name this "
            "checkpoint with --checkpoint (checkpoint= in Python)."
        )
    if given is not None and file.kind != opening.KERAS:
        if (prefix := opening.checkpoint_at(given)) is None:
            raise FileNotFoundError(f"There is no checkpoint at {given}.")
        file, chosen = file._replace(checkpoint=prefix), [prefix]
    loaded = Model(file, signature, allow_files, chosen)
    loaded.narrow(inputs, outputs)
    loaded.check(loaded.outputs, loaded.inputs)
    loaded.restore()
    return loaded
