"""What the aligner makes of a fixed camera, in other light, before a ground on which up to eight things were moved.

python benchmarks/moved_things.py FOLDER [--pairs 150]

The scenes are rendered, with the photos under FOLDER as textures. Any warp that moves the photo far is wrong.
"""

import argparse
import collections
from pathlib import Path

import numpy as np

import scdjax
from scdjax.alignment.loading import aligner_of
from scdjax.alignment.settings import DEFAULTS
from scdjax.images.frame import Frame
from scdjax.synthetic.edits.pair import render_pair
from scdjax.synthetic.edits.recipe import Recipe
from scdjax.weights.shipped import default_model

_FIRST_SEED = 11_000  # lower ones set the aligner's limits
_SIDE = 480

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=150)
    args = parser.parse_args()
    scdjax.configure_process()
    photos, align = sorted(args.folder.rglob("*.jpg")), aligner_of(default_model())
    seeds = collections.defaultdict(list)
    for seed in range(_FIRST_SEED, _FIRST_SEED + args.pairs):
        rng = np.random.default_rng(seed)
        recipe = Recipe("rearranged", int(rng.integers(2, 9)), rng.uniform(0.2, 0.5), rng.uniform(0.1, 1))
        pair = render_pair(photos, recipe._replace(motion="still", noise=0.15, shadows=True), seed, _SIDE)
        warp, status = align(Frame(pair.before), Frame(pair.after))
        far = status == "aligned" and np.linalg.norm(warp.flow, axis=-1).max() > DEFAULTS.max_shake
        seeds["aligned, and moved far" if far else status].append(seed)
    for outcome, found in sorted(seeds.items()):
        print(f"{outcome}: {len(found)}", *found)
