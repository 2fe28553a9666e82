"""The lines of report.csv, one for each pair."""

from collections.abc import Sequence
from typing import Protocol

from scdjax.evaluation.comparing import PairScore
from scdjax.inference.kinds import KINDS


class Row(Protocol):
    """A pair with its score, or with the fault for which it has none."""

    @property
    def name(self) -> str: ...

    @property
    def score(self) -> PairScore | None: ...

    @property
    def fault(self) -> str | None: ...


def _cells(score: PairScore) -> dict[str, object]:
    cells = {key: getattr(score, key) for key in ("changed", "common_view", "alignment", "move", "bands", "trained_on")}
    if score.counts:
        cells |= {key: getattr(score.counts, key) for key in ("f1", "hits", "misses", "false_alarms")}
    if score.object_counts:
        cells["object_f1"] = score.object_counts.f1
    if score.kinds:
        cells |= {"objects": sum(score.kinds.values())} | {f"objects_{kind}": n for kind, n in score.kinds.items()}
    return cells


def pair_table(rows: Sequence[Row]) -> list[dict[str, object]]:
    """A column that only some pairs have is there if any does."""
    lines = [_cells(row.score) if row.score else {} for row in rows]
    optional = ("f1", "hits", "misses", "false_alarms", "object_f1")
    columns = [
        *("changed", "common_view", "alignment", "move"),
        *(key for key in ("bands", "trained_on") if any(line.get(key) for line in lines)),
        *(key for key in optional if any(key in line for line in lines)),
        *("objects", *(f"objects_{kind}" for kind in KINDS)),
    ]
    return [
        {"name": row.name, **{key: line.get(key) for key in columns}, "fault": row.fault}
        for row, line in zip(rows, lines, strict=True)
    ]
