"""Fits `far_weights` and `far_bias` of `AlignmentSettings`, and gives their errors in cross-validation.

python benchmarks/fit_viewpoint.py FOLDER TSUNAMI

Far pairs are ray-traced tables, with the photos under FOLDER as textures. The others are near viewpoints where much has
changed: rendered scenes, and TSUNAMI's folds 0 and 1, as they are and turned. Only pairs that the aligner is in doubt
about take part. It takes half an hour of one core.
"""

import argparse
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

import scdjax
from scdjax.alignment.aligner import Aligner
from scdjax.alignment.dense.refinement import refine_densely
from scdjax.alignment.dense.viewpoint import Signs
from scdjax.alignment.loading import aligner_of
from scdjax.alignment.proposal import Proposal
from scdjax.alignment.settings import DEFAULTS
from scdjax.alignment.working_pair import Photo, WorkingPair
from scdjax.data.pairs import members
from scdjax.data.sources import open_pairs
from scdjax.evaluation.variants import turned
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame
from scdjax.synthetic.edits.pair import render_pair
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.synthetic.scenes import FIELD_OF_VIEW
from scdjax.weights.shipped import default_model

_FAR_PAIRS, _NEAR_PAIRS, _SIDE = 130, 100, 480
_MORE_REARRANGED = 70  # since few of them leave the aligner in doubt
_NEAR = (
    *(("table", "step"), ("avenue", "step"), ("avenue", "parallax")),
    *(("street", "homography"), ("rearranged", "still")),
)
"""Scenes, and how the camera moves."""
_YAWS = (5, 30)
_NEWTON_STEPS, _FOLDS = 25, 10
_COST_OF_A_MISS = 1.5  # against a wrong refusal, which at least says so


class Case(NamedTuple):
    kind: str
    before: Photo
    after: Photo


def cases(photos: list[Path], streets: Path) -> Iterator[Case]:
    for seed in range(_FAR_PAIRS + _NEAR_PAIRS + _MORE_REARRANGED):
        rng = np.random.default_rng(seed)
        if seed < _FAR_PAIRS:
            kind, recipe = "far", Recipe("table", int(rng.choice([0, 0, 0, 1, 2])), 0.2, rng.uniform(0, 0.7) ** 2)
            recipe = recipe._replace(motion="leap")
        else:
            kind, motion = _NEAR[seed % len(_NEAR) if seed < _FAR_PAIRS + _NEAR_PAIRS else -1]
            recipe = Recipe(kind, int(rng.integers(2, 9)), rng.uniform(0.2, 0.5), rng.uniform(0.1, 1), motion=motion)
        pair = render_pair(photos, recipe._replace(noise=0.15, shadows=True), seed, _SIDE)
        yield Case(kind, Frame(pair.before), Frame(pair.after))
    for street in itertools.chain(*(members(open_pairs(streets), "test", fold) for fold in (0, 1))):
        for kind, each in (("TSUNAMI", street), ("TSUNAMI, turned", turned(street, _YAWS, FIELD_OF_VIEW))):
            yield Case(kind, each.before(), each.after())


def signs_in(case: Case, aligner: Aligner) -> Signs | None:
    found = []

    def judge_and_measure(pair: WorkingPair, proposals: Iterator[Proposal]) -> Warp | None:
        warp = aligner.judge(pair, proposals)
        found.append(refine_densely(pair, warp).signs)
        return warp

    settings = dataclasses.replace(DEFAULTS, dense=False)
    dataclasses.replace(aligner, settings=settings, judge=judge_and_measure)(case.before, case.after)
    return found[0]


def fit(signs: np.ndarray, is_far: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the bias. Each standardised sign's weight has a standard normal prior."""
    mean, deviation = signs.mean(0), signs.std(0)
    inputs = np.column_stack([(signs - mean) / deviation, np.ones(len(signs))])
    prior, solution = np.diag([1.0] * len(mean) + [0.0]), np.zeros(len(mean) + 1)
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-inputs @ solution))
        curvature = inputs.T * (chance * (1 - chance)) @ inputs + prior
        solution -= np.linalg.solve(curvature, inputs.T @ (chance - is_far) + prior @ solution)
    weights = solution[:-1] / deviation
    return weights, solution[-1] - weights @ mean + np.log(_COST_OF_A_MISS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tsunami", type=Path)
    args = parser.parse_args()
    scdjax.configure_process()
    aligner, every_case = aligner_of(default_model()), cases(sorted(args.folder.rglob("*.jpg")), args.tsunami)
    rows = [(case.kind, found) for case in tqdm(every_case) if (found := signs_in(case, aligner))]
    kinds, signs = map(np.array, zip(*rows, strict=True))
    is_far, called_far = kinds == "far", np.zeros(len(rows), bool)
    for fold in range(_FOLDS):
        held_out = np.arange(len(rows)) % _FOLDS == fold
        weights, bias = fit(signs[~held_out], is_far[~held_out])
        called_far[held_out] = signs[held_out] @ weights + bias > 0
    for kind in dict.fromkeys(kinds):
        print(f"{kind}: {called_far[kinds == kind].sum()} of {np.sum(kinds == kind)} called far")
    weights, bias = fit(signs, is_far)
    print(f"far_weights = {tuple(weights.round(2).tolist())}, far_bias = {bias:.2f}")


if __name__ == "__main__":
    main()
