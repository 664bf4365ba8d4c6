"""`HParams`: named, typed hyperparameters that a string or JSON can override."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stillflow.core.kinds import Message

# `name=value`, `name[3]=value` or `name=[a,b]`, up to the next comma.
_ASSIGNMENT = re.compile(r"\s*([a-zA-Z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(?:\[([^\]]*)\]\s*|([^,\[]*))(?:,|\Z)")


def _parsed(name: str, kind: type, text: str) -> Any:
    try:
        if kind is bool:
            word = text.strip().lower()
            return word == "true" if word in ("true", "false") else bool(int(word))
        return kind(text)
    except ValueError:
        raise ValueError(f"Could not parse hparam '{name}' of type {kind.__name__} from {text!r}.") from None


def parse_values(values: str, type_map: Mapping[str, type], ignore_unknown: bool = False) -> dict[str, Any]:
    """`"a=1,b=[2,3],c[0]=4"` gives `{"a": 1, "b": [2, 3], "c": {0: 4}}`."""
    found: dict[Any, Any] = {}
    position, end = 0, len(values.rstrip())
    while position < end:
        if not (match := _ASSIGNMENT.match(values, position, end)):
            raise ValueError(f"Malformed hyperparameter value: {values[position:]!r} is not name=value.")
        position, (name, index, items, text) = match.end(), match.groups()
        if name not in type_map:
            if ignore_unknown:
                continue
            raise ValueError(f"Unknown hyperparameter '{name}'; there are {', '.join(sorted(type_map))}.")
        if index and items is not None:
            raise ValueError(f"{name}[{index}] is one item, so it cannot be given a list.")
        into, key = (found.setdefault(name, {}), int(index)) if index else (found, name)
        if not isinstance(into, dict) or key in into:
            raise ValueError(f"Multiple assignments to '{name}' in {values!r}.")
        kind = type_map[name]
        into[key] = (
            _parsed(name, kind, text)
            if items is None
            else [_parsed(name, kind, item) for item in items.replace(",", " ").split()]
        )
    return found


def _as_kind(name: str, kind: type, value: Any) -> Any:
    """`value` in the parameter's type, if nothing is lost by that."""
    if type(value) is kind or kind is type(None):
        return value
    families = (str | bytes, numbers.Integral, numbers.Number)
    lossy = any(issubclass(kind, family) and not isinstance(value, family) for family in families)
    if lossy or issubclass(kind, bool) != isinstance(value, bool):
        raise ValueError(f"Could not cast hparam '{name}' of type {kind.__name__} from the value {value!r}.")
    return kind(value)


class HParams:
    """Named settings as attributes. Each keeps the type of its first value, and text can override it."""

    def __init__(self, hparam_def: Message | None = None, model_structure: object = None, **kwargs: Any) -> None:
        if hparam_def:
            raise NotImplementedError("HParamDef messages are not supported; use to_json and parse_json.")
        self._hparam_types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        """Adds a setting: a scalar, or a list that is not empty. Raises ValueError if the name is taken."""
        if getattr(self, name, None) is not None:
            raise ValueError(f"Hyperparameter name is reserved or in use: {name}. To change a value, use set_hparam.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The hyperparameter {name} cannot be an empty list, since that has no type.")
        self._hparam_types[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def _checked(self, name: str, value: Any) -> Any:
        kind, is_list = self._hparam_types[name]
        if is_list != isinstance(value, list):
            raise ValueError(f"The hyperparameter {name} takes {'a list' if is_list else 'one value'}, not {value!r}.")
        return [_as_kind(name, kind, item) for item in value] if is_list else _as_kind(name, kind, value)

    def set_hparam(self, name: str, value: Any) -> None:
        """Changes a setting. Raises ValueError if the value does not suit its type."""
        setattr(self, name, self._checked(name, value))

    def del_hparam(self, name: str) -> None:
        """Removes a setting, if it exists."""
        if self._hparam_types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> HParams:
        """Changes the named settings, and gives this object."""
        vars(self).update({name: self._checked(name, value) for name, value in values_dict.items()})
        return self

    def set_from_map(self, values_map: Mapping[str, Any]) -> HParams:
        """The older name of `override_from_dict`."""
        return self.override_from_dict(values_map)

    def parse(self, values: str) -> HParams:
        """Changes settings from text such as "rate=0.1,layers=[64,32]", and gives this object."""
        kinds = {name: kind for name, (kind, _) in self._hparam_types.items()}
        return self.override_from_dict(parse_values(values, kinds))

    def parse_json(self, values_json: str) -> HParams:
        """Changes settings from a JSON object, and gives this object."""
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        """The settings as a JSON object."""
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> dict[str, Any]:
        """The settings as a new dict."""
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a setting, or `default` if there is no such setting."""
        if key not in self:
            return default
        if default is not None:
            self._checked(key, default)
        return getattr(self, key)

    def set_model_structure(self, model_structure: object) -> None:
        """Keeps any object beside the settings."""
        self._model_structure = model_structure

    def get_model_structure(self) -> Any:
        """What `set_model_structure` or the constructor was given."""
        return self._model_structure

    if TYPE_CHECKING:
        # The settings are attributes that no checker could know.
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.values().items())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({sorted(self.values().items())})"
