"""Whatever a table of names offers explains itself to `help` and to an editor."""

import functools
import inspect
import types

import stillflow.compat.v1 as tf

from stillflow.compat import catalogue


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] == "stillflow"


def function_of(member):
    """The function behind a method or a property, or None for a plain attribute."""
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, functools.cached_property | functools.partial | functools.partialmethod):
        member = member.func
    elif isinstance(member, staticmethod | classmethod | types.MethodType):
        member = member.__func__
    return member if inspect.isfunction(member) else None


def has_docstring(value):
    # NamedTuple and dataclass make one up from the fields.
    text = (value.__doc__ or "").strip()
    return bool(text) and not (inspect.isclass(value) and text.startswith(f"{value.__name__}("))


def undocumented(value):
    """(module, name) of each part that lacks a docstring. A method may share that of the one that it overrides."""
    if not inspect.isclass(value):
        function = function_of(value)
        if function and is_ours(function) and not has_docstring(value):
            yield function.__module__, function.__qualname__
        return
    if is_ours(value) and not has_docstring(value):
        yield value.__module__, value.__qualname__
    for name in dir(value):
        owners = [owner for owner in value.__mro__ if name in vars(owner)]
        if name[0] != "_" and owners and is_ours(owners[0]) and function_of(vars(owners[0])[name]):
            members = [vars(owner)[name] for owner in owners]
            # What `property(fget, doc=...)` is given is on the property, not on its function.
            texts = [each if isinstance(each, property) else function_of(each) for each in members if function_of(each)]
            if not any(map(has_docstring, texts)):
                yield owners[0].__module__, f"{owners[0].__qualname__}.{name}"


def public_values():
    return [functools.reduce(getattr, name.split("."), tf) for name in catalogue.offered()]


def test_every_public_name_has_a_docstring():
    missing = {f"{module}.{name}" for value in public_values() for module, name in undocumented(value)}
    assert not missing, "\n".join(sorted(missing))


def test_an_op_wrapper_describes_its_op():
    assert tf.raw_ops.TopKV2.__doc__ == (
        "Builds one TopKV2 op.\n\nInputs: input (T), k (int32).\nOutputs: values (T), indices (int32)."
    )
    assert "values (list of T), axis (Tidx)" in tf.raw_ops.ConcatV2.__doc__


def test_a_missing_docstring_is_noticed():
    class Base:
        def shared(self):
            """Overriding methods take this."""

    class Derived(Base):
        __module__ = "stillflow.example"
        size = 3

        def shared(self): ...

        def _private(self): ...

        @property
        def bare(self): ...

    assert [name.rpartition(">.")[2] for _, name in undocumented(Derived)] == ["Derived", "Derived.bare"]
