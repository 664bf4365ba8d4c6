"""Threads that make new plans at the same time."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import stillflow as tf
from stillflow.core.garbage import collection_paused


def test_a_pause_that_ends_while_another_begins_leaves_the_collector_on(monkeypatch):
    first, is_enabled = collection_paused(), gc.isenabled
    first.__enter__()
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: (is_enabled(), first.__exit__(None, None, None))[0])
        with collection_paused():
            pass
    try:
        assert gc.isenabled()
    finally:
        gc.enable()


def test_a_collector_that_the_user_switched_off_stays_off():
    gc.disable()
    try:
        tf.Session().run(tf.constant(1))
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_threads_evict_plans_together(monkeypatch):
    monkeypatch.setattr("stillflow.api.session.session._MOST_PLANS", 3)
    constants, interval = [tf.constant(number) for number in range(100)], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with tf.Session() as sess, ThreadPoolExecutor(8) as threads:
            for answers in threads.map(lambda _: [sess.run(each) for each in constants], range(48)):
                assert answers == list(range(100))
            assert len(sess.resources.calls) <= 3
    finally:
        sys.setswitchinterval(interval)
