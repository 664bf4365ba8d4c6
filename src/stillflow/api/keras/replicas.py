"""A model that splits each batch among devices."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from stillflow.api.keras import backend as K
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.tensor import Tensor

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def _share(batch: Tensor, index: int, count: int) -> Tensor:
    size = tf.shape(batch)[0] // count
    return batch[index * size :] if index == count - 1 else batch[index * size : (index + 1) * size]


def multi_gpu_model(
    model: Model, gpus: int | Sequence[int], cpu_merge: bool = True, cpu_relocation: bool = False
) -> Model:
    """A model that calls `model` on a share of the batch for each GPU, and joins the outputs."""
    numbers = range(gpus) if isinstance(gpus, int) else gpus
    if len(numbers) < 2:
        raise ValueError(f"multi_gpu_model needs at least two GPUs, but got gpus={gpus}.")
    present = sum(each.device_type == "GPU" for each in K.get_session().list_devices())
    if max(numbers) >= present:
        raise ValueError(
            f"gpus={gpus} asks for more than the session's {present} GPUs. Use the model as it is, or train it with "
            "horovod.tensorflow.keras under `stillflow run --workers`."
        )
    if cpu_relocation:
        with tf.device("/cpu:0"):
            model = tf.keras.models.clone_model(model)
    layers, replicas = tf.keras.layers, []
    for index, number in enumerate(numbers):
        with tf.device(f"/gpu:{number}"), K.name_scope(f"replica_{number}"):
            place = {"index": index, "count": len(numbers)}
            replicas.append(nest.flatten(model([layers.Lambda(_share, arguments=place)(x) for x in model.inputs])))
    uses, seen, joined = Counter(model.output_names), Counter[str](), []
    with tf.device("/cpu:0" if cpu_merge else f"/gpu:{numbers[0]}"):
        for name, *shares in zip(model.output_names, *replicas):
            seen[name] += 1
            joined.append(layers.concatenate(shares, axis=0, name=f"{name}_{seen[name]}" if uses[name] > 1 else name))
    return tf.keras.Model(model.inputs, joined)
