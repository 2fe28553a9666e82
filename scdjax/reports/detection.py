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
from scdjax.evaluation.comparing import score_pair, totals, warn_of_unrelated
from scdjax.images.frame import Frame
from scdjax.inference import outputs
from scdjax.inference.detector import Detector
from scdjax.reports.gallery import REPORT_FILES, Gallery, check_report_folder

log = logging.getLogger(__name__)


class Job(NamedTuple):
    files: Files
    folder: Path


def _check_outputs(jobs: list[Job], output: Path) -> None:
    inputs = {path.resolve() for files, _ in jobs for path in (files.before, files.after, files.mask) if path}
    for files, folder in jobs:
        if folder.is_file() or (folder != output and files.name.lower() in REPORT_FILES):
            raise UserError(f"The results cannot go into {folder}, which is the name of a file. Rename one of them.")
        for name in outputs.ALWAYS + outputs.WHEN_WARPED:
            if (folder / name).resolve() in inputs:
                raise UserError(f"Writing to {output} would overwrite the input {folder / name}. Name another folder.")
    check_report_folder(output)


def find_jobs(before: Path, after: Path, labels: Path | None, output: Path) -> list[Job]:
    if absent := [path for path in (before, after, labels) if path and not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    if before.is_dir() or after.is_dir():
        jobs = [Job(files, output / files.name) for files in folders.pairs_in_folders(before, after, labels)]
    else:
        jobs = [Job(folders.pair_of_files(before, after, labels), output)]
    _check_outputs(jobs, output)
    return jobs


def detect_files(detector: Detector, jobs: list[Job], output: Path, mask_polarity: str = "auto") -> Gallery:
    """In a folder, a pair that cannot be read is reported and the others go on."""
    gallery = Gallery(output if len(jobs) > 100 else None)
    started: collections.deque[tuple[Job, np.ndarray | None]] = collections.deque()

    def readable() -> Iterator[tuple[Frame, Frame]]:
        for job in tqdm(jobs, "Comparing", leave=False, disable=len(jobs) == 1 or None):
            try:
                before, after, truth = checks.read_pair(job.files.pair(mask_polarity), masks=True)
            except UserError as error:
                if len(jobs) == 1:
                    raise
                log.error("%s", error)
                gallery.add_fault(job.files.name, str(error))
                continue
            started.append((job, truth))
            yield before, after

    for result in detector.detect_many(readable()):
        job, truth = started.popleft()
        outputs.write_result(result, job.folder)
        gallery.add(score_pair(job.files.name, result, truth), result, truth)
    counts = [score.counts for score in gallery.scores if score.counts]
    if len(counts) > 1:  # one pair may well be mostly change
        checks.check_polarity(sum(c.hits + c.misses for c in counts), sum(map(sum, counts)), mask_polarity)
    warn_of_unrelated(gallery.scores)
    gallery.write(output, "Changes", [totals(gallery.scores)] if gallery.labelled else [])
    return gallery
