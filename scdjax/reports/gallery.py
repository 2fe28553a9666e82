"""The report on many pairs: a page to look through and review them in, and a line for each in the CSV file."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from scdjax.alignment.aligner import DOUBTS, in_place
from scdjax.evaluation.comparing import PairScore
from scdjax.images.annotations import REVIEW_VERSION
from scdjax.inference import pictures
from scdjax.inference.detector import Detector
from scdjax.inference.kinds import KINDS
from scdjax.inference.objects import count_kinds
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder
from scdjax.reports.pages import Table, render, write_csv
from scdjax.reports.pair_table import pair_table
from scdjax.reports.pair_views import ASSETS, MASK_COLOUR, Origin, PairViews, Whole

_SCRIPTS = ("page.js", "reviews.js", "labels.js", "table.js", "viewer.js", "gestures.js", "objects.js", "main.js")
_STATIC = ("report.css", *_SCRIPTS)
REPORT_FILES = ("report.html", "report.csv", *(f"{ASSETS}/{name}" for name in _STATIC))

# Okabe and Ito's colours, which colour-blind readers can tell apart. The page also gives each kind a line style.
COLOURS = {
    "appeared": (86, 180, 233),
    "vanished": (213, 94, 0),
    "changed": (204, 121, 167),
    "mask": MASK_COLOUR,
    "hit": pictures.HIT,
    "miss": pictures.MISS,
    "false_alarm": pictures.FALSE_ALARM,
}
_ERRORS = {"hit": "true positive", "miss": "false negative", "false_alarm": "false positive"}


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    score: PairScore | None = None
    fault: str | None = None
    """Why there is no score."""
    view: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """From `PairViews`."""
    photos: tuple[Path, ...] = ()
    """Absolute, if the pair can be reviewed."""
    sizes: tuple[int, ...] = ()
    """Of those files, in bytes."""


def _common_folder(rows: Sequence[Row]) -> Path | None:
    """Of all photos. They have none if they lie on several drives."""
    try:
        return Path(os.path.commonpath([photo.parent for row in rows for photo in row.photos]))
    except ValueError:
        return None


def _entry(row: Row, root: Path | None) -> dict[str, Any]:
    """What the page's scripts know of a pair before it is opened."""
    if (score := row.score) is None:
        return {"name": row.name, "fault": row.fault, **row.view}
    kinds, doubt = score.kinds or {}, DOUBTS.get(score.alignment)
    entry = {"name": row.name, **row.view, "objects": sum(kinds.values())}
    entry |= {"appeared": kinds.get("appeared"), "vanished": kinds.get("vanished")}
    entry |= {"changed": score.changed, "compared": score.common_view, "move": score.move}
    entry |= {"f1": score.counts.f1} if score.counts else {}
    entry |= {"doubt": f"These photos {doubt}."} if doubt else {}
    entry["notes"] = [*row.view["notes"], *filter(None, (score.trained_on and "a training pair", score.bands))]
    if row.photos:
        before, after = ((photo.relative_to(root) if root else photo).as_posix() for photo in row.photos)
        entry["files"] = {"before": before, "after": after, "sizes": row.sizes}
    return entry


def _train_command(detector: Detector) -> str:
    """Training must see the photos as this run did."""
    command = "scdjax train --config=fewshot --workdir=runs/reviewed --config.data.path=labels.json"
    command += f" --config.data.bands={','.join(map(str, detector.bands))}" if detector.bands else ""
    return command + (" --config.data.align=false" if detector.aligner is in_place else "")


class Gallery:
    """Collects the pairs that `detector` has compared, and writes their report into `output`."""

    def __init__(self, output: OutputFolder, detector: Detector) -> None:
        self._output, self._detector, self._views = output, detector, PairViews(output)
        self._rows: list[Row] = []

    def add(
        self,
        score: PairScore,
        result: Result,
        truth: np.ndarray | None,
        origin: Origin | None = None,
        whole: Whole | None = None,
    ) -> None:
        """A pair with an `origin` can be reviewed. With `whole`, the result and the truth are an overview."""
        score = dataclasses.replace(score, kinds=score.kinds or count_kinds(result.objects))
        notes = [f"shown at {result.shape[1] / whole.shape[1]:.0%} of its resolution"] if whole else []
        view = self._views.add(score.name, result, truth, origin, whole) | {"notes": notes}
        # Links stay as they are, so that the paths have the names that the user knows.
        photos = tuple(Path(os.path.abspath(x)) for x in (origin.before, origin.after)) if origin else ()  # noqa: PTH100
        sizes = (origin.before.stat().st_size, origin.after.stat().st_size) if origin else ()
        self._rows.append(Row(score.name, score, view=view, photos=photos, sizes=sizes))

    def __len__(self) -> int:
        return len(self._rows)

    def add_fault(self, name: str, fault: str) -> None:
        self._rows.append(Row(name, fault=fault, view={"key": f"fault{len(self._rows)}"}))

    @property
    def rows(self) -> list[Row]:
        """Faults first, then the most changed."""
        return sorted(self._rows, key=lambda row: -row.score.changed if row.score else -2)

    @property
    def scores(self) -> list[PairScore]:
        return [row.score for row in self._rows if row.score]

    def _index(self) -> dict[str, Any]:
        root, review = _common_folder(self._rows), None
        if any(row.photos for row in self._rows):
            review = {"version": REVIEW_VERSION, "root": str(root or ""), "command": _train_command(self._detector)}
        return {
            "model": self._detector.name,
            "threshold": float(self._detector.threshold),
            "labelled": any(score.counts for score in self.scores),
            "review": review,
            "assets": ASSETS,
            "colours": COLOURS,
            "pairs": [_entry(row, root) for row in self.rows],
        }

    def write(self, title: str, table: Table = (), plots: Mapping[str, str] | None = None) -> None:
        for name in _STATIC:
            self._output.write(f"{ASSETS}/{name}", (resources.files("scdjax.reports") / "static" / name).read_bytes())
        index = self._index()
        legend = _ERRORS if index["labelled"] else {"mask": "above the threshold"}
        sections = {"table": table, "plots": plots, "legend": legend, "kinds": KINDS, "scripts": _SCRIPTS}
        with self._output.writing("report.html") as page, self._output.writing("report.csv") as lines:
            render(page, "pairs.html", title=title, index=index, **sections)
            write_csv(lines, pair_table(self.rows))
