"""One pair's line in a report."""

import dataclasses
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scdjax.errors import UserError, listing
from scdjax.evaluation.scores import Counts, count
from scdjax.files import write_atomically
from scdjax.images.writing import encode
from scdjax.inference import pictures
from scdjax.inference.result import Result
from scdjax.reports.pages import Table, data_uri, write_csv, write_page

log = logging.getLogger(__name__)
REPORT_FILES = ("report.html", "report.csv")
THUMBNAILS = ".thumbnails"


@dataclasses.dataclass
class Row:
    name: str
    shape: tuple[int, ...] = (0, 0)
    changed: float = 0.0
    """As a share of the common view."""
    common_view: float = 0.0
    alignment: str = ""
    counts: Counts | None = None
    end_point_error: float | None = None
    pictures: dict[str, str] = dataclasses.field(default_factory=dict)
    fault: str | None = None


def describe(name: str, result: Result, truth: np.ndarray | None, scored: np.ndarray | bool) -> Row:
    seen = int(np.count_nonzero(result.valid))
    counts = None if truth is None else count(result.mask, truth, scored)
    changed = int(np.count_nonzero(result.mask)) / max(seen, 1)
    return Row(name, result.mask.shape, changed, seen / result.valid.size, result.alignment.status, counts)


def illustrate(row: Row, result: Result, truth: np.ndarray | None, folder: Path | None = None, number: int = 0) -> None:
    """Gives the row its pictures: inside the page or, so that a page of thousands stays light, as files in `folder`."""
    side = 1024 if row.shape[1] > 2.5 * row.shape[0] else 640
    shown = result.pictures(side, truth)
    for place, (caption, image) in enumerate(shown.items()):
        content = encode(image, ".jpg")
        row.pictures[caption] = f"{THUMBNAILS}/{number}-{place}.jpg" if folder else data_uri(content, "jpeg")
        if folder:
            write_atomically(folder / row.pictures[caption], content)


def gallery(rows: Sequence[Row]) -> dict[str, object]:
    """The sections of a page that show these rows."""
    legend = {"change": pictures.CHANGE}
    if any(row.counts for row in rows):
        legend = {"hit": pictures.HIT, "miss": pictures.MISS, "false alarm": pictures.FALSE_ALARM}
    return {"rows": _ranked(rows), "legend": legend | {"not compared": (40, 40, 40)}}


def _ranked(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.fault is None, -row.changed))


def write_report(
    folder: Path, title: str, rows: Sequence[Row], scores: Table = (), plots: dict[str, str] | None = None
) -> None:
    def line(row: Row) -> dict[str, object]:
        cells = {key: None if row.fault else getattr(row, key) for key in ("changed", "common_view", "alignment")}
        if any(other.counts for other in (row, labelled)):
            cells |= {key: getattr(row.counts, key, None) for key in ("f1", "hits", "misses", "false_alarms")}
        return {"name": row.name, **cells, "fault": row.fault}

    labelled = next((row for row in rows if row.counts), rows[0])
    write_page(folder / "report.html", title, table=scores, plots=plots, **gallery(rows))
    write_csv(folder / "report.csv", [line(row) for row in _ranked(rows)])


def warn_of_unrelated(rows: Sequence[Row]) -> None:
    if names := [row.name for row in rows if row.alignment == "no_common_view"]:
        log.warning("The photos of these pairs seem to share no view, and were compared as they lie:%s", listing(names))


def check_report_folder(folder: Path) -> None:
    if (folder / "config.json").exists() and (folder / "report.html").exists():
        raise UserError(f"{folder} is a run, whose report this would overwrite. Name another output folder.")
