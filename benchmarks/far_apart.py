"""What the default detector makes of a table that is seen from two sides, and on which nothing changed.

python benchmarks/far_apart.py FOLDER [--pairs 40]

The tables are ray-traced, with the photos under FOLDER as textures. The camera goes around them by up to 75 degrees.
"""

import argparse
import collections
from pathlib import Path

import numpy as np

import scdjax
from scdjax.synthetic.edits.pair import render_pair
from scdjax.synthetic.edits.recipe import Recipe

_RECIPE = Recipe("table", changes=0, change_size=0.15, light=0.1, noise=0.1, motion="leap", shadows=True)
_FIRST_SEED = 15_000  # lower ones set the aligner's limits
_SIDE = 480

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pairs", type=int, default=40)
    args = parser.parse_args()
    scdjax.configure_process()
    photos, marked = sorted(args.folder.rglob("*.jpg")), collections.defaultdict(list)
    pairs = (render_pair(photos, _RECIPE, _FIRST_SEED + index, _SIDE) for index in range(args.pairs))
    for result in scdjax.load().detect_many((pair.before, pair.after) for pair in pairs):
        marked[result.alignment.status].append(result.mask.mean())
    print("| status | pairs | median marked | the most marked |\n" + "|---" * 4 + "|")
    for status, shares in sorted(marked.items()):
        most = ", ".join(f"{share:.1%}" for share in sorted(shares)[:-4:-1])
        print(f"| {status} | {len(shares)} | {np.median(shares):.1%} | {most} |")
