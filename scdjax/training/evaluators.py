"""What is measured on the validation split while a run trains. Every host gets the same figures."""

import itertools
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

from scdjax.alignment.aligner import Alignment
from scdjax.data.pipeline import batches
from scdjax.data.training_set import TrainingSet
from scdjax.errors import UserError
from scdjax.evaluation.comparing import compare
from scdjax.evaluation.scores import Counts, summarize
from scdjax.features.compiled import Compiled
from scdjax.images.digests import digest
from scdjax.images.frame import Frame
from scdjax.images.reading import Source
from scdjax.inference.detector import Detector
from scdjax.tasks.base import Task

Evaluator = Callable[[], dict[str, float]]
"""Measures the weights that the task's network has when it is called."""

_LOSS_BATCHES = 16  # at most: enough to show a trend, and small beside the steps between two evaluations


def scores(task: Task, pairs: TrainingSet) -> Evaluator:
    """The figures of `scdjax evaluate`. The hosts share the pairs, and each pair is aligned once."""
    if not (task.detects and pairs.labelled):
        raise UserError("The evaluator `scores` needs a network that detects change, and validation pairs with masks.")
    predictor = task.predictor()
    detector = Detector(task.model, align=task.config.data.get("align", True), predictor=predictor)
    align, found = detector.aligner, dict[tuple[str, str], Alignment]()

    def align_once(before: Source, after: Source) -> Alignment:
        assert isinstance(before, Frame) and isinstance(after, Frame)  # a set's pairs are read whole
        if (key := (digest(before.pixels), digest(after.pixels))) not in found:
            found[key] = align(before, after)
        return found[key]

    if task.model.alignment_encoder is not None:  # else its features change as the network learns
        detector.aligner = align_once
    places = range(jax.process_index(), pairs.labelled, jax.process_count())

    def evaluate() -> dict[str, float]:
        predictor.refresh()
        counts = np.zeros((pairs.labelled, len(Counts._fields)), np.int32)
        for place, compared in zip(places, compare(detector, [pairs.pairs[i] for i in places]), strict=True):
            assert compared.score.counts
            counts[place] = compared.score.counts
        if jax.process_count() > 1:
            counts = multihost_utils.process_allgather(counts).sum(0)
        return summarize([Counts(*row) for row in counts.tolist()])

    return evaluate


def loss(task: Task, pairs: TrainingSet) -> Evaluator:
    """The task's own loss, in inference mode, on the same batches and random keys each time."""
    examples, compiled = task.make_examples(pairs), Compiled(task.learner, task.config.precision)
    size = max(task.config.batch_size // jax.process_count(), min(task.config.batch_size, 2))
    count = min(-(-len(examples) // size), _LOSS_BATCHES)
    measure = compiled.function(
        lambda network, batch, seeds: task.loss(network, batch, jax.vmap(jax.random.key)(seeds))
    )

    def evaluate() -> dict[str, float]:
        compiled.update(task.learner)
        stream = enumerate(itertools.islice(batches(examples, size, seed=0), count))
        mean = np.mean([measure(batch, number * size + np.arange(size))[0] for number, batch in stream], dtype="f")
        return {"loss": float(multihost_utils.broadcast_one_to_all(mean) if jax.process_count() > 1 else mean)}

    return evaluate


EVALUATORS: dict[str, Callable[[Task, TrainingSet], Evaluator]] = {"scores": scores, "loss": loss}
