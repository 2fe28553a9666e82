"""`scdjax detect`: a pair of files or of folders, to result files and a report."""

import collections
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from scdjax.data import checks, folders
from scdjax.data.layouts import Files
from scdjax.errors import UserError
from scdjax.evaluation.comparing import scores_of
from scdjax.images.frame import Frame
from scdjax.inference import outputs
from scdjax.inference.detector import Detector
from scdjax.reports import rows as report_rows
from scdjax.reports.rows import Row

log = logging.getLogger(__name__)


class Job(NamedTuple):
    files: Files
    folder: Path


def _check_outputs(jobs: list[Job], output: Path) -> None:
    inputs = {path.resolve() for files, _ in jobs for path in (files.before, files.after, files.mask) if path}
    for files, folder in jobs:
        if folder.is_file() or (folder != output and files.name.lower() in report_rows.REPORT_FILES):
            raise UserError(f"The results cannot go into {folder}, which is the name of a file. Rename one of them.")
        for name in outputs.ALWAYS + outputs.WHEN_WARPED:
            if (folder / name).resolve() in inputs:
                raise UserError(f"Writing to {output} would overwrite the input {folder / name}. Name another folder.")
    report_rows.check_report_folder(output)


def find_jobs(before: Path, after: Path, labels: Path | None, output: Path) -> list[Job]:
    if absent := [path for path in (before, after, labels) if path and not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    if before.is_dir() or after.is_dir():
        jobs = [Job(files, output / files.name) for files in folders.pairs_in_folders(before, after, labels)]
    else:
        jobs = [Job(folders.pair_of_files(before, after, labels), output)]
    _check_outputs(jobs, output)
    return jobs


def detect_files(detector: Detector, jobs: list[Job], output: Path, mask_polarity: str = "auto") -> list[Row]:
    """In a folder, a pair that cannot be read is reported and the others go on."""
    rows: list[Row] = []
    started: collections.deque[tuple[Job, np.ndarray | None]] = collections.deque()

    def readable() -> Iterator[tuple[Frame, Frame]]:
        for job in tqdm(jobs, "Comparing", leave=False, disable=len(jobs) == 1 or None):
            try:
                before, after, truth = checks.read_pair(job.files.pair(mask_polarity), masks=True)
            except UserError as error:
                if len(jobs) == 1:
                    raise
                log.error("%s", error)
                rows.append(Row(job.files.name, fault=str(error)))
                continue
            started.append((job, truth))
            yield before, after

    for result in detector.detect_many(readable()):
        job, truth = started.popleft()
        outputs.write_result(result, job.folder)
        row = report_rows.describe(job.files.name, result, truth, result.valid)
        report_rows.illustrate(row, result, truth, output if len(jobs) > 100 else None, len(rows))
        rows.append(row)
    counts = [row.counts for row in rows if row.counts]
    if len(counts) > 1:  # one pair may well be mostly change
        checks.check_polarity(sum(c.hits + c.misses for c in counts), sum(map(sum, counts)), mask_polarity)
    report_rows.warn_of_unrelated(rows)
    report_rows.write_report(output, "Changes", rows, [scores_of(rows)] if any(row.counts for row in rows) else [])
    return rows
