"""Every use of JAX's private modules. A new release of JAX may move them, and then only this file changes."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager
from typing import Any

from jax._src import distributed, xla_bridge
from jaxlib import _jax


def has_started() -> bool:
    return xla_bridge.backends_are_initialized()


def without_preemption_service() -> AbstractContextManager[Any]:
    """That service would swallow SIGTERM."""
    return distributed._ENABLE_PREEMPTION_SERVICE(False)


def make_gloo_listen_on(address: str) -> None:
    """JAX has no public way to say this, and by itself takes the address of the machine's name."""
    gloo = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=address)
    xla_bridge.register_backend_factory("cpu", functools.partial(xla_bridge.make_cpu_client, gloo), fail_quietly=False)
