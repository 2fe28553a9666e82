"""The plots of report pages, as data URIs."""

import io
import math
import statistics
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from scdjax.reports.pages import data_uri

_COLUMNS = 4


def embedded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=100)
    return data_uri(buffer.getvalue(), "png")


def _curves(rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> str:
    lines = math.ceil(len(names) / _COLUMNS)
    figure = Figure((13, 2.4 * lines), layout="constrained")
    for place, name in enumerate(names, 1):
        # The first step's time is that of compiling.
        shown = [row for row in (rows[1:] if name == "seconds_per_step" else rows) if name in row]
        axes = figure.add_subplot(lines, _COLUMNS, place, title=name, xlabel="step")
        axes.plot([row["step"] for row in shown], [row[name] for row in shown], marker="." if len(shown) < 30 else "")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return embedded(figure)


def training_curves(rows: Sequence[Mapping[str, float]]) -> dict[str, str]:
    """By heading: a panel for each logged figure, against the step."""
    names = sorted({name for row in rows for name in row} - {"step"}, key=lambda name: (name != "loss", name))
    validation = [name for name in names if name.startswith("val/")]
    groups = {"Validation": validation, "Training": [name for name in names if name not in validation]}
    return {heading: _curves(rows, group) for heading, group in groups.items() if group}


def spread(groups: Mapping[str, Sequence[float]], name: str) -> str:
    """Each group's runs as dots, with their mean and standard deviation."""
    figure = Figure((10, 1 + 0.4 * len(groups)), layout="constrained")
    axes = figure.add_subplot(xlabel=name, ylim=(len(groups) - 0.5, -0.5))
    for place, values in enumerate(groups.values()):
        if values:
            axes.plot(values, [place] * len(values), ".", color="0.6")
            deviation = statistics.stdev(values) if len(values) > 1 else None
            axes.errorbar(statistics.fmean(values), place, xerr=deviation, fmt="o", color="C0", capsize=4)
    axes.set_yticks(range(len(groups)), list(groups), parse_math=False)
    return embedded(figure)


def precision_recall(curve: Mapping[str, Sequence[float]], marks: Mapping[str, float | None]) -> str:
    """`curve` has the `precision` and `recall` at each `threshold`. `marks` are thresholds to show on it, by name."""
    figure = Figure((5.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.plot(curve["recall"], curve["precision"], color="0.4")
    for (name, threshold), marker in zip(marks.items(), "oX", strict=False):
        if threshold is not None and curve["threshold"]:
            place = (np.interp(threshold, curve["threshold"], curve[key]) for key in ("recall", "precision"))
            axes.plot(*place, marker, markersize=8, label=f"{threshold:.2g}, {name}")
            axes.legend(frameon=False, loc="lower left")
    return embedded(figure)


def lines(panels: Mapping[str, Mapping[str, Sequence[float]]], ticks: Sequence[object], axis: str) -> str:
    """Scores along `ticks`: a panel for each group, and in it a line for each name."""
    figure = Figure((max(6.0, 3.25 * len(panels)), 3.4), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), place, title=title, xlabel=axis, ylim=(0, 1))
        for name, values in curves.items():
            axes.plot(list(map(str, ticks)), values, marker="o", label=name)
        axes.legend(frameon=False, loc="best")
    figure.axes[0].set_ylabel("score")
    return embedded(figure)
