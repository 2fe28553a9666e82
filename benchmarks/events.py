"""The events of a real series, among whose photos a black one, a fogged one and one of another place are put.

python benchmarks/events.py FOLDER OTHER_PLACE.jpg [--model RUN] [--persist 3] [--against first] [-o DIR]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import scdjax
from scdjax.images.photos import decode
from scdjax.inference.series.order import shots_of
from scdjax.inference.series.run import AGAINST

FOG, FOG_GREY, NOISE = 0.75, 205, 2  # the share of the light that is the fog's; the others in grey levels


def with_bad_photos(folder: Path, other_place: Path, scratch: Path) -> list[Path]:
    """The folder's photos in their order, with a bad one after each of the first three quarters."""
    photos = [Path(str(shot.source)) for shot in shots_of(folder)]
    middle = decode(photos[len(photos) // 2]).convert("RGB")
    noise = np.random.default_rng(0).normal(0, NOISE, (middle.height, middle.width, 3))
    for name, values in {"black": 2 * NOISE, "fogged": (1 - FOG) * np.asarray(middle) + FOG * FOG_GREY}.items():
        Image.fromarray((values + noise).clip(0, 255).astype(np.uint8)).save(scratch / f"{name}.jpg", quality=90)
    elsewhere = Path(shutil.copy(other_place, scratch / f"elsewhere{other_place.suffix}"))
    count = len(photos)
    for quarter, bad in ((3, elsewhere), (2, scratch / "fogged.jpg"), (1, scratch / "black.jpg")):
        photos.insert(quarter * count // 4, bad)
    return photos


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("other_place", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--persist", type=int, default=3)
    parser.add_argument("--against", choices=AGAINST, nargs="+", default=AGAINST)
    parser.add_argument("-o", "--output", type=Path, help="a folder for the reports")
    args = parser.parse_args()
    scdjax.configure_process()
    detector = scdjax.load(args.model)
    print("| against | kind | first | last | x, y, width, height |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        photos, passed = with_bad_photos(args.folder, args.other_place, Path(scratch)), {}
        for against in args.against:
            output = args.output and args.output / against
            found = scdjax.series(photos, detector, against=against, persist=args.persist, output=output)
            for each in found.events:
                print(f"| {against} | {each.kind} | {each.first} | {each.last} | {', '.join(map(str, each.bbox))} |")
            passed[against] = [f"{photo.name} ({photo.passed_over})" for photo in found.photos if photo.passed_over]
    for against, names in passed.items():
        print(f"\nPassed over, against the {against}: {', '.join(names) or 'none'}")
