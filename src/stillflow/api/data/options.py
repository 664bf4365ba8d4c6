"""`tf.data.Options`. Elements always come in a fixed order, so all but the fusion of shuffle and repeat are hints."""

from __future__ import annotations

from typing import Any, ClassVar, Self


class _Options:
    _KINDS: ClassVar[dict[str, type]]

    def __init__(self) -> None:
        vars(self).update({name: kind() if issubclass(kind, _Options) else None for name, kind in self._KINDS.items()})

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._KINDS:
            raise AttributeError(f"{type(self).__name__} has no option {name}; it has {', '.join(self._KINDS)}.")
        if not isinstance(value, self._KINDS[name]):
            raise TypeError(f"The option {name} must be a {self._KINDS[name].__name__}, not {value!r}.")
        vars(self)[name] = value

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no option {name}.")

    def merge(self, options: Self) -> Self:
        """New options with all that is set in either. One that is set differently in the two raises ValueError."""
        merged = type(self)()
        for name, mine in vars(self).items():
            other = getattr(options, name)
            if isinstance(mine, _Options):
                mine = mine.merge(other)
            elif None not in (mine, other) and mine != other:
                raise ValueError(f"Cannot merge the values {mine} and {other} of the option {name}.")
            vars(merged)[name] = other if mine is None else mine
        return merged


class MapVectorizationOptions(_Options):
    """Hints that have no effect, since a map is vectorized wherever that gives the same elements."""

    _KINDS: ClassVar = {"enabled": bool, "use_choose_fastest": bool}


_SWITCHES = """apply_default_optimizations autotune autotune_buffers filter_fusion filter_with_random_uniform_fusion
hoist_random_uniform map_and_batch_fusion map_and_filter_fusion map_fusion map_parallelization noop_elimination
parallel_batch shuffle_and_repeat_fusion"""


class OptimizationOptions(_Options):
    """Switches for TensorFlow's rewrites. Only the fusion of shuffle and repeat changes elements, by a seeded order."""

    _KINDS: ClassVar = {
        **dict.fromkeys(_SWITCHES.split(), bool),
        "autotune_algorithm": int,
        "autotune_cpu_budget": int,
        "map_vectorization": MapVectorizationOptions,
    }

    def rewrites(self) -> list[str]:
        """Which of TensorFlow's default rewrites are on."""
        default = self.apply_default_optimizations is not False
        names = ("map_and_batch_fusion", "noop_elimination", "shuffle_and_repeat_fusion")
        return [name for name in names if (default if getattr(self, name) is None else getattr(self, name))]


class ThreadingOptions(_Options):
    """Hints about a pipeline's threads, which change no element."""

    _KINDS: ClassVar = {"max_intra_op_parallelism": int, "private_threadpool_size": int}


class DistributeOptions(_Options):
    """Hints about sharing a dataset among devices, which change no element."""

    _KINDS: ClassVar = {"auto_shard": bool, "num_devices": int}


class Options(_Options):
    """Settings for `Dataset.with_options`.

    Elements keep their order here, even without `experimental_deterministic`.
    """

    _KINDS: ClassVar = {
        "experimental_deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_optimization": OptimizationOptions,
        "experimental_slack": bool,
        "experimental_threading": ThreadingOptions,
    }
