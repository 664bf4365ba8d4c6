"""The losses that a graph has collected."""

from __future__ import annotations

from stillflow.api.math import elementwise
from stillflow.core.conversion import constant
from stillflow.core.scopes import GraphKeys, add_to_collection, get_collection
from stillflow.core.tensor import Tensor


def add_loss(loss: Tensor, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Puts a loss of your own in the collection that `get_total_loss` adds up."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Tensor]:
    """The losses that `tf.losses` has built or been given, only those whose names match `scope` if that is set."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """The penalties that regularizers have added, only those whose names match `scope` if that is set."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Tensor:
    """The sum of `get_regularization_losses`, or 0.0 if there are none."""
    losses = get_regularization_losses(scope)
    return elementwise.add_n(losses, name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of `get_losses` and, by default, the regularizers' penalties. Raises ValueError if there are none."""
    losses = get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else [])
    if not losses:
        raise ValueError("The graph has no losses yet; build one with tf.losses, or call tf.losses.add_loss.")
    return elementwise.add_n(losses, name)
