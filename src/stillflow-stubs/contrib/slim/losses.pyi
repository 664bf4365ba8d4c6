# Written by `python tools/write_stubs.py`.
from stillflow.api.losses.collection import (add_loss as add_loss, get_losses as get_losses,
    get_regularization_losses as get_regularization_losses)
from stillflow.contrib.old_losses import (absolute_difference as absolute_difference,
    compute_weighted_loss as compute_weighted_loss, cosine_distance as cosine_distance,
    get_total_loss as get_total_loss, hinge_loss as hinge_loss, log_loss as log_loss,
    mean_squared_error as mean_squared_error, sigmoid_cross_entropy as sigmoid_cross_entropy,
    softmax_cross_entropy as softmax_cross_entropy, sparse_softmax_cross_entropy as sparse_softmax_cross_entropy)
from typing import Any
def __getattr__(name: str) -> Any: ...
