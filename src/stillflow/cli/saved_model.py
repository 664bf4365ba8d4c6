"""`stillflow saved_model`: TensorFlow's `saved_model_cli`, with the same options and listings."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stillflow.api.saving.saved_model_loader import get_meta_graph_def, get_saved_model_tag_sets, parse_saved_model
from stillflow.cli import model_commands, numpy_files
from stillflow.core.attrs import to_bytes
from stillflow.core.origin import printable
from stillflow.formats import protos, staging
from stillflow.models.loading import load

_FILE_OPS = {"ReadFile", "WriteFile", "PrintV2"}


def get_signature_def_map(saved_model_dir: str, tag_set: str) -> Mapping[str, Any]:
    """The signatures of the graph that has these tags, which commas separate."""
    return get_meta_graph_def(saved_model_dir, tag_set).signature_def


def _signature(folder: str, tag_set: str, key: str) -> Any:
    if key not in (signatures := get_signature_def_map(folder, tag_set)):
        raise ValueError(f"There is no signature {key!r}; the model has {sorted(signatures)}.")
    return signatures[key]


# Scripts parse these listings, so their layout is TensorFlow's.
def _signature_lines(signature: Any) -> Iterator[str]:
    for side, infos in (("input", signature.inputs), ("output", signature.outputs)):
        yield f"The given SavedModel SignatureDef contains the following {side}(s):"
        for key, info in sorted(infos.items()):
            extents = ", ".join(str(each.size) for each in info.tensor_shape.dim)
            yield f"  {side}s['{key}'] tensor_info:"
            yield f"      dtype: {protos.DataType.Name(info.dtype)}"
            yield f"      shape: {'unknown_rank' if info.tensor_shape.unknown_rank else f'({extents})'}"
            yield f"      name: {info.name}"
    yield f"Method name is: {signature.method_name}"


def _listing(args: argparse.Namespace) -> Iterator[str]:
    if args.all:
        for graph in sorted(parse_saved_model(args.dir).meta_graphs, key=lambda each: list(each.meta_info_def.tags)):
            tags = ", ".join(graph.meta_info_def.tags)
            # Scripts look for this line of saved_model_cli's.
            yield from ("", f"MetaGraphDef with tag-set: '{tags}' contains the following SignatureDefs:")
            for key, signature in sorted(graph.signature_def.items()):
                yield from ("", f"signature_def['{key}']:", *(f"  {line}" for line in _signature_lines(signature)))
    elif args.tag_set is None:
        yield "This SavedModel has these tag-sets:"
        yield from (", ".join(sorted(tags)) for tags in sorted(get_saved_model_tag_sets(args.dir)))
    elif args.signature_def is None:
        keys = sorted(get_signature_def_map(args.dir, args.tag_set))
        yield "The graph with these tags has these signatures:"
        yield from (f'SignatureDef key: "{key}"' for key in keys)
    else:
        yield from _signature_lines(_signature(args.dir, args.tag_set, args.signature_def))


def show(args: argparse.Namespace) -> None:
    """Lists the tag sets, the signatures of one, the ends of one signature, or all of that."""
    print("\n".join(map(printable, _listing(args))))


def scan(args: argparse.Namespace) -> None:
    """Says for each graph whether it has ops that read or write files."""
    graphs = [get_meta_graph_def(args.dir, args.tag_set)] if args.tag_set else parse_saved_model(args.dir).meta_graphs
    for graph in graphs:
        nodes = [*graph.graph_def.node, *(node for each in graph.graph_def.library.function for node in each.node_def)]
        found = _FILE_OPS & {node.op for node in nodes}
        verdict = f"contains the following blacklisted ops: {found}" if found else "does not contain blacklisted ops."
        print(f"MetaGraph with tag set {list(graph.meta_info_def.tags)} {verdict}")


def _assignments(text: str) -> Iterator[tuple[str, str]]:
    for part in filter(str.strip, text.split(";")):
        key, _, value = (each.strip() for each in part.partition("="))
        if not key or not value:
            raise ValueError(f"Each input reads KEY=VALUE, and semicolons separate them; got {part!r}.")
        yield key, value


def _array(source: str) -> np.ndarray:
    named = re.fullmatch(r"(.+)\[([^\[\]]+)\]", source)
    path, name = named.groups() if named else (source, None)
    try:
        arrays = numpy_files.arrays_in(path)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None
    if name and name in arrays:
        return arrays[name]
    if "" in arrays or (name is None and len(arrays) == 1):
        return next(iter(arrays.values()))
    raise ValueError(f"Choose one of the arrays {sorted(arrays)} with {path}[NAME].")


def _evaluated(expression: str) -> Any:
    """The option is defined as Python that its own user typed."""
    try:
        return eval(expression, {"np": np})
    except (SyntaxError, NameError) as error:
        raise ValueError(f"{expression!r} is not a Python expression of literals and np: {error}.") from None


def _examples(rows: Any) -> list[bytes]:
    def example(row: dict[str, list[Any]]) -> bytes:
        message = protos.Example()
        for name, values in row.items():
            feature = message.features.feature[name]
            if all(isinstance(each, str | bytes) for each in values):
                feature.bytes_list.value.extend(map(to_bytes, values))
            else:
                is_whole = all(isinstance(each, int) for each in values)
                (feature.int64_list if is_whole else feature.float_list).value.extend(values)
        return message.SerializeToString()

    are_rows = isinstance(rows, list) and all(isinstance(row, dict) for row in rows)
    if not are_rows or not all(isinstance(values, list) for row in rows for values in row.values()):
        raise ValueError("""Examples are a list of dictionaries of lists, such as [{"age": [22]}].""")
    return list(map(example, rows))


def run(args: argparse.Namespace) -> None:
    """Runs a signature, prints its outputs, and perhaps saves each as KEY.npy."""
    feeds: dict[str, Any] = {key: _array(text) for key, text in _assignments(args.inputs)}
    feeds |= {key: _evaluated(text) for key, text in _assignments(args.input_exprs)}
    feeds |= {key: _examples(_evaluated(text)) for key, text in _assignments(args.input_examples)}
    signature = _signature(args.dir, args.tag_set, args.signature_def)
    if unknown := feeds.keys() - signature.inputs.keys():
        raise ValueError(f"The signature has no input {unknown.pop()!r}; it has {sorted(signature.inputs)}.")
    keys = sorted(signature.outputs)
    # A key comes from the model's file, and must not lead out of the folder.
    paths = [os.path.join(args.outdir, re.sub(r"[/\\:\0]", "_", key) + ".npy") for key in keys] if args.outdir else []
    if taken := [path for path in paths if paths.count(path) > 1 or (os.path.exists(path) and not args.overwrite)]:
        raise FileExistsError(f"{printable(taken[0])} would be overwritten; --overwrite allows that for an old file.")
    with load(args.dir, signature=args.signature_def, tags=args.tag_set, allow_files=args.allow_files) as model:
        fed = {signature.inputs[key].name: value for key, value in feeds.items()}
        outputs = model.run([signature.outputs[key].name for key in keys], fed)
    for index, (key, output) in enumerate(zip(keys, outputs)):
        print(f"Result for output key {printable(key)}:\n{output}")
        if paths:
            os.makedirs(args.outdir, exist_ok=True)
            with staging.replacing(paths[index]) as staged, open(staged, "wb") as file:
                np.save(file, output.astype(bytes) if getattr(output, "dtype", None) == np.dtype(object) else output)
            print(printable(f"Output {key} is saved to {paths[index]}"))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the commands show, run and scan."""
    commands, made = parser.add_subparsers(required=True, metavar="COMMAND"), {}
    for function in (show, run, scan):
        command = made[function] = commands.add_parser(function.__name__, help=function.__doc__)
        command.set_defaults(func=function)
        command.add_argument("--dir", required=True, help="the SavedModel's folder")
        command.add_argument("--tag_set", required=function is run, help="the graph's tags, separated by commas")
        if function is not scan:
            command.add_argument("--signature_def", required=function is run, help="the signature's key")
    made[show].add_argument("--all", action="store_true", help="list everything")
    option = made[run].add_argument
    option("--inputs", default="", help="KEY=FILE.npy or KEY=FILE.npz[NAME], separated by semicolons")
    option("--input_exprs", default="", help="KEY=EXPRESSION in Python, which may use np")
    option("--input_examples", default="", help="""KEY=[{"feature": [values]}], fed as serialized Examples""")
    option("--outdir", help="a folder for the outputs")
    option("--overwrite", action="store_true", help="replace files in that folder")
    option("--allow-files", action="store_true", help="let the model write files, and read outside its folder")


def create_parser() -> argparse.ArgumentParser:
    """A parser whose result has the chosen command as `func`."""
    parser = argparse.ArgumentParser(prog="saved_model_cli", description="Shows and runs SavedModels.")
    add_arguments(parser)
    return parser


def main() -> None:
    """Runs the command that `sys.argv` names."""
    options = create_parser().parse_args()
    options.func(options)


@model_commands.command("saved_model")
def execute(options: argparse.Namespace) -> None:
    """Runs the command, and reports a failure in one line."""
    options.func(options)
