"""One function a command. Each imports only what it needs: JAX, orbax and TFDS each take a second or more."""

import importlib
import json
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from scdjax import api, config, runtime
from scdjax.errors import UserError

if TYPE_CHECKING:
    from scdjax.inference.detector import Detector

_DEFAULT_DETECTOR_BYTES = 700 * 2**20  # a little under what its weights and scratch space take on a CPU
_MOST_EVENTS = 20  # in the terminal


def _detector(args: Namespace) -> "Detector":
    options = ("align", "aligner", "scale", "threshold", "precision", "batch_size", "bands", "ignore", "min_area")
    detector = api.load(args.model, **{key: getattr(args, key) for key in options})
    if not any(runtime.cache_dir().glob("compiled/*")):
        print("The first run compiles the network, which takes some seconds. Later runs reuse that.", file=sys.stderr)
    return detector


def _text(value: object) -> str:
    if isinstance(value, dict):
        return "  ".join(f"{name} {_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return "  ".join(map(_text, value))
    return f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)


def _print_scores(scores: dict[str, object]) -> None:
    for name, value in scores.items():
        if name == "pr_curve":  # the JSON and the report have it
            continue
        if name == "suggested_threshold" and value is None:
            value = "none: that needs validation pairs with change, in val/ or a model's data.val_fold"
        lines = (
            [f"{key:<18}{_text(each)}" for key, each in value.items()] if isinstance(value, dict) else [_text(value)]
        )
        for place, line in enumerate(lines):
            print(f"{'' if place else name:>19}  {line}")


def _print_table(table: list[dict[str, object]]) -> None:
    lines = [list(table[0]), *([_text(value) for value in row.values()] for row in table)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def run_detect(args: Namespace) -> int:
    if args.model is None:
        runtime.map_memory_ahead(_DEFAULT_DETECTOR_BYTES)
    from scdjax.inference.reuse import ReusingDetector
    from scdjax.reports.detection import detect_files, plan

    job = plan(args.before, args.after, args.labels, args.output, args.ignore)
    detector = _detector(args)
    if args.before.is_file() and args.ignore:  # so that a mask that does not fit leaves earlier results as they are
        detector.open(args.before, args.before, next(iter(job.pairs.values())).name)
    if args.before.is_file() and args.after.is_dir():
        detector = ReusingDetector(detector)
    scores = detect_files(detector, job, args.mask).scores
    if bands := next((score.bands for score in scores if score.bands), None):
        print(f"Read {bands}{'' if len(job.pairs) == 1 else ' (the first raster; report.csv has each)'}.")
    summary = f"{len(scores)} of {len(job.pairs)} pairs compared"
    if len(job.pairs) == len(scores) == 1:
        (score,) = scores
        summary = f"{score.changed:.1%} of the common view changed ({score.move}; {score.common_view:.0%} compared)"
    elif scores:
        moved, view = sum(s.alignment == "aligned" for s in scores), sum(s.common_view for s in scores) / len(scores)
        summary += f" ({moved} moved by alignment; {view:.0%} of the view compared, on average)"
    print(f"{summary}. See {args.output / 'report.html'}")
    return int(len(scores) < len(job.pairs))


def run_series(args: Namespace) -> None:
    found = api.series(args.folder, _detector(args), against=args.against, persist=args.persist, output=args.output)
    if listed := found.events[:_MOST_EVENTS]:
        columns = ("kind", "first", "last", "area")
        _print_table([{key: getattr(each, key) for key in columns} | {"bbox": list(each.bbox)} for each in listed])
    if found.left_early:
        print(f"Taken for passers-by in {found.reference}, since they left so soon: {len(found.left_early)}.")
    passed = sum(bool(photo.passed_over) for photo in found.photos)
    events = f"{len(found.events)} event{'s' * (len(found.events) != 1)}"
    photos = f"{len(found.photos)} photos{f' ({passed} passed over)' if passed else ''}"
    print(f"{events} in {photos}. See {args.output / 'report.html'}")


def run_train(args: Namespace) -> None:
    settings = config.load(args.config, args.overrides)
    api.train(settings, args.workdir)
    print(f"Done. See {args.workdir.rstrip('/')}/report.html")


def run_sweep(args: Namespace) -> int:
    from scdjax.files import resolve
    from scdjax.sweeps import run as sweep_run
    from scdjax.sweeps.plan import Plan
    from scdjax.sweeps.table import write_table

    folder, failed = resolve(args.workdir), []
    plan = Plan(args.config, folder, args.overrides, small=args.small)
    if args.dry_run:
        for index, job in enumerate(plan.jobs):
            print(f"{'trial' if job in plan.trials else 'stage'} {index:<4}{'done ' if job.result else 'to do'}  {job}")
        return 0
    if args.trial is None:
        again = [
            *(f"--plugin={module}" for module in args.plugin),
            "sweep",
            f"--config={args.config}",
            f"--workdir={folder}",
            *["--small"] * args.small,
            *(f"--config.{k}={v}" for k, v in args.overrides.items()),
        ]
        if args.jobs < 1:
            raise UserError(f"--jobs is {args.jobs}. It must be at least 1.")
        gpus = args.gpus.split(",") if args.gpus else sweep_run.visible_gpus()
        failed = sweep_run.run_all(plan, again, gpus, args.jobs)
    elif 0 <= args.trial < len(plan.jobs):
        sweep_run.run_here(plan.jobs[args.trial])
    else:
        raise UserError(f"There is no trial {args.trial}: this sweep has 0 to {len(plan.trials) - 1}.")
    _print_table(write_table(plan.trials, folder))
    done = sum(bool(job.result) for job in plan.trials)
    print(f"{done} of {len(plan.trials)} trials are done. See {folder / 'report.html'}")
    return int(bool(failed))


def run_export(args: Namespace) -> None:
    from scdjax.inference.export import export

    export(args.model, args.output, part=args.part, shape=args.size and tuple(args.size))
    print(f"Wrote {args.output}")


def run_import(args: Namespace) -> None:
    from scdjax.inference.export import import_file

    options = {key: value for key in ("refinement", "output_stride") if (value := getattr(args, key)) is not None}
    model = import_file(args.file, args.output, **options)
    print(f"Wrote {args.output}:", model)


def run_evaluate(args: Namespace) -> None:
    report = args.output
    if (args.corruptions or args.viewpoint) and not report and args.model and Path(args.model).is_dir():
        report = Path(args.model) / "robustness"
    options = {key: getattr(args, key) for key in ("split", "fold", "mask", "limit", "corruptions", "viewpoint")}
    scores = api.evaluate(_detector(args), args.data, output=report, **options)
    if args.json:
        print(json.dumps(scores))
    else:
        _print_scores(scores)
    if report:
        print(f"See {report / 'report.html'}", file=sys.stderr)


def run_prepare(args: Namespace) -> None:
    count = importlib.import_module("scdjax.data_prep.builder").prepare(
        args.path, args.output, mask_polarity=args.mask, fold=args.fold, bands=args.bands
    )
    print(f"Prepared {count} pairs in {args.output}")


def run_views(args: Namespace) -> None:
    make = importlib.import_module("scdjax.data_prep.views").make_views
    count = make(
        args.path,
        args.output,
        headings=args.headings,
        yaw=args.yaw,
        field_of_view=args.fov,
        seed=args.seed,
        bands=args.bands,
        mask_polarity=args.mask,
    )
    print(f"Wrote {count} pairs to {args.output}")


def run_demo(args: Namespace) -> None:
    from scdjax.training.demo import demo

    _print_scores(demo(args.workdir, args.steps))
    print(f"See {args.workdir.rstrip('/')}/report.html")


def run_check(args: Namespace) -> int:
    from scdjax.reports.check import summary
    from scdjax.training.check.run import check

    report = check(args.only)
    if args.json:
        print(json.dumps(report))
    else:
        table, verdict = summary(report)
        _print_table(table)
        print(verdict)
    return int(not report["ok"])
