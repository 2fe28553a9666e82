"""How small a thing a detector finds in a 12-megapixel photo, and how well it outlines it, in one look and in two.

python benchmarks/small_things.py FOLDER [--model RUN]

Each photo is a patchwork of the JPEG files under FOLDER, at their own resolution. The second one is moved, darker and
noisy, and has discs on it that were cut from elsewhere in the photo.
"""

import argparse
import collections
import dataclasses
from pathlib import Path

import numpy as np

import scdjax
from scdjax.geometry.window import Window
from scdjax.images.reading import read_frame
from scdjax.inference.loading import change_model

SHAPE, PATCH = (3000, 4000), 500
SIDES = (20, 30, 60, 120)
PAIRS, EACH = 6, 2
SHIFT, GAIN, NOISE = 30, 0.85, 3.0


def patchwork(rng: np.random.Generator, photos: list[np.ndarray]) -> np.ndarray:
    def patch() -> np.ndarray:
        photo = photos[rng.integers(len(photos))]
        top, left = rng.integers(np.subtract(photo.shape[:2], PATCH - 1))
        return photo[top : top + PATCH, left : left + PATCH]

    return np.vstack([np.hstack([patch() for _ in range(SHAPE[1] // PATCH)]) for _ in range(SHAPE[0] // PATCH)])


def with_discs(rng: np.random.Generator, before: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[Window]]:
    """The second photo, the true mask, and the discs' boxes."""
    after, truth, boxes = before.copy(), np.zeros(SHAPE, bool), []
    for side in SIDES * EACH:
        box, source = (Window(*rng.integers(150, np.subtract(SHAPE, 300)).tolist(), side, side) for _ in range(2))
        disc = np.hypot(*(np.indices(box.shape) - (side - 1) / 2)) <= side / 2
        after[box.slices][disc], truth[box.slices] = before[source.slices][disc], disc
        boxes.append(box)
    noise = NOISE * rng.standard_normal(after.shape, np.float32)
    return (GAIN * np.roll(after, SHIFT, 1) + noise).clip(0, 255).astype(np.uint8), truth, boxes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    scdjax.configure_process()
    photos = [read_frame(path).pixels for path in sorted(args.folder.rglob("*.jpg"))]
    photos, model = [photo for photo in photos if min(photo.shape[:2]) >= PATCH], change_model(args.model)
    once = dataclasses.replace(model, sizing=dataclasses.replace(model.sizing, zoom=1.0))
    print("| | " + " | ".join(f"{side} px: found, IoU" for side in SIDES) + " | false objects |")
    for name, detector in {"one look": scdjax.load(once), "default": scdjax.load(model)}.items():
        overlaps, false = collections.defaultdict(list), 0
        for rng in map(np.random.default_rng, range(PAIRS)):
            after, truth, boxes = with_discs(rng, before := patchwork(rng, photos))
            result = detector.detect(before, after)
            for box in boxes:
                found, true = (mask[box.grown(box.width // 2).slices] for mask in (result.mask, truth))
                overlaps[box.width].append((found & true).sum() / (found | true).sum())
            false += sum(not truth[each.bbox.window.slices].any() for each in result.objects)
        cells = [f"{np.count_nonzero(each)} of {len(each)}, {np.mean(each):.2f}" for each in overlaps.values()]
        print(f"| {name} |", " | ".join(cells), f"| {false} |", flush=True)
