"""A sparse update's Unique is left out of the plan only when nothing else looks at it."""

import pytest

import stillflow as tf
from stillflow.plan.planner import make_plan


@pytest.mark.parametrize("kind", ["Adagrad", "RMSProp", "Ftrl", "Adadelta"])
@pytest.mark.parametrize("use_resource", [False, True])
def test_unique_runs_only_if_fetched(kind, use_resource):
    with tf.Graph().as_default() as graph:
        rows, table = tf.placeholder(tf.int32, [None]), tf.Variable(tf.ones([4, 2]), use_resource=use_resource)
        step = getattr(tf.train, f"{kind}Optimizer")(0.1).minimize(tf.reduce_sum(tf.gather(table, rows)))
    (unique,) = (op for op in graph.get_operations() if op.type == "Unique")
    for fetches in ([], unique.outputs[:1], unique.outputs[1:]):
        assert (unique in [each.op for each in make_plan([rows], fetches, [step]).steps]) == bool(fetches)
