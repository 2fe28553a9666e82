"""`scdjax detect` for a raster that does not fit in memory: its files and scores, window by window."""

import dataclasses
from typing import NamedTuple

import numpy as np

from scdjax.evaluation.comparing import PairScore, joined, score_pair
from scdjax.evaluation.scores import count_objects, unmarked
from scdjax.inference import outputs
from scdjax.inference.blocks import Assembly
from scdjax.inference.detector import Detector
from scdjax.inference.objects import ChangedObject, count_kinds
from scdjax.inference.open_pair import OpenPair
from scdjax.inference.result import Result
from scdjax.inference.seams import ObjectJoiner
from scdjax.output_folder import OutputFolder

_OVERVIEW_SIDE = 2048  # pixels, of overlay.png


class ComparedRaster(NamedTuple):
    score: PairScore
    overview: Result
    """Reduced, and only for pictures."""
    objects: list[ChangedObject]
    """In the raster's own pixels."""


def compare_by_windows(
    detector: Detector, pair: OpenPair, truth: np.ndarray | None, name: str, output: OutputFolder, prefix: str
) -> ComparedRaster:
    """Writes the pair's files into `output`, under `prefix`."""
    shape, georeference = pair.before.shape, pair.before.georeference
    alignment, overview = detector.aligner(pair.before, pair.after), Assembly(pair, _OVERVIEW_SIDE)
    joiner, scores = ObjectJoiner(shape), []
    scored = None if truth is None else np.zeros(shape, bool)
    with outputs.geotiffs(output, prefix, shape, georeference, ("probability", "valid")) as write:
        for window, part in detector.compare_blocks(pair, alignment):
            write(window, part)
            overview.add(window, part)
            joiner.add(window, part)
            scores.append((score_pair(name, part, None if truth is None else truth[window.slices]), window))
            if scored is not None:
                scored[window.slices] = part.scored
    # Only now is the area of a region on a seam known, and so which are specks.
    found = joiner.objects()
    objects = [each for each in found if each.area >= detector.min_area]
    regions = [region for each in objects for region in each.regions]
    outputs.write_mask_of(regions, [window for _, window in scores], output, prefix, shape, georeference)
    outputs.write_objects(objects, output, f"{prefix}objects", georeference)
    result = overview.result(alignment, detector.threshold)
    outputs.write_overlay(result, output, prefix)
    score = joined(scores)
    changed = score.changed * sum(each.area for each in objects) / max(sum(each.area for each in found), 1)
    score = dataclasses.replace(score, move=alignment.summary(), changed=changed, kinds=count_kinds(objects))
    if truth is not None and scored is not None and score.counts:
        specks = [region for each in found[len(objects) :] for region in each.regions]
        score = dataclasses.replace(
            score,
            counts=unmarked(score.counts, specks, truth),
            object_counts=count_objects([each.regions for each in objects], truth, scored),
        )
    return ComparedRaster(score, result, objects)
