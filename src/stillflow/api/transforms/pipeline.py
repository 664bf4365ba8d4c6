"""Reads a list of transforms, and applies them in turn."""

from __future__ import annotations

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from stillflow.api.platform import logs
from stillflow.api.transforms import eight_bits, folding, tidying
from stillflow.api.transforms.draft import Draft
from stillflow.core import errors
from stillflow.core.attrs import to_text
from stillflow.core.kinds import Message
from stillflow.core.suggestions import did_you_mean
from stillflow.formats import protos

# Each public function of these modules is a transform, and its keyword parameters are its options.
_TRANSFORMS: dict[str, Callable[..., None]] = {
    name: function
    for module in (tidying, folding, eight_bits)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
_OPTION = re.compile(r"""[\s,]*(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s,()"']+))""")
_CALL = re.compile(rf"\s*(\w+)(?:\((?P<options>(?:{_OPTION.pattern})*+)[\s,]*\))?\s*")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_READERS: dict[str, Callable[[str], Any]] = {"int": int, "float": float, "bool": lambda text: _TRUTH[text.lower()]}


def _calls(text: str) -> Iterator[tuple[str, dict[str, list[str]]]]:
    start = 0
    while text[start:].strip():
        if not (call := _CALL.match(text, start)):
            raise errors.invalid(
                f"A transform reads name or name(option=value, ...), but here is {text[start:][:60]!r}."
            )
        options = defaultdict(list)
        for name, *forms in _OPTION.findall(call["options"] or ""):
            options[name].append("".join(forms))
        yield call[1], options
        start = call.end()


def _option(name: str, kind: str, texts: list[str]) -> Any:
    if kind.startswith("Sequence"):
        return texts
    kind = kind.removesuffix(" | None")
    try:
        (text,) = texts
        return _READERS.get(kind, str)(text)
    except (KeyError, ValueError):
        raise errors.invalid(f"The option {name} takes one {kind}, not {', '.join(texts)}.") from None


def _arguments(name: str, options: dict[str, list[str]]) -> dict[str, Any]:
    _, *parameters = inspect.signature(_TRANSFORMS[name]).parameters.values()
    if lacking := [each.name for each in parameters if each.default is each.empty and each.name not in options]:
        raise errors.invalid(f"{name} needs the option {lacking[0]}.")
    kinds = {each.name: each.annotation for each in parameters}
    for unknown in options.keys() - kinds:
        logs.get_logger().warning("%s has no option %s.%s", name, unknown, did_you_mean(unknown, kinds))
    return {key: _option(key, kinds[key], options[key]) for key in options.keys() & kinds}


def TransformGraph(
    input_graph_def: Message, inputs: Sequence[str], outputs: Sequence[str], transforms: Sequence[str]
) -> Message:
    """A new GraphDef, rewritten by transforms such as `"remove_nodes(op=Identity)"`. `docs/tools.md` lists them."""
    if any(isinstance(each, str | bytes) for each in (inputs, outputs, transforms)):
        raise TypeError("inputs, outputs and transforms are each a list of strings, not one string.")
    graph_def = protos.GraphDef.FromString(input_graph_def.SerializeToString())
    ends = [[name for each in names for name in to_text(each).split(",") if name] for names in (inputs, outputs)]
    for name, options in list(_calls(" ".join(map(to_text, transforms)))):
        if name not in _TRANSFORMS:
            raise errors.invalid(f"Stillflow has no transform named {name!r}.{did_you_mean(name, _TRANSFORMS)}")
        is_optional = _option("ignore_errors", "bool", options.pop("ignore_errors", ["false"]))
        try:
            draft = Draft(graph_def, *ends)
            _TRANSFORMS[name](draft, **_arguments(name, options))
            graph_def = draft.graph_def()
        except errors.OpError as error:
            if not is_optional:
                raise
            logs.get_logger().error("%s failed, and is left out: %s", name, error.message)
    return graph_def
