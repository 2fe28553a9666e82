"""The report page of a run: its curves, and its predictions for a few pairs."""

import logging
from collections.abc import Mapping, Sequence

from etils import epath

from scdjax.config import flatten
from scdjax.evaluation.comparing import compare
from scdjax.inference.detector import Detector
from scdjax.reports import plots
from scdjax.reports.gallery import Gallery
from scdjax.reports.pages import write_page
from scdjax.tasks.base import Task

log = logging.getLogger(__name__)
SAMPLES = 4


def _samples(task: Task) -> tuple[Gallery, str]:
    """A run that trains without masks shows training pairs, and so opens no mask and no test pair here either."""
    held_out = {"validation": task.splits.val, "test": task.splits.test} if task.reads_masks else {}
    split, pairs = next((name, pairs) for name, pairs in {**held_out, "training": task.pairs.pairs}.items() if pairs)
    gallery, detector = Gallery(), Detector(task.model, predictor=task.predictor())
    for compared in compare(detector, pairs[:: -(-len(pairs) // SAMPLES)], masks=task.reads_masks):
        gallery.add(*compared)
    if task.reads_masks and not any(score.changed for score in gallery.scores):
        log.warning(
            "The model marks nothing in its sample pairs. Where change is rare, train longer or set loss.dice=1."
        )
    return gallery, split


def write_run_report(folder: epath.Path, task: Task, metrics: Sequence[Mapping[str, float]], best_step: int) -> None:
    notes, gallery = [f"{len(task.pairs)} training pairs."], Gallery()
    if best_step:
        notes.append(f"Validation was best at step {best_step}, which best.safetensors holds.")
    if task.detects:
        gallery, split = _samples(task)
        notes.append(f"The pictures show {split} pairs at the last step; scdjax evaluate scores a whole split.")
    last = [row for row in metrics if row["step"] in (best_step, metrics[-1]["step"])]
    write_page(
        folder / "report.html",
        f"{folder.name}: {task.config.task}",
        note=" ".join(notes),
        table=[{name: row.get(name) for name in last[-1]} for row in last],
        plots=plots.training_curves(metrics),
        settings=flatten(task.config),
        **gallery.sections(),
    )
