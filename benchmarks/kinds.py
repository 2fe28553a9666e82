"""How often an object's kind is right on the field suite's `cameras` and `handheld`, in both orders of the photos.

python benchmarks/kinds.py SUITE [--model RUN] [--scenes]

The suite does not label kinds, so they are derived. In `handheld`, the objects are in the photo that differs from its
copy in `parallax`. In `cameras`, the pairs of a scene share one photo: a pixel that all their masks mark is in that
photo if it is further from the scene's median than the other is, and the rest is in the other. A marked object is
scored if at least half of it is true change, nearly all of one kind. `changed` counts as wrong.
"""

import argparse
import collections
import filecmp
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import scdjax

MIN_TRUE_SHARE, MIN_PURITY = 0.5, 0.9


class Labelled(NamedTuple):
    scene: str
    photos: tuple[Path, Path]
    shown: tuple[np.ndarray, np.ndarray]
    """For each photo, the changed things that it shows, in the frame of the first."""


def _mask(photo: Path) -> np.ndarray:
    return cv2.imread(str(photo.parents[1] / "mask" / f"{photo.stem}.png"), cv2.IMREAD_GRAYSCALE) > 127


def _photos(root: Path) -> list[tuple[Path, Path]]:
    return [(before, root / "after" / before.name) for before in sorted((root / "before").iterdir())]


def cameras(suite: Path) -> Iterator[Labelled]:
    scenes = collections.defaultdict(list)
    for photos in _photos(suite / "cameras"):
        scenes[photos[0].stem.rpartition("_")[0]].append(photos)
    for scene, pairs in scenes.items():
        always = np.logical_and.reduce([_mask(before) for before, _ in pairs])
        order = 1 if filecmp.cmp(pairs[0][0], pairs[1][0], shallow=False) else -1
        common, *others = (cv2.imread(str(photo)) for photo in (pairs[0][::order][0], *(p[::order][1] for p in pairs)))
        median = np.median([common, *others], 0)
        for photos, other in zip(pairs, others, strict=True):
            odd, other_odd = (cv2.blur(np.abs(each - median).sum(-1), (5, 5)) for each in (common, other))
            shared = always & (odd > other_odd)
            first, second = (shared, _mask(photos[0]) & ~shared)[::order]
            yield Labelled(scene, photos, (first, second))


def handheld(suite: Path) -> Iterator[Labelled]:
    for photos in _photos(suite / "handheld"):
        first, second = (
            cv2.norm(cv2.imread(str(photo)), cv2.imread(str(suite / "parallax" / photo.parent.name / photo.name)))
            for photo in photos
        )
        mask = _mask(photos[0])
        yield Labelled(photos[0].stem.partition("_")[0], photos, (mask & (first > second), mask & (first < second)))


def true_kind(found: scdjax.ChangedObject, shown: tuple[np.ndarray, np.ndarray]) -> str | None:
    vanished, appeared = (np.count_nonzero(each[found.bbox.window.slices][found.mask]) for each in shown)
    if vanished + appeared < MIN_TRUE_SHARE * found.area or max(vanished, appeared) < MIN_PURITY * (
        vanished + appeared
    ):
        return None
    return "appeared" if appeared > vanished else "vanished"


def verdicts(detector: scdjax.Detector, pair: Labelled) -> Iterator[tuple[str, str, int]]:
    """For each scored object in each order: the order; `right`, `changed` or `opposite`; and its area."""
    given, swapped = detector.detect(*pair.photos), detector.detect(*pair.photos[::-1])
    first, second = (swapped.warp.apply(each.view(np.uint8)) > 0 for each in pair.shown)
    for order, result, shown in (("given", given, pair.shown), ("swapped", swapped, (second, first))):
        for found in result.objects:
            if kind := true_kind(found, shown):
                verdict = "right" if found.kind == kind else "changed" if found.kind == "changed" else "opposite"
                yield order, verdict, found.area


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--scenes", action="store_true", help="also a line for each scene")
    args = parser.parse_args()
    scdjax.configure_process()
    detector = scdjax.load(args.model)
    tallies, areas = collections.defaultdict(collections.Counter), collections.defaultdict(collections.Counter)
    for labelled in (cameras, handheld):
        for pair in labelled(args.suite):
            for order, verdict, area in verdicts(detector, pair):
                scene = [(labelled.__name__, f"scene {pair.scene}")] * args.scenes
                for row in [("both", order), (labelled.__name__, order), *scene]:
                    tallies[row][verdict] += 1
                    areas[row][verdict] += area
    print("| set | order | objects | right | `changed` | opposite | right, by area |\n" + "|---" * 7 + "|")
    for (name, part), tally in sorted(tallies.items()):
        by_area = areas[name, part]["right"] / areas[name, part].total()
        right = f"{tally['right']} ({tally['right'] / tally.total():.0%})"
        cells = name, part, tally.total(), right, tally["changed"], tally["opposite"], f"{by_area:.1%}"
        print("|", " | ".join(map(str, cells)), "|")
