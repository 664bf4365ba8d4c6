"""The callback that writes event files for TensorBoard."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stillflow.api.keras import backend as K
from stillflow.api.keras.callbacks.base import Callback, Logs
from stillflow.api.public import tf
from stillflow.core import nest
from stillflow.core.tensor import Tensor
from stillflow.formats import staging

if TYPE_CHECKING:
    from stillflow.api.keras.engine.model import Model


def _as_images(weight: Any) -> Tensor | None:
    """A vector or matrix as one picture, and a stack of filters as several."""
    values = tf.squeeze(weight)
    sizes = K.int_shape(values)
    if len(sizes) == 1:
        return values[None, :, None, None]
    if len(sizes) == 2:
        return (tf.transpose(values) if sizes[0] > sizes[1] else values)[None, :, :, None]
    if len(sizes) == 3:
        return (values if K.is_channels_first(None) else tf.transpose(values, [2, 0, 1]))[..., None]
    return None


class TensorBoard(Callback):
    """Logs the losses and metrics, the graph, histograms during validation, and layers' outputs for the projector.

    `update_freq` is "epoch", "batch" or a number of samples. No profile is written, whatever `profile_batch` is.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "./logs",
        histogram_freq: int = 0,
        batch_size: int = 32,
        write_graph: bool = True,
        write_grads: bool = False,
        write_images: bool = False,
        embeddings_freq: int = 0,
        embeddings_layer_names: Sequence[str] | None = None,
        embeddings_metadata: str | Mapping[str, str] | None = None,
        embeddings_data: Any = None,
        update_freq: str | int = "epoch",
        profile_batch: int = 2,
    ) -> None:
        if embeddings_freq and embeddings_data is None:
            raise ValueError("embeddings_freq needs embeddings_data: the inputs whose embeddings are to be shown.")
        if profile_batch not in (0, 2, None):
            tf.logging.warning("The TensorBoard callback writes no profile; use `stillflow run --profile`.")
        self.log_dir, self.histogram_freq, self.batch_size = os.fspath(log_dir), histogram_freq, batch_size
        self.write_graph, self.write_grads, self.write_images = write_graph, write_grads, write_images
        self.embeddings_freq, self.embeddings_layer_names = embeddings_freq, embeddings_layer_names
        self.embeddings_metadata, self.embeddings_data = embeddings_metadata, embeddings_data
        self.update_freq: Any = 1 if update_freq == "batch" else update_freq
        self.merged: Tensor | None = None
        self._samples_seen = self._samples_seen_at_last_write = 0
        self._total_batches_seen = self._total_val_batches_seen = 0
        self._wants_histograms, self._watched = False, set[Any]()

    def set_model(self, model: Model) -> None:
        super().set_model(model)
        self.writer = tf.summary.FileWriter(self._folder(), K.get_graph() if self.write_graph else None)

    def _summaries(self) -> Tensor | None:
        model = self.model
        for layer in model.layers:
            for weight in layer.weights:
                tag = weight.name.replace(":", "_")
                tf.summary.histogram(tag, weight)
                if self.write_images and (images := _as_images(weight)) is not None:
                    tf.summary.image(tag, images)
            trained = layer.trainable_weights if self.write_grads else []
            for weight, grad in zip(trained, trained and model.optimizer.get_gradients(model.total_loss, trained)):
                tf.summary.histogram(weight.name.replace(":", "_") + "_grad", getattr(grad, "values", grad))
            outputs = getattr(layer, "output", []) if model._is_graph_network else []
            for index, output in enumerate(nest.flatten(outputs)):
                tf.summary.histogram(f"{layer.name}_out" + f"_{index}" * isinstance(outputs, list), output)
        return tf.summary.merge_all()

    def _folder(self) -> str:
        return self.log_dir

    def _write(self, writer: Any, prefix: str, step: int, logs: Logs | None) -> None:
        for name, value in (logs or {}).items():
            if name not in ("batch", "size"):
                number = tf.Summary.Value(tag=prefix + name, simple_value=float(np.mean(value)))
                writer.add_summary(tf.Summary(value=[number]), step)
        writer.flush()

    def _write_custom_summaries(self, step: int, logs: Logs | None = None) -> None:
        """Subclasses log their own numbers with this."""
        self._write(self.writer, "", step, logs)

    def _write_epoch(self, epoch: int, logs: Logs) -> None:
        self._write(self.writer, "epoch_", epoch if self.update_freq == "epoch" else self._samples_seen, logs)

    def _fetch_callback(self, summary: bytes) -> None:
        self.writer.add_summary(summary, self._total_val_batches_seen)
        self._total_val_batches_seen += 1

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        self._wants_histograms = bool(self.histogram_freq) and epoch % self.histogram_freq == 0

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._samples_seen += (logs or {}).get("size", 1)
        if self.update_freq != "epoch" and self._samples_seen - self._samples_seen_at_last_write >= self.update_freq:
            self._write(self.writer, "batch_", self._total_batches_seen, logs)
            self._samples_seen_at_last_write = self._samples_seen
        self._total_batches_seen += 1

    def on_test_batch_begin(self, batch: int, logs: Logs | None = None) -> None:
        function = self.model.test_function
        if self._wants_histograms and function not in self._watched:
            if self.merged is None:
                self.merged = self._summaries()
            function.fetches.append(self.merged)
            function.fetch_callbacks[self.merged] = self._fetch_callback
            self._watched.add(function)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        self._write_epoch(epoch, logs or {})
        self._wants_histograms = False
        while self._watched:
            function = self._watched.pop()
            function.fetches.remove(self.merged)
            del function.fetch_callbacks[self.merged]
        if self.embeddings_freq and epoch % self.embeddings_freq == 0:
            self._save_embeddings(epoch)

    def _save_embeddings(self, epoch: int) -> None:
        model, wanted, metadata = self.model, self.embeddings_layer_names, self.embeddings_metadata
        layers = [
            each for each in model.layers if (each.name in wanted if wanted else type(each).__name__ == "Embedding")
        ]
        if not layers:
            raise ValueError(f"embeddings_freq is set, but the model has no layer among {wanted or ['Embedding']}.")
        if not hasattr(self, "_embedder"):
            self._embedder = tf.keras.Model(model.inputs, [each.output for each in layers])
        values = nest.flatten(self._embedder.predict(self.embeddings_data, self.batch_size))
        config = ""
        with tf.Graph().as_default(), tf.Session() as session:
            for layer, value in zip(layers, values):
                variable = tf.Variable(value.reshape(len(value), -1), name=layer.name + "_embedding")
                session.run(variable.initializer)
                labels = metadata.get(layer.name) if isinstance(metadata, Mapping) else metadata
                fields = {"tensor_name": variable.name, "metadata_path": labels and os.fspath(labels)}
                lines = (f"  {key}: {json.dumps(text, ensure_ascii=False)}\n" for key, text in fields.items() if text)
                config += "embeddings {\n" + "".join(lines) + "}\n"
            tf.train.Saver().save(
                session, os.path.join(self.log_dir, "keras_embedding.ckpt"), epoch, write_meta_graph=False
            )
        staging.write_file(os.path.join(self.log_dir, "projector_config.pbtxt"), config.encode())

    def on_train_end(self, logs: Logs | None = None) -> None:
        self.writer.close()


class TensorBoardV2(TensorBoard):
    """TensorFlow 2's form: it logs to the folders `train` and `validation`, and counts `update_freq` in batches."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] = "logs",
        histogram_freq: int = 0,
        write_graph: bool = True,
        write_images: bool = False,
        update_freq: str | int = "epoch",
        profile_batch: int = 2,
        embeddings_freq: int = 0,
        embeddings_metadata: str | Mapping[str, str] | None = None,
        **kwargs: Any,
    ) -> None:
        kwargs |= {"write_graph": write_graph, "write_images": write_images, "profile_batch": profile_batch}
        kwargs |= {"embeddings_freq": embeddings_freq, "embeddings_metadata": embeddings_metadata}
        super().__init__(log_dir, histogram_freq, update_freq=update_freq, **kwargs)
        self._validation_writer: Any = None

    def _folder(self) -> str:
        return os.path.join(self.log_dir, "train")

    def on_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if self.update_freq != "epoch" and batch % self.update_freq == 0:
            self._write(self.writer, "batch_", self._total_batches_seen, logs)
        self._total_batches_seen += 1

    def _write_epoch(self, epoch: int, logs: Logs) -> None:
        held_out = {name[4:]: value for name, value in logs.items() if name.startswith("val_")}
        self._write(self.writer, "epoch_", epoch, {name: logs[name] for name in logs if not name.startswith("val_")})
        if held_out:
            folder = os.path.join(self.log_dir, "validation")
            self._validation_writer = self._validation_writer or tf.summary.FileWriter(folder)
            self._write(self._validation_writer, "epoch_", epoch, held_out)

    def on_train_end(self, logs: Logs | None = None) -> None:
        super().on_train_end(logs)
        if self._validation_writer is not None:
            self._validation_writer.close()
            self._validation_writer = None
