"""Minimizes a loss with an optimizer outside the graph, which sees the variables as one vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.array import creation, packing
from stillflow.api.gradients import backprop
from stillflow.api.platform import logs
from stillflow.api.variables import listing
from stillflow.core import defaults
from stillflow.core.kinds import FeedDict, Nest
from stillflow.core.tensor import Tensor
from stillflow.ops import raw

if TYPE_CHECKING:
    from stillflow.api.session.session import Session
    from stillflow.api.variables.variable import Variable


class ExternalOptimizerInterface:
    """Subclasses define `_minimize`."""

    def __init__(
        self,
        loss: Tensor,
        var_list: Sequence[Variable] | None = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Any = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self._loss, self._equalities, self._inequalities = loss, equalities or [], inequalities or []
        self._vars = listing.trainable_variables() if var_list is None else list(var_list)
        if not self._vars:
            raise ValueError("No variables to optimize: var_list is empty, or the graph has no trainable variable.")
        self.optimizer_kwargs = optimizer_kwargs
        self._shapes = [var.shape.as_list() for var in self._vars]
        ends = accumulate((var.shape.num_elements() for var in self._vars), initial=0)
        self._packing_slices = [slice(*pair) for pair in pairwise(ends)]
        self._packed_bounds = None
        if var_to_bounds is not None:
            self._packed_bounds = [
                pair
                for var, shape in zip(self._vars, self._shapes)
                for pair in zip(
                    *(np.broadcast_to(end, shape).flat for end in var_to_bounds.get(var, (-np.inf, np.inf)))
                )
            ]
        self._update_placeholders = [creation.placeholder(var.dtype.base_dtype) for var in self._vars]
        self._var_updates = [
            var.assign(raw.Reshape(flat, np.array(shape, np.int32)))
            for var, flat, shape in zip(self._vars, self._update_placeholders, self._shapes)
        ]
        self._packed_var, self._packed_loss_grad = self._pack(self._vars), self._packed_gradient(loss)
        self._packed_equality_grads = [self._packed_gradient(each) for each in self._equalities]
        self._packed_inequality_grads = [self._packed_gradient(each) for each in self._inequalities]

    @classmethod
    def _pack(cls, tensors: list[Any]) -> Tensor:
        return packing.concat([raw.Reshape(each, [-1]) for each in tensors], 0)

    def _packed_gradient(self, tensor: Tensor) -> Tensor:
        grads = backprop.gradients(tensor, self._vars)
        return self._pack([creation.zeros_like(var) if grad is None else grad for var, grad in zip(self._vars, grads)])

    def _feeds_at(self, x: np.ndarray) -> dict[Any, np.ndarray]:
        """Feeds the candidate in place of the variables, which keep their values until the search has ended."""
        feeds = {}
        for var, part, shape in zip(self._vars, self._packing_slices, self._shapes):
            # A resource variable has many reads.
            reads = [op.outputs[0] for op in var._ref().consumers() if op.type == "ReadVariableOp"]
            feeds.update(dict.fromkeys(reads or [var], x[part].reshape(shape)))
        return feeds

    def minimize(
        self,
        session: Session | None = None,
        feed_dict: FeedDict | None = None,
        fetches: Nest = None,
        step_callback: Callable[..., Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Optimizes to the end, now, and leaves the best values in the variables.

        `loss_callback` gets the values of `fetches` at each evaluation, and `step_callback` all variables as one vector
        at each step.
        """
        session = session or defaults.session_for(self._loss, None)

        def evaluator(tensors: list[Tensor], callback: Any = None) -> Callable[[np.ndarray], list[Any]]:
            def evaluate(x: np.ndarray) -> list[Any]:
                values, extra = session.run([tensors, fetches or []], {**self._feeds_at(x), **(feed_dict or {})})
                if callback:
                    callback(*extra)
                return values

            return evaluate

        best = self._minimize(
            initial_val=session.run(self._packed_var),
            loss_grad_func=evaluator([self._loss, self._packed_loss_grad], loss_callback),
            equality_funcs=[evaluator([each]) for each in self._equalities],
            equality_grad_funcs=[evaluator([each]) for each in self._packed_equality_grads],
            inequality_funcs=[evaluator([each]) for each in self._inequalities],
            inequality_grad_funcs=[evaluator([each]) for each in self._packed_inequality_grads],
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda xk: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        feeds = {flat: best[part] for flat, part in zip(self._update_placeholders, self._packing_slices)}
        session.run(self._var_updates, feed_dict=feeds, **run_kwargs)

    def _minimize(self, **problem: Any) -> np.ndarray:
        raise NotImplementedError(f"{type(self).__name__} must define _minimize, or use ScipyOptimizerInterface.")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Uses `scipy.optimize.minimize`, which gets the constructor's other keywords."""

    _DEFAULT_METHOD = "L-BFGS-B"

    def _minimize(self, **problem: Any) -> np.ndarray:
        import scipy.optimize

        def loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = problem["loss_grad_func"](x)
            return np.asarray(loss).item(), gradient.astype(np.float64)

        def in_double(function: Callable[..., Any]) -> Callable[..., np.ndarray]:
            return lambda x: np.asarray(function(x), np.float64).reshape(-1)

        constraints = [
            {"type": kind, "fun": in_double(value), "jac": in_double(gradient)}
            for kind, key in (("eq", "equality"), ("ineq", "inequality"))
            for value, gradient in zip(problem[f"{key}_funcs"], problem[f"{key}_grad_funcs"])
        ]
        own = {"jac": True, "callback": problem["step_callback"], "bounds": problem["packed_bounds"]}
        own["constraints"] = constraints
        given = {"method": self._DEFAULT_METHOD, **problem["optimizer_kwargs"]}
        if clashing := sorted(own.keys() & given.keys()):
            raise ValueError(
                f"SciPy's {', '.join(clashing)} cannot be given: use var_to_bounds, equalities, inequalities and "
                "step_callback instead."
            )
        result = scipy.optimize.minimize(loss_and_gradient, problem["initial_val"].astype(np.float64), **own, **given)
        logs.info(
            "The optimization ended at a loss of %g, after %d evaluations: %s", result.fun, result.nfev, result.message
        )
        return result.x
