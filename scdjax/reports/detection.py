"""`scdjax detect`: a pair of files or of folders, to result files and a report."""

import collections
import dataclasses
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tqdm import tqdm

from scdjax.data import checks, folders
from scdjax.data.fingerprints import already_seen, fingerprint
from scdjax.data.pairs import Files
from scdjax.errors import UserError
from scdjax.evaluation.comparing import PairScore, score_pair, totals, warn_of_unrelated
from scdjax.images.frame import Frame
from scdjax.images.reading import open_pair
from scdjax.images.resizing import resize_labels
from scdjax.inference import outputs
from scdjax.inference.detector import Detector
from scdjax.inference.ignoring import Ignore
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder
from scdjax.reports.gallery import REPORT_FILES, Gallery
from scdjax.reports.large_rasters import compare_by_windows
from scdjax.reports.pair_views import ASSETS, Origin, Whole

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Job:
    """The pairs to compare, and a folder that can take their results."""

    pairs: dict[str, Files]
    """By the prefix of their outputs: a subfolder with its slash or, for a single pair, nothing."""
    output: OutputFolder


def plan(before: Path, after: Path, labels: Path | None, folder: Path, ignore: Path | None = None) -> Job:
    if absent := [path for path in (before, after, labels) if path and not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    ignoring = Ignore(ignore) if ignore else None
    masks = ignoring.files if ignoring else []
    if before.is_dir() or after.is_dir():
        if folder.resolve() in (before.resolve(), after.resolve()):
            raise UserError(f"{folder} holds the photos, and results there would be taken for more. Name another.")
        pairs = {f"{files.name}/": files for files in folders.pairs_in_folders(before, after, labels, masks)}
    else:
        pairs = {"": folders.pair_of_files(before, after, labels)}
    if clashes := [prefix for prefix in pairs if prefix.partition("/")[0].lower() in (*REPORT_FILES, ASSETS)]:
        raise UserError(f"The results of {clashes[0][:-1]} would have the name of the report. Rename its photos.")
    inputs = [path for f in pairs.values() for path in (f.before, f.after, f.mask, f.scored) if path]
    if ignoring:
        ignoring.check_names([files.name for files in pairs.values()])
    output = OutputFolder(folder, [*inputs, *masks])
    output.check([*REPORT_FILES, *(prefix + name for prefix in pairs for name in outputs.ALWAYS)])
    return Job(pairs, output)


class _Detection:
    def __init__(self, detector: Detector, job: Job, mask_polarity: str) -> None:
        self._detector, self._job, self._mask_polarity = detector, job, mask_polarity
        self.gallery = Gallery(job.output, detector)
        self._started: collections.deque[tuple[str, np.ndarray | None]] = collections.deque()

    def run(self) -> None:
        for result in self._detector.compare_many(self._whole_pairs()):
            prefix, truth = self._started.popleft()
            outputs.write_result(result, self._job.output, prefix)
            self._add(prefix, score_pair(self._job.pairs[prefix].name, result, truth), result, truth)

    def _whole_pairs(self) -> Iterator[OpenPair]:
        """The pairs that fit in memory. Larger ones are dealt with on the way, and so are those that cannot be read."""
        single = "" in self._job.pairs
        one_first = len({files.before for files in self._job.pairs.values()}) == 1 < len(self._job.pairs)
        for prefix, files in tqdm(self._job.pairs.items(), "Comparing", leave=False, disable=single or None):
            try:
                pair = self._detector.open(files.before, files.after, files.name)
                truth = checks.read_mask_of(files.pair(self._mask_polarity), pair.before.shape)
                if not (isinstance(pair.before, Frame) and isinstance(pair.after, Frame)):
                    self._by_windows(prefix, pair, truth)
                    continue
            except UserError as error:
                if single:
                    raise
                if one_first:  # raises if that photo is at fault, since every pair would then fail alike
                    open_pair(files.before, files.before, bands=self._detector.bands)
                log.error("%s", error)
                self.gallery.add_fault(files.name, str(error))
                continue
            self._started.append((prefix, truth))
            yield pair

    def _by_windows(self, prefix: str, pair: OpenPair, truth: np.ndarray | None) -> None:
        found = compare_by_windows(self._detector, pair, truth, self._job.pairs[prefix].name, self._job.output, prefix)
        truth = None if truth is None else resize_labels(truth, found.overview.shape)
        self._add(prefix, found.score, found.overview, truth, Whole(pair.before.shape, found.objects))

    def _add(
        self, prefix: str, score: PairScore, result: Result, truth: np.ndarray | None, whole: Whole | None = None
    ) -> None:
        known = self._detector.model.trained_on
        if score.counts and known is not None and len(known):
            before, after = result.frames
            assert isinstance(before, Frame) and isinstance(after, Frame)
            score = dataclasses.replace(score, trained_on=already_seen(fingerprint(before, after)[None], known).item())
        files = self._job.pairs[prefix]
        self.gallery.add(score, result, truth, Origin(files.before, files.after, prefix), whole)


def detect_files(detector: Detector, job: Job, mask_polarity: str = "auto") -> Gallery:
    """Replaces the folder's earlier results. Of many pairs, one that cannot be read is reported, and the rest go on."""
    job.output.clear()
    detection = _Detection(detector, job, mask_polarity)
    detection.run()
    scores = detection.gallery.scores
    counts = [score.counts for score in scores if score.counts]
    reviewed = any(files.pair().from_review for files in job.pairs.values())
    if len(counts) > 1 and not reviewed:  # one pair may well be mostly change, and so may a review
        checks.check_polarity(sum(c.hits + c.misses for c in counts), sum(map(sum, counts)), mask_polarity)
    warn_of_unrelated(scores)
    unseen = [score for score in scores if score.counts and not score.trained_on]
    if trained := len(counts) - len(unseen):
        log.warning("The model has trained on %d of the labelled pairs, which are left out of the totals.", trained)
    detection.gallery.write("Changes", [totals(unseen) | {"left_out_trained": trained}] if unseen else [])
    return detection.gallery
