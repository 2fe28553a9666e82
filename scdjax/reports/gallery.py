"""The part of a report that shows pairs: a row of pictures for each, and a line in the CSV file."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from scdjax.alignment.aligner import DOUBTS
from scdjax.evaluation.comparing import PairScore
from scdjax.images.writing import encode
from scdjax.inference import pictures
from scdjax.inference.objects import count_kinds
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder
from scdjax.reports.pages import Table, data_uri, write_csv, write_page
from scdjax.reports.pair_table import pair_table

REPORT_FILES = ("report.html", "report.csv")
THUMBNAILS = ".thumbnails"
_SIDE, _PANORAMA_SIDE = 640, 1024  # pixels; a panorama has the page's whole width
_PANORAMA_ASPECT = 2.5


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    score: PairScore | None = None
    pictures: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Addresses by caption."""
    panorama: bool = False
    fault: str | None = None
    """Why there is no score."""


class Gallery:
    """Pictures go `inline` in the page or, so that a page of thousands stays light, as files into `output`."""

    def __init__(self, output: OutputFolder | None = None, *, inline: bool = True) -> None:
        self._output, self._inline = output, inline
        self._rows: list[Row] = []

    def add(self, score: PairScore, result: Result, truth: np.ndarray | None) -> None:
        score = dataclasses.replace(score, kinds=score.kinds or count_kinds(result.objects))
        panorama, addresses = result.shape[1] > _PANORAMA_ASPECT * result.shape[0], {}
        for place, (caption, image) in enumerate(result.pictures(_PANORAMA_SIDE if panorama else _SIDE, truth).items()):
            content = encode(image, ".jpg")
            if self._output and not self._inline:
                addresses[caption] = f"{THUMBNAILS}/{len(self._rows)}-{place}.jpg"
                self._output.write(addresses[caption], content)
            else:
                addresses[caption] = data_uri(content, "jpeg")
        self._rows.append(Row(score.name, score, addresses, panorama))

    def __len__(self) -> int:
        return len(self._rows)

    def add_fault(self, name: str, fault: str) -> None:
        self._rows.append(Row(name, fault=fault))

    @property
    def rows(self) -> list[Row]:
        """Faults first, then the most changed."""
        return sorted(self._rows, key=lambda row: -row.score.changed if row.score else -2)

    @property
    def scores(self) -> list[PairScore]:
        return [row.score for row in self._rows if row.score]

    @property
    def labelled(self) -> bool:
        return any(score.counts for score in self.scores)

    def sections(self) -> dict[str, object]:
        """For `write_page`."""
        legend = {"change": pictures.CHANGE}
        if self.labelled:
            legend = {
                "true positive": pictures.HIT,
                "false negative": pictures.MISS,
                "false positive": pictures.FALSE_ALARM,
            }
        return {"rows": self.rows, "doubts": DOUBTS, "legend": legend | {"not compared": pictures.NOT_COMPARED}}

    def write(self, title: str, table: Table = (), plots: Mapping[str, str] | None = None) -> None:
        assert self._output
        with self._output.writing("report.html") as page, self._output.writing("report.csv") as lines:
            write_page(page, title, table=table, plots=plots, **self.sections())
            write_csv(lines, pair_table(self.rows))
