"""The report page of a run: its curves, and its predictions for a few pairs."""

import logging

from etils import epath
from ml_collections import ConfigDict

from scdjax.config import flatten
from scdjax.data.training_set import TrainingSet
from scdjax.evaluation.comparing import compare
from scdjax.inference.detector import Detector
from scdjax.models.base import ChangeModel
from scdjax.reports import plots, rows
from scdjax.reports.pages import write_page
from scdjax.training.logs import read_metrics
from scdjax.weights.model_file import Model

log = logging.getLogger(__name__)
SAMPLES = 4


def write_summary(folder: epath.Path, config: ConfigDict, model: Model, data: TrainingSet) -> None:
    """A run that trains without masks shows training pairs, and so opens no mask and no test pair here either."""
    metrics, samples = read_metrics(folder), []
    held_out = data.masks and bool(data.test_pairs)
    note = f"{len(data)} training pairs."
    if isinstance(model.network, ChangeModel):
        note += f" The pictures show {'test' if held_out else 'training'} pairs; scdjax evaluate scores a whole split."
        pairs = data.test_pairs if held_out else data.pairs
        for row, result, truth in compare(Detector(model), pairs[:: -(-len(pairs) // SAMPLES)], masks=data.masks):
            rows.illustrate(row, result, truth)
            samples.append(row)
        if data.masks and not any(row.changed for row in samples):
            log.warning(
                "The model marks nothing in its sample pairs. Where change is rare, train longer or set loss.dice=1."
            )
    write_page(
        folder / "report.html",
        f"{folder.name}: {config.task}",
        note=note,
        table=metrics[-1:],
        plots={"Training": plots.curves(metrics)} if metrics else {},
        settings=flatten(config),
        **rows.gallery(samples),
    )
