"""What a profile counts, shows and writes."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

Options = dict[str, Any]
TRAINABLE_VARIABLES = "_trainable_variables"


def _options(**changes: Any) -> Options:
    return {
        "max_depth": 10000,
        **{f"min_{name}": 0 for name in ("bytes", "micros", "params", "float_ops", "occurrence")},
        "order_by": "name",
        **{f"{use}_regexes": [".*"] for use in ("account_type", "start_name", "show_name")},
        **{f"{use}_regexes": [] for use in ("trim_name", "hide_name")},
        "account_displayed_op_only": True,
        "step": -1,
        "output": "stdout",
        **changes,
    }


class ProfileOptionBuilder:
    """Builds the dictionary of options. Each method changes some, and gives the builder back."""

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        plain = _options(max_depth=100, account_displayed_op_only=False, select=["micros"])
        self._options = plain if options is None else copy.deepcopy(dict(options))

    @staticmethod
    def trainable_variables_parameter() -> Options:
        """Options that count the parameters of the trainable variables."""
        return _options(account_type_regexes=[TRAINABLE_VARIABLES], select=["params"])

    @staticmethod
    def float_operation() -> Options:
        """Options that count floating-point operations."""
        return _options(min_float_ops=1, order_by="float_ops", select=["float_ops"])

    @staticmethod
    def time_and_memory(
        min_micros: int = 1,
        min_bytes: int = 1,
        min_accelerator_micros: int = 0,
        min_cpu_micros: int = 0,
        min_peak_bytes: int = 0,
        min_residual_bytes: int = 0,
        min_output_bytes: int = 0,
    ) -> Options:
        """Options that show the time and memory of traced runs."""
        builder = ProfileOptionBuilder(_options(order_by="micros", select=["micros", "bytes"]))
        builder.with_min_memory(min_bytes, min_peak_bytes, min_residual_bytes, min_output_bytes)
        return builder.with_min_execution_time(min_micros, min_accelerator_micros, min_cpu_micros).build()

    def _with(self, **changes: Any) -> Self:
        self._options.update((name, copy.copy(value)) for name, value in changes.items() if value is not None)
        return self

    def build(self) -> Options:
        """A copy of the options."""
        return copy.deepcopy(self._options)

    def with_max_depth(self, max_depth: int) -> Self:
        """Shows only so many levels."""
        return self._with(max_depth=max_depth)

    def with_min_memory(
        self, min_bytes: int = 0, min_peak_bytes: int = 0, min_residual_bytes: int = 0, min_output_bytes: int = 0
    ) -> Self:
        """Hides what takes less memory."""
        self._with(min_bytes=min_bytes, min_peak_bytes=min_peak_bytes)
        return self._with(min_residual_bytes=min_residual_bytes, min_output_bytes=min_output_bytes)

    def with_min_execution_time(
        self, min_micros: int = 0, min_accelerator_micros: int = 0, min_cpu_micros: int = 0
    ) -> Self:
        """Hides what takes less time."""
        self._with(min_accelerator_micros=min_accelerator_micros)
        return self._with(min_micros=min_micros, min_cpu_micros=min_cpu_micros)

    def with_min_parameters(self, min_params: int) -> Self:
        """Hides what has fewer parameters."""
        return self._with(min_params=min_params)

    def with_min_occurrence(self, min_occurrence: int) -> Self:
        """Hides op types that the graph has fewer of."""
        return self._with(min_occurrence=min_occurrence)

    def with_min_float_operations(self, min_float_ops: int) -> Self:
        """Hides what does fewer floating-point operations."""
        return self._with(min_float_ops=min_float_ops)

    def with_accounted_types(self, account_type_regexes: Sequence[str]) -> Self:
        """Counts only ops whose type, device or logged type matches."""
        return self._with(account_type_regexes=account_type_regexes)

    def with_node_names(
        self,
        start_name_regexes: Sequence[str] | None = None,
        show_name_regexes: Sequence[str] | None = None,
        hide_name_regexes: Sequence[str] | None = None,
        trim_name_regexes: Sequence[str] | None = None,
    ) -> Self:
        """Chooses by name where to begin, what to show, what to hide, and what not to look inside."""
        self._with(start_name_regexes=start_name_regexes, trim_name_regexes=trim_name_regexes)
        return self._with(show_name_regexes=show_name_regexes, hide_name_regexes=hide_name_regexes)

    def account_displayed_op_only(self, is_true: bool) -> Self:
        """Whether totals leave out what is hidden."""
        return self._with(account_displayed_op_only=is_true)

    def with_empty_output(self) -> Self:
        """Prints nothing."""
        return self._with(output="none")

    def with_stdout_output(self) -> Self:
        """Prints the report."""
        return self._with(output="stdout")

    def with_file_output(self, outfile: str) -> Self:
        """Writes the report to a file."""
        return self._with(output=f"file:outfile={outfile}")

    def with_timeline_output(self, timeline_file: str) -> Self:
        """Writes a step's timeline, to this name followed by _STEP."""
        return self._with(output=f"timeline:outfile={timeline_file}")

    def with_pprof_output(self, pprof_file: str) -> Self:
        """Asks for pprof's format, which a profile then refuses."""
        return self._with(output=f"pprof:outfile={pprof_file}")

    def order_by(self, attribute: str) -> Self:
        """Sorts by "name", or by a measure such as "params", "float_ops", "micros" or "bytes"."""
        return self._with(order_by=attribute)

    def select(self, attributes: Sequence[str]) -> Self:
        """Chooses the report's columns."""
        return self._with(select=attributes)

    def with_step(self, step: int) -> Self:
        """Looks at one step; -1 means the mean of all."""
        return self._with(step=step)


TRAINABLE_VARS_PARAMS_STAT_OPTIONS = ProfileOptionBuilder.trainable_variables_parameter()
FLOAT_OPS_OPTIONS = ProfileOptionBuilder.float_operation()
PRINT_ALL_TIMING_MEMORY = _options(min_bytes=1, min_micros=1, select=["micros", "bytes"])
