"""How often the aligner follows things that were moved, so that they would not be marked.

python benchmarks/moved_things.py FOLDER [--pairs 150]

`fixed` is a rendered ground with up to eight things, in other light. `handheld` is a photo with up to three patches,
seen by a camera that moved a little. The textures are the photos under FOLDER.
"""

import argparse
import collections
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import scdjax
from scdjax.alignment.loading import aligner_of
from scdjax.alignment.settings import DEFAULTS
from scdjax.geometry.homography import Homography
from scdjax.geometry.warp import Warp
from scdjax.images.frame import Frame
from scdjax.images.reading import read_frame
from scdjax.synthetic.edits.pair import render_pair
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.weights.shipped import default_model

_FIRST_SEED = 13_000  # lower ones set the aligner's limits
_SIDE = 480
_PATCH_SIDES, _PATCH_MOVES = (60, 150), (20, 200)  # pixels
_SHAKE, _CORNER_SHAKE = 15, 10  # standard deviations in pixels, of the whole view and of each corner


class Scene(NamedTuple):
    before: np.ndarray
    after: np.ndarray
    ground: Homography
    """How it truly moves."""


def fixed(photos: list[Path], seed: int) -> Scene:
    rng = np.random.default_rng(seed)
    recipe = Recipe("rearranged", int(rng.integers(2, 9)), rng.uniform(0.2, 0.5), rng.uniform(0.1, 1))
    pair = render_pair(photos, recipe._replace(motion="still", noise=0.15, shadows=True), seed, _SIDE)
    return Scene(pair.before, pair.after, np.eye(3))


def handheld(photos: list[Path], seed: int) -> Scene:
    rng, size = np.random.default_rng(seed), (_SIDE, _SIDE)
    chosen = rng.choice(photos, rng.integers(2, 5), replace=False)
    before, *sources = (read_frame(path).resized(size).pixels.copy() for path in chosen)
    after = before.copy()
    for source in sources:
        height, width = sides = rng.integers(*_PATCH_SIDES, 2)
        cut, old = rng.integers(0, _SIDE - sides, (2, 2))
        move = np.exp(rng.uniform(*np.log(_PATCH_MOVES)) + 2j * np.pi * rng.random())
        new = (old + np.array([move.imag, move.real], int)).clip(0, _SIDE - sides)
        taken, first, second = (np.s_[y : y + height, x : x + width] for y, x in (cut, old, new))
        before[first] = after[second] = source[taken]
    corners = _SIDE * np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
    shaken = corners + rng.normal(0, _SHAKE, 2) + rng.normal(0, _CORNER_SHAKE, corners.shape)
    homography = cv2.getPerspectiveTransform(corners, shaken.astype(np.float32))
    return Scene(before, cv2.warpPerspective(after, homography, size, borderMode=cv2.BORDER_REFLECT), homography)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=150)
    args = parser.parse_args()
    scdjax.configure_process()
    photos, align = sorted(args.folder.rglob("*.jpg")), aligner_of(default_model())
    for scene in (handheld, fixed):
        seeds = collections.defaultdict(list)
        for seed in range(_FIRST_SEED, _FIRST_SEED + args.pairs):
            before, after, homography = scene(photos, seed)
            warp, status = align(Frame(before), Frame(after))
            error = np.linalg.norm(warp.flow - Warp(homography, warp.shape, warp.source_shape).flow, axis=-1)
            is_off = status == "aligned" and error[warp.valid].max() > DEFAULTS.max_shake
            seeds["aligned, but over a cell off" if is_off else status].append(seed)
        for outcome, found in sorted(seeds.items()):
            print(f"{scene.__name__}, {outcome}: {len(found)}", *found, flush=True)
