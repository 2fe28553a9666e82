"""The report of `scdjax evaluate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scdjax.evaluation.comparing import Compared
from scdjax.evaluation.protocol import evaluate
from scdjax.files import PathLike
from scdjax.inference.detector import Detector
from scdjax.output_folder import OutputFolder
from scdjax.reports.gallery import REPORT_FILES, Gallery
from scdjax.reports.pair_views import ASSETS
from scdjax.synthetic.corruptions import FAMILIES, SEVERITIES


def _plots(scores: Mapping[str, Any]) -> dict[str, str]:
    from scdjax.reports.plots import lines, precision_recall  # matplotlib takes most of a second to import

    marks = {"in use": scores["threshold"], "suggested by validation": scores.get("suggested_threshold")}
    plots = {"Precision and recall, by threshold": precision_recall(scores["pr_curve"], marks)}
    if kinds := scores.get("corruptions"):
        panels = {
            name: {kind: [scores["f1"], *kinds[kind]["f1"]] for kind in members} for name, members in FAMILIES.items()
        }
        plots["F1 under corruptions"] = lines(panels, (0, *SEVERITIES), "severity")
    if bins := scores.get("viewpoint"):
        curves = {name: [each[name] for each in bins.values()] for name in ("f1", "miou")}
        plots["Under a change of viewpoint"] = lines({"": curves}, list(bins), "yaw, degrees")
    return plots


def evaluate_with_report(detector: Detector, data: PathLike, folder: Path, **options: Any) -> dict[str, Any]:
    """`evaluate`, which also writes report.html and report.csv."""
    output = OutputFolder(folder)
    output.check(REPORT_FILES)
    gallery = Gallery(output, detector)

    def add(compared: Compared) -> None:
        if not len(gallery):  # so that a mistake in the arguments leaves an earlier report as it is
            output.clear(only=(*REPORT_FILES, f"{ASSETS}/"))
        gallery.add(*compared)

    scores = evaluate(detector, data, on_pair=add, **options)
    table = [{name: value for name, value in scores.items() if not isinstance(value, dict)}]
    gallery.write(f"Scores on {data}", table, _plots(scores))
    return scores
