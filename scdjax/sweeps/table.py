"""A sweep's results: the mean and spread of each setting over its seeds and folds."""

import collections
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from etils import epath

from scdjax.reports import plots
from scdjax.reports.pages import write_csv, write_page
from scdjax.sweeps.plan import Job

_REPEATS = ("seed", "data.fold")
_FIGURES = ("f1", "f1_pooled", "precision", "recall", "miou", "epe", "mpc", "rpc", "loss")


def _figures(result: Mapping[str, Any]) -> dict[str, float]:
    found = {name: result.get(name) for name in _FIGURES}
    found |= {f"rpc_severity{level}": each["rpc"] for level, each in result.get("severities", {}).items()}
    found |= {
        f"{name}_yaw{yaw}": each[name] for yaw, each in result.get("viewpoint", {}).items() for name in ("f1", "miou")
    }
    return {name: value for name, value in found.items() if value is not None}


def _columns(rows: Iterable[Mapping[str, object]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def write_table(trials: list[Job], folder: epath.Path) -> list[dict[str, object]]:
    """Writes results.csv, trials.csv and report.html, and returns the table in brief, with published figures."""
    raw = {job: job.result or {} for job in trials}
    results = {job: _figures(result) for job, result in raw.items()}
    swept, figures = _columns(job.settings for job in trials), _columns(results.values())
    published = _columns(job.published for job in trials)
    scored = any("split" in result for result in raw.values())
    named = all("name" in job.settings for job in trials)
    keys = ["name"] if named else [key for key in swept if key not in _REPEATS]
    groups = collections.defaultdict(list)
    for job in trials:
        groups[tuple(job.settings.get(key) for key in keys)].append(job)

    compared = {key.split(".")[1] for key in published}
    leading = [name for name in figures if name in compared or name == "f1" or name.startswith("rpc")] or figures
    table, brief, samples = [], [], collections.defaultdict[str, dict[str, list[float]]](dict)
    for setting, jobs in groups.items():
        row, runs = dict(zip(keys, setting, strict=True)), [results[job] for job in jobs]
        label = ", ".join(str(value) if named else f"{key}={value}" for key, value in row.items() if value is not None)
        row |= {"runs": sum(map(bool, runs)), "unfinished": runs.count({})}
        if scored:
            row["split"] = " ".join(sorted({raw[job]["split"] for job in jobs if "split" in raw[job]}))
        short, theirs = dict(row), {key: jobs[0].published.get(key) for key in published}
        for name in figures:
            values = samples[name][label or "all"] = [run[name] for run in runs if name in run]
            mean = row[f"{name}_mean"] = statistics.fmean(values) if values else None
            spread = row[f"{name}_std"] = statistics.stdev(values) if len(values) > 1 else None
            if name in leading:
                short[name] = mean if spread is None else f"{mean:.4f} +- {spread:.4f}"
        table.append(row | theirs)
        brief.append(short | theirs)

    write_csv(folder / "results.csv", table)
    write_csv(
        folder / "trials.csv",
        [
            {
                "folder": job.folder.name,
                **{key: job.settings.get(key) for key in swept},
                **({"split": raw[job].get("split")} if scored else {}),
                **{n: result.get(n) for n in figures},
            }
            for job, result in results.items()
        ],
    )
    data = sorted({job.scoring["data"] or job.config.data.path for job in trials})
    splits = sorted({f"{result['split']} split" for result in raw.values() if "split" in result})
    note = f"Mean and sample standard deviation over seeds and folds, at the last step: {', '.join(data + splits)}."
    shown: list[str] = [name for name in ("f1", "rpc", "epe", "loss") if name in figures]
    charts = {name: plots.spread(samples[name], name) for name in shown}
    write_page(folder / "report.html", f"Sweep: {folder.name}", note=note, table=brief, plots=charts)
    return brief
