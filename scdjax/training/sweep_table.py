"""A sweep's results: the mean and spread of each setting over its seeds and folds."""

import collections
import statistics

from etils import epath

from scdjax.evaluation import plots
from scdjax.evaluation.pages import write_csv, write_page
from scdjax.training.sweep_plan import Job

_REPEATS = ("seed", "data.fold")
_FIGURES = ("f1", "f1_pooled", "precision", "recall", "miou", "epe", "loss")


def write_table(trials: list[Job], folder: epath.Path) -> None:
    """Writes results.csv, trials.csv and report.html."""
    results = {job: job.result or {} for job in trials}
    swept = list(dict.fromkeys(key for job in trials for key in job.settings))
    keys = [key for key in swept if key not in _REPEATS]
    figures = [name for name in _FIGURES if any(name in result for result in results.values())]
    groups = collections.defaultdict(list)
    for job, result in results.items():
        groups[tuple(job.settings.get(key) for key in keys)].append(result)

    table, samples = [], collections.defaultdict[str, dict[str, list[float]]](dict)
    for setting, runs in groups.items():
        row = dict(zip(keys, setting, strict=True))
        label = ", ".join(f"{key}={value}" for key, value in row.items() if value is not None) or "all"
        row |= {"runs": sum(map(bool, runs)), "unfinished": runs.count({})}
        for name in figures:
            values = samples[name][label] = [run[name] for run in runs if name in run]
            row[f"{name}_mean"] = statistics.fmean(values) if values else None
            row[f"{name}_std"] = statistics.stdev(values) if len(values) > 1 else None
        table.append(row)

    write_csv(folder / "results.csv", table)
    write_csv(
        folder / "trials.csv",
        [
            {
                "folder": job.folder.name,
                **{key: job.settings.get(key) for key in swept},
                **{n: result.get(n) for n in figures},
            }
            for job, result in results.items()
        ],
    )
    splits = sorted({result["split"] for result in results.values() if "split" in result})
    note = "Mean and sample standard deviation over seeds and folds, at the last step" + "".join(
        f", on the {s} split" for s in splits
    )
    charts: dict[str, str] = {name: plots.spread(samples[name], name) for name in ("f1", "epe", "loss") if name in figures}
    write_page(folder / "report.html", f"Sweep: {folder.name}", note=f"{note}.", table=table, plots=charts)
