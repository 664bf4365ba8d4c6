"""What a `Model` adds to a network: `fit`, `evaluate` and `predict`, on every kind of data."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import Any

from stillflow.api.keras.callbacks.base import Callback
from stillflow.api.keras.callbacks.logs import History
from stillflow.api.keras.training import sources
from stillflow.api.keras.training.compiling import PREDICT, TEST, TRAIN, Compiling
from stillflow.api.keras.training.loops import Run, single_or_list
from stillflow.api.keras.training.sources import Arrays, Generated, Pipeline, Repeated, Source, Workers
from stillflow.api.keras.training.standardizing import Batch
from stillflow.core.composites import is_tensor
from stillflow.core.kinds import Nest

Callbacks = Sequence[Callback] | None


def _makes_batches(x: object) -> bool:
    return sources.is_generator_or_sequence(x) or sources.is_dataset_or_iterator(x)


class Training(Compiling):
    """The training and inference methods of `Model`.

    Data is arrays (one, a list, or a dictionary by name), tensors, a dataset, an iterator, a generator or a
    `Sequence`. The last four give whole batches, as `(inputs, targets)` or `(inputs, targets, weights)`.
    """

    def _inputs_only(self, x: Any, *_: Any) -> Batch:
        return self._standardize_user_data(x)

    def _batch_size(self, given: int | None) -> int:
        shape = self._feed_input_shapes[0] if self._is_graph_network and self._feed_inputs else None
        fixed = shape[0] if shape else None
        if None not in (given, fixed) and given != fixed:
            raise ValueError(f"The model's input fixes the batch size at {fixed}, so batch_size cannot be {given}.")
        return int(fixed or (32 if given is None else given))

    def _source(
        self,
        mode: str,
        data: Sequence[Any],
        batch_size: int | None,
        steps: int | None,
        by: Workers,
        class_weight: Any = None,
        shuffle: bool | str = False,
    ) -> Source:
        """`data` is the inputs, and perhaps the targets and the sample weights."""
        x, *others = data
        # TensorFlow lets a dataset's targets broadcast against the outputs.
        is_pipeline = sources.is_dataset_or_iterator(x)
        standardize: Any = partial(
            self._standardize_user_data, class_weight=class_weight, checks_targets=not is_pipeline
        )
        standardize = self._inputs_only if mode == PREDICT else standardize
        if _makes_batches(x):
            if batch_size is not None or any(each is not None for each in others):
                raise ValueError(
                    f"A {type(x).__name__} gives whole batches, with their targets and weights, so leave out "
                    "batch_size, y and sample_weight."
                )
            if sources.is_generator_or_sequence(x):
                needs_targets = mode != PREDICT and bool(self.loss)
                return Generated(x, standardize, steps, bool(shuffle), by, needs_targets)
            pipeline = Pipeline(self, x, standardize, steps)
            pipeline.is_weighted = pipeline.is_weighted or isinstance(class_weight, Mapping)
            return pipeline
        batch = standardize(*data)
        if steps is not None:
            return Repeated(batch, int(steps))
        values = [each for part in batch for each in part if each is not None]
        if not values or any(map(is_tensor, values)):
            raise ValueError("Tensors give a batch at every run and have no length, so give the number of steps.")
        arrays = Arrays(batch, self._batch_size(batch_size), shuffle)
        if mode != PREDICT and batch_size and self.stateful and arrays.samples % batch_size:
            raise ValueError(
                f"A stateful model needs whole batches, but {batch_size} does not divide {arrays.samples}."
            )
        return arrays

    def _validation(self, data: Any, training: Source, steps: int | None, by: Workers) -> Source:
        if _makes_batches(data):
            return self._source(TEST, [data], None, steps, by)
        if not isinstance(data, list | tuple) or len(data) not in (2, 3):
            raise ValueError("validation_data is (inputs, targets), (inputs, targets, weights), or gives batches.")
        if isinstance(training, Generated):
            return self._source(TEST, data, None, None, by)
        # TensorFlow shuffles these too, so the next epoch's order depends on it.
        return self._source(TEST, data, training.batch_size, steps, by, shuffle=True)

    def fit(
        self,
        x: Nest = None,
        y: Nest = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Callbacks = None,
        validation_split: float = 0.0,
        validation_data: Any = None,
        shuffle: bool | str = True,
        class_weight: Mapping[int, float] | None = None,
        sample_weight: Nest = None,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_steps: int | None = None,
        validation_freq: int | Container[int] = 1,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        *,
        nb_epoch: int | None = None,
    ) -> History:
        """Trains from `initial_epoch` up to `epochs`, and gives each epoch's loss and metrics.

        `validation_split` holds back that share of the arrays, from their end and before shuffling.
        """
        self._assert_compile_was_called()
        if not isinstance(validation_freq, Container) and not (
            isinstance(validation_freq, int) and validation_freq > 0
        ):
            raise ValueError(f"validation_freq is a positive integer or a list of epochs, not {validation_freq!r}.")
        by = Workers(max_queue_size, workers, use_multiprocessing)
        data = x, y, sample_weight
        training: Source
        validation: Source | None = None
        has_validation = validation_data is not None and not (
            type(validation_data) in (list, tuple) and not validation_data
        )
        if validation_split and not has_validation:
            if not 0 < validation_split < 1:
                raise ValueError(f"validation_split is a share between 0 and 1, not {validation_split}.")
            whole = None if _makes_batches(x) else self._source(TRAIN, data, batch_size, None, by, class_weight)
            if not isinstance(whole, Arrays):
                raise ValueError("validation_split needs arrays; pass validation_data instead.")
            cut = int(whole.samples * (1.0 - validation_split))
            first, rest = whole.data.map(lambda each: each[:cut]), whole.data.map(lambda each: each[cut:])
            size = whole.batch_size
            training = Arrays(first, size, shuffle) if steps_per_epoch is None else Repeated(first, steps_per_epoch)
            validation = Arrays(rest, size, True) if validation_steps is None else Repeated(rest, validation_steps)
        else:
            training = self._source(TRAIN, data, batch_size, steps_per_epoch, by, class_weight, shuffle)
        if has_validation:
            validation = self._validation(validation_data, training, validation_steps, by)
        elif validation is None and validation_steps and not isinstance(training, Generated):
            raise ValueError("validation_steps needs validation_data.")
        if verbose and training.unit:
            held = validation and (validation.samples or validation.steps)
            also = f", validate on {held} {training.unit}" if held else ""
            print(f"Train on {training.samples or training.steps} {training.unit}{also}")
        epochs = epochs if nb_epoch is None else nb_epoch
        run = Run(self, training, TRAIN, callbacks, verbose, epochs, validation is not None)
        return run.fit(range(initial_epoch, epochs), validation, validation_freq)

    def evaluate(
        self,
        x: Nest = None,
        y: Nest = None,
        batch_size: int | None = None,
        verbose: int = 1,
        sample_weight: Nest = None,
        steps: int | None = None,
        callbacks: Callbacks = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
    ) -> Nest:
        """The loss, or a list of the loss and the metrics in the order of `metrics_names`."""
        self._assert_compile_was_called()
        by = Workers(max_queue_size, workers, use_multiprocessing)
        source = self._source(TEST, (x, y, sample_weight), batch_size, steps, by)
        return single_or_list(Run(self, source, TEST, callbacks, verbose).evaluate(source.unit is not None))

    def predict(
        self,
        x: Nest,
        batch_size: int | None = None,
        verbose: int = 0,
        steps: int | None = None,
        callbacks: Callbacks = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
    ) -> Nest:
        """The output for all the data, or a list of the outputs."""
        source = self._source(PREDICT, [x], batch_size, steps, Workers(max_queue_size, workers, use_multiprocessing))
        return single_or_list(Run(self, source, PREDICT, callbacks, verbose).predict())

    def _on_batch(self, mode: str, data: Sequence[Any], class_weight: Any = None, reset_metrics: bool = False) -> Any:
        if mode != PREDICT:
            self._assert_compile_was_called()
        if sources.is_dataset_or_iterator(data[0]):
            batch, _ = next(self._source(mode, data, None, 1, Workers(), class_weight).epoch(), (None, 0))
            if batch is None:
                raise ValueError("The dataset or iterator has no batch left.")
        else:
            x, y, sample_weight = data
            batch = self._standardize_user_data(x, y, sample_weight, class_weight)
        function, inputs = self._prepared(mode, batch)
        results = function(inputs)
        if reset_metrics and len(results) > 1:
            self.reset_metrics()
        return single_or_list(results)

    def train_on_batch(
        self,
        x: Nest,
        y: Nest = None,
        sample_weight: Nest = None,
        class_weight: Mapping[int, float] | None = None,
        reset_metrics: bool = True,
    ) -> Nest:
        """Takes one step, and gives what `evaluate` would. Without `reset_metrics`, metrics add up over calls."""
        return self._on_batch(TRAIN, (x, y, sample_weight), class_weight, reset_metrics)

    def test_on_batch(self, x: Nest, y: Nest = None, sample_weight: Nest = None, reset_metrics: bool = True) -> Nest:
        """`evaluate` for a single batch."""
        return self._on_batch(TEST, (x, y, sample_weight), None, reset_metrics)

    def predict_on_batch(self, x: Nest) -> Nest:
        """`predict` for a single batch."""
        return self._on_batch(PREDICT, (x, None, None))

    def fit_generator(
        self,
        generator: Any,
        steps_per_epoch: int | None = None,
        epochs: int = 1,
        verbose: int = 1,
        callbacks: Callbacks = None,
        validation_data: Any = None,
        validation_steps: int | None = None,
        validation_freq: int | Container[int] = 1,
        class_weight: Mapping[int, float] | None = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        shuffle: bool = True,
        initial_epoch: int = 0,
    ) -> History:
        """`fit` for a generator or a `Sequence`."""
        data = (generator, None, None, epochs, verbose, callbacks, 0.0, validation_data, shuffle, class_weight, None)
        steps = (initial_epoch, steps_per_epoch, validation_steps, validation_freq)
        return Training.fit(self, *data, *steps, max_queue_size, workers, use_multiprocessing)

    def evaluate_generator(
        self,
        generator: Any,
        steps: int | None = None,
        callbacks: Callbacks = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        verbose: int = 0,
    ) -> Nest:
        """`evaluate` for a generator or a `Sequence`."""
        by = max_queue_size, workers, use_multiprocessing
        return Training.evaluate(self, generator, None, None, verbose, None, steps, callbacks, *by)

    def predict_generator(
        self,
        generator: Any,
        steps: int | None = None,
        callbacks: Callbacks = None,
        max_queue_size: int = 10,
        workers: int = 1,
        use_multiprocessing: bool = False,
        verbose: int = 0,
    ) -> Nest:
        """`predict` for a generator or a `Sequence`."""
        by = max_queue_size, workers, use_multiprocessing
        return Training.predict(self, generator, None, verbose, steps, callbacks, *by)
