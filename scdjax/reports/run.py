"""The report page of a run: its curves, and its predictions for a few pairs."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from etils import epath

from scdjax.alignment.aligner import DOUBTS
from scdjax.config import flatten
from scdjax.evaluation.comparing import Compared, PairScore, compare
from scdjax.images.writing import encode
from scdjax.inference import pictures
from scdjax.inference.detector import Detector
from scdjax.reports import plots
from scdjax.reports.pages import data_uri, write_page
from scdjax.tasks.base import Task

log = logging.getLogger(__name__)
SAMPLES = 4
_SIDE, _PANORAMA_SIDE = 640, 1024  # pixels; a panorama has the page's whole width
_PANORAMA_ASPECT = 2.5


class _Sample(NamedTuple):
    score: PairScore
    pictures: Mapping[str, str]
    """Addresses by caption."""
    panorama: bool


def _sample(compared: Compared) -> _Sample:
    score, result, truth = compared
    panorama = result.shape[1] > _PANORAMA_ASPECT * result.shape[0]
    images = result.pictures(_PANORAMA_SIDE if panorama else _SIDE, truth)
    return _Sample(score, {name: data_uri(encode(image, ".jpg"), "jpeg") for name, image in images.items()}, panorama)


def _legend(samples: Sequence[_Sample]) -> dict[str, tuple[int, int, int]]:
    errors = {"true positive": pictures.HIT, "false negative": pictures.MISS, "false positive": pictures.FALSE_ALARM}
    marks = errors if any(sample.score.counts for sample in samples) else {"change": pictures.CHANGE}
    return marks | {"not compared": pictures.NOT_COMPARED}


def _samples(task: Task) -> tuple[list[_Sample], str]:
    """A run that trains without masks shows training pairs, and so opens no mask and no test pair here either."""
    held_out = {"validation": task.splits.val, "test": task.splits.test} if task.reads_masks else {}
    split, pairs = next((name, pairs) for name, pairs in {**held_out, "training": task.pairs.pairs}.items() if pairs)
    detector = Detector(task.model, predictor=task.predictor())
    samples = list(map(_sample, compare(detector, pairs[:: -(-len(pairs) // SAMPLES)], masks=task.reads_masks)))
    if task.reads_masks and not any(sample.score.changed for sample in samples):
        log.warning(
            "The model marks nothing in its sample pairs. Where change is rare, train longer or set loss.dice=1."
        )
    return sorted(samples, key=lambda sample: -sample.score.changed), split


def write_run_report(folder: epath.Path, task: Task, metrics: Sequence[Mapping[str, float]], best_step: int) -> None:
    notes = [f"{len(task.pairs)} training pairs."]
    samples: list[_Sample] = []
    if best_step:
        notes.append(f"Validation was best at step {best_step}, which best.safetensors holds.")
    if task.detects:
        samples, split = _samples(task)
        notes.append(f"The pictures show {split} pairs at the last step; scdjax evaluate scores a whole split.")
    last = [row for row in metrics if row["step"] in (best_step, metrics[-1]["step"])]
    write_page(
        folder / "report.html",
        f"{folder.name}: {task.config.task}",
        note=" ".join(notes),
        table=[{name: row.get(name) for name in last[-1]} for row in last],
        plots=plots.training_curves(metrics),
        settings=flatten(task.config),
        samples=samples,
        legend=_legend(samples),
        doubts=DOUBTS,
    )
