"""Running a sweep: each job in a process of its own, so that one's failure or memory never reaches another."""

import contextlib
import json
import logging
import os
import queue
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import filelock

from scdjax import files
from scdjax.sweeps.plan import Job, Plan
from scdjax.training.signals import Stopped, deferred_signals

log = logging.getLogger(__name__)


def _score(job: Job) -> dict[str, object]:
    """The last loss and, for a detector with labelled pairs to score, its scores."""
    from scdjax.data.pairs import has_folds
    from scdjax.data.sources import open_pairs
    from scdjax.data.splits import open_splits
    from scdjax.evaluation.protocol import evaluate
    from scdjax.inference.detector import Detector
    from scdjax.models.base import ChangeModel
    from scdjax.training.logs import read_metrics
    from scdjax.weights import model_file

    result: dict[str, object] = {"loss": read_metrics(job.folder)[-1]["loss"]}
    model, data, options = model_file.load(job.folder), job.config.data, dict(job.scoring)
    other, align, split = options.pop("data"), options.pop("align"), options.pop("split")
    if not isinstance(model.network, ChangeModel):
        return result
    if other:
        options["with_trained"] = False if split == "auto" else None
        split = split if split != "auto" else "all" if has_folds(open_pairs(other)) else "test"
        return result | evaluate(Detector(model, align=align), other, split=split, **options)
    if split == "auto":
        # A sweep is for choosing, so it scores the validation split where the set has one.
        splits = open_splits(data)
        split, pairs = ("val", splits.val) if splits.val else ("test", splits.test)
        if not any(pair.mask for pair in pairs):
            return result
    return result | evaluate(Detector(model, align=align), data.path, split=split, mask_polarity=data.mask, **options)


def run_here(job: Job) -> None:
    """Trains and scores a job, after what it needs. Jobs of a Slurm array that need one stage wait for the first."""
    from scdjax.training.loop import train

    for need in job.needs:
        run_here(need)
    job.folder.mkdir(parents=True, exist_ok=True)
    remote = files.is_remote(job.folder)
    with contextlib.nullcontext() if remote else filelock.FileLock(Path(job.folder) / ".sweep.lock"):
        if job.result is None:
            if not (job.folder / "report.html").exists():  # the last file that a run writes
                train(job.config, job.folder)
            files.write_atomically(job.result_file, json.dumps(_score(job)) + "\n")


def visible_gpus() -> list[str]:
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    found = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True)
    return [] if found.returncode else found.stdout.split()


def run_all(plan: Plan, arguments: list[str], gpus: list[str], at_once: int = 1) -> list[Job]:
    """Runs the unfinished jobs, `at_once` on each GPU or else on the CPU, and returns those that failed.

    `arguments` are those of the command line that made the plan.
    """
    free: queue.Queue[dict[str, str]] = queue.Queue()
    sharing = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if at_once > 1 else {}  # or the first takes all the memory
    for setting in ([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in gpus] or [{}]) * at_once:
        free.put(setting | sharing)
    started: dict[Job, Future[bool]] = {}

    def run(job: Job) -> bool:
        if job.result is not None:
            return True
        if not all(started[need].result() for need in job.needs) or received:
            log.error("Not started: %s", job)
            return False
        setting = free.get()
        log.info("Running %s", job)
        command = [sys.executable, "-m", "scdjax", *arguments, f"--trial={plan.jobs.index(job)}"]
        with tempfile.TemporaryFile() as output:
            with subprocess.Popen(command, env=os.environ | setting, stdout=output, stderr=output) as process:
                while process.poll() is None and not received:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.2)
                process.terminate()
            free.put(setting)
            output.seek(0)
            files.write_atomically(job.folder / "output.log", text := output.read())
        if process.returncode and not received:
            log.error(
                "Failed: %s\n  %s\n  See %s",
                job,
                text.decode(errors="replace").strip().rpartition("\n")[2],
                job.folder / "output.log",
            )
        return process.returncode == 0

    def depth(job: Job) -> int:
        return 1 + max(map(depth, job.needs), default=0)

    with deferred_signals() as received, ThreadPoolExecutor(free.qsize()) as pool:
        for job in sorted(plan.stages + plan.trials, key=depth):
            started[job] = pool.submit(run, job)
        failed = [job for job, future in started.items() if not future.result()]
    if received:
        log.warning("Stopped. Run the same command again to go on.")
        raise Stopped(128 + received[0])
    return failed
