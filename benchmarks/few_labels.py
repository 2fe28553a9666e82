"""`fewshot` and `label_free` on a set of the field suite: trained on half of its scenes, and scored on the others.

    python benchmarks/few_labels.py SUITE/boards WORKDIR [--config.data.label_fraction=0.01] [--config label_free]

Each half is scored once, so the figures are over all of the set's pairs, beside the default detector's. A scene is the
pairs whose names begin alike. Where the set has `scored/`, only what is white there counts.
"""

import argparse
import re
import sys
from pathlib import Path

import numpy as np

import scdjax
from scdjax.data.pairs import members
from scdjax.data.sources import open_pairs
from scdjax.evaluation.comparing import compare, totals

_PARTS = ("before", "after", "mask", "scored")
_SCENE = r"\d{3}|(test_|D.-)\d+|[A-Za-z]+"  # a kind of board; an aerial tile or a mural; a camera or a town


def halves(root: Path, workdir: Path) -> list[Path]:
    """Two sets of links with `train` and `test`, which trade places."""
    photos = sorted((root / "before").iterdir())
    scenes = [re.match(_SCENE, photo.stem)[0] for photo in photos]
    sizes, side_of = [0, 0], {}
    for scene in sorted(set(scenes), key=lambda scene: (-scenes.count(scene), scene)):
        side_of[scene] = int(np.argmin(sizes))
        sizes[side_of[scene]] += scenes.count(scene)
    for half in range(2):
        for photo, scene in zip(photos, scenes, strict=True):
            split = workdir / f"half{half}" / ("test" if side_of[scene] == half else "train")
            for file in (x for part in _PARTS for x in (root / part).glob(f"{photo.stem}.*")):
                link = split / file.parent.name / file.name
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(file.resolve())
    return [workdir / f"half{half}" for half in range(2)]


def scores(detectors: dict[Path, scdjax.Detector]) -> dict[str, float]:
    found = totals(
        [
            each.score
            for half, detector in detectors.items()
            for each in compare(detector, members(open_pairs(half), "test", 0))
        ]
    )
    return {name: found[name] for name in ("f1", "f1_pooled", "object_f1")}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("root", type=Path, metavar="SET")
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--config", default="fewshot", help="`default` scores the default detector")
    args = parser.parse_args([word for word in sys.argv[1:] if not word.startswith("--config.")])
    overrides = dict(word.removeprefix("--config.").split("=") for word in sys.argv if word.startswith("--config."))
    scdjax.configure_process()
    detectors = {
        half: scdjax.load(
            None
            if args.config == "default"
            else scdjax.train(args.config, half / "run", overrides | {"data.path": half})
        )
        for half in halves(args.root, args.workdir)
    }
    print(args.root.name, args.config, *(f"{name} {x:.3f}" for name, x in scores(detectors).items()))


if __name__ == "__main__":
    main()
