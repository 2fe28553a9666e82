"""Writes the synthetic pairs that the default detector's head is trained on. Run again, it goes on where it stopped.

python -m scdjax.data_prep.edited_pairs PHOTOS PAIRS
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from scdjax.alignment.aligner import Aligner
from scdjax.alignment.settings import AlignmentSettings
from scdjax.files import write_atomically
from scdjax.images.frame import Frame
from scdjax.images.masks import IGNORE
from scdjax.images.writing import encode
from scdjax.synthetic.edits import edited_pair, fields, recipe

SIZE = 384
_NODATA_CHANCE, _HOLES_CHANCE = 0.2, 0.3
# At the pairs' own size, which is quicker. Near things that it cannot follow stay in, so that the head meets them.
_ALIGNER = Aligner(AlignmentSettings(max_enlargement=1.0, plane_rim_share=1.0, near_likeness=1.0))
_SEEDS_A_PART = 1_000_000


class Part(NamedTuple):
    mix: recipe.Mix
    pairs: int
    aligned: bool = False
    """Whether the pairs pass through the aligner, and so show its errors. The others keep all of their motion."""


PARTS = {
    "broad": Part(recipe.BROAD, 480),
    "alike": Part(recipe.ALIKE, 480),
    "fine": Part(recipe.FINE, 190),
    "orbital": Part(recipe.ORBITAL, 280),
    "moving": Part(recipe.MOVING, 130, aligned=True),
    "handheld": Part(recipe.HANDHELD, 580, aligned=True),
    "inspected": Part(recipe.INSPECTED, 200, aligned=True),
    "harsh": Part(recipe.HARSH, 420),
    "rearranged": Part(recipe.REARRANGED, 120),
    "resampled": Part(recipe.RESAMPLED, 60),
}


def _with_nodata(rng: np.random.Generator) -> np.ndarray:
    """Where a photo has data: as a rule everywhere; else short of an edge, or with holes."""
    if rng.random() > _NODATA_CHANCE:
        return np.ones((SIZE, SIZE), bool)
    if rng.random() < _HOLES_CHANCE:
        return fields.fractal_noise(rng, (SIZE, SIZE), rng.uniform(20, 120)) < rng.uniform(0.5, 2)
    x, y = (axis / SIZE - 0.5 for axis in fields.grid((SIZE, SIZE)))
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.2)
    return x * np.cos(angle) + y * np.sin(angle) < rng.uniform(0, 0.5)


def write_pair(photos: Sequence[Path], folder: Path, part: str, number: int) -> None:
    """What lies outside the common view is transparent in `after`."""
    name, (mix, _, aligned) = f"{part}-{number:05d}.png", PARTS[part]
    if (folder / "mask" / name).exists():
        return
    seed = list(PARTS).index(part) * _SEEDS_A_PART + number
    before, after, mask, _, arrived = edited_pair(photos, seed, SIZE, mix)
    valid = _with_nodata(np.random.default_rng([seed, 2]))
    if aligned:
        warp = _ALIGNER(Frame(before), Frame(after)).warp
        after, valid = (warp.apply(after), warp.valid) if warp.moves and warp.valid.any() else (after, valid)
        if arrived is not None:
            mask[warp.apply(arrived * np.uint8(255)) > 127] = 1
    with_alpha = np.dstack([after[..., ::-1], valid * np.uint8(255)])
    write_atomically(folder / "before" / name, encode(before))
    write_atomically(folder / "after" / name, cv2.imencode(".png", with_alpha)[1].tobytes())
    write_atomically(folder / "scored" / name, encode((mask != IGNORE) * np.uint8(255)))
    write_atomically(folder / "mask" / name, encode((mask == 1) * np.uint8(255)))


def write_pairs(photos: Path, folder: Path, share: float = 1.0) -> None:
    """`share` scales the number of pairs in each part."""
    sources = sorted(path for path in photos.rglob("*") if path.is_file())
    todo = [(name, number) for name, part in PARTS.items() for number in range(round(share * part.pairs))]
    with ThreadPoolExecutor() as pool:
        list(tqdm(pool.map(lambda pair: write_pair(sources, folder, *pair), todo), "Making pairs", len(todo)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="from scdjax.data_prep.source_photos")
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of pairs")
    args = parser.parse_args()
    write_pairs(args.photos, args.pairs, args.share)
