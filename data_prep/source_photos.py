"""Collects freely licensed photos from Debian packages, as material for `scdjax.synthetic.edits`.

    apt-get update && python -m scdjax.data_prep.source_photos DIR

docs/training-photos.md gives the licences and credits.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from scdjax.errors import UserError

LONGEST_PHOTO_SIDE = 1600
LONGEST_CUTOUT_SIDE = 400
SMALLEST_CUTOUT_BYTES = 12_000  # smaller files are icons


class Source(NamedTuple):
    """The files of a package to take: `pattern` is a glob under /usr, with each of `names` in turn for `{}`."""

    package: str
    pattern: str
    names: str


# Left out: abstract art, pictures from benchmarks, and samples that evidently come from third parties.
PHOTOS = (
    Source(
        "lomiri-wallpapers-16.04",
        "share/backgrounds/{}_by_*.jpg",
        "Bridge Dragonfly Picture_0B Picture_1A Wine aitzgorri free friends greentock life picosdeeuropa seeding"
        " sunset",
    ),
    Source("lomiri-wallpapers-20.04", "share/backgrounds/{}_by_*.jpg", "Kleiber"),
    Source(
        "mate-backgrounds",
        "share/backgrounds/mate/nature/{}.jpg",
        "Aqua Blinds Dune Garden GreenMeadow LadyBird RainDrops Storm Wood YellowFlower",
    ),
    Source(
        "plasma-workspace-wallpapers",
        "share/wallpapers/{}/contents/images/2560x1600.jpg",
        "BytheWater ColdRipple ColorfulCups EveningGlow FallenLeaf Grey Kite OneStandsOut Path",
    ),
    Source("palapeli-data", "share/palapeli/collection/{}-*.jpg", "castle cincinnati citrus european panther"),
    Source(
        "tuxpaint-data",
        "share/tuxpaint/templates/{}.jpg",
        "burnt_bark cliff corn_maze lighthouse mossy_* mudstone ocean_* redwoods_above rocks sheep sun_* trees_*"
        " wool_mill_machine",
    ),
    Source(
        "opencv-doc",
        "share/doc/opencv-doc/examples/data/{}.*",
        "aero1 aero3 board box_in_scene building butterfly chicky_512 ela_original fruits home smarties"
        " squirrel_cls starry_night stuff sudoku",
    ),
    Source(
        "python3-skimage",
        "lib/python3/dist-packages/skimage/data/{}.*",
        "astronaut brick camera chelsea coffee coins grass gravel ihc rocket text",
    ),
)
CUTOUTS = Source(
    "tuxpaint-stamps-default",
    "share/tuxpaint/stamps/{}/**/*.png",
    "animals clothes food hobbies household medical military people plants seasonal sports town vehicles",
)


def collect(target: Path) -> list[Path]:
    """Download the packages, without installing them, and write their pictures into a folder.

    Args:
        target: the folder. It gets photos as JPEG, and cut-out objects as PNG with transparency.

    Returns:
        The files written, sorted: the `photos` of `edited_pair`.
    """
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise UserError("Collecting the photos needs apt-get and dpkg-deb. Run it on Debian 12, or in its container.")
    target.mkdir(parents=True, exist_ok=True)
    written = []
    for source in (*PHOTOS, CUTOUTS):
        with tempfile.TemporaryDirectory() as folder:
            for number, file in enumerate(_unpack(source, Path(folder))):
                stem = f"{source.package}-{number:03d}-{file.stem}"
                if source is not CUTOUTS:
                    written.append(_write_photo(file, target / f"{stem}.jpg"))
                elif _is_cutout(file):
                    written.append(_write_cutout(file, target / f"{stem}.png"))
    return sorted(written)


def _unpack(source: Source, folder: Path) -> list[Path]:
    download = subprocess.run(["apt-get", "download", source.package], cwd=folder, capture_output=True, text=True)
    if download.returncode:
        raise UserError(f"Cannot download {source.package}. Run `apt-get update` first.\n{download.stderr.strip()}")
    subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    files = []
    for name in source.names.split():
        found = sorted((folder / "usr").glob(source.pattern.format(name)))
        if not found:
            raise UserError(f"This version of {source.package} has no {name}. The list is for Debian 12.")
        files += found
    return files


def _is_cutout(file: Path) -> bool:
    if "cartoon" in file.parts or "mirror" in file.stem or file.stat().st_size < SMALLEST_CUTOUT_BYTES:
        return False
    with Image.open(file) as image:
        return bool(0.1 < (np.asarray(image.convert("RGBA"))[..., 3] > 127).mean() < 0.98)


def _write_photo(file: Path, path: Path) -> Path:
    with Image.open(file) as image:
        image.thumbnail((LONGEST_PHOTO_SIDE, LONGEST_PHOTO_SIDE))
        image.convert("RGB").save(path, quality=93)
    return path


def _write_cutout(file: Path, path: Path) -> Path:
    with Image.open(file) as image:
        cutout = image.convert("RGBA")
    cutout = cutout.crop(cutout.getbbox())
    cutout.thumbnail((LONGEST_CUTOUT_SIDE, LONGEST_CUTOUT_SIDE))
    cutout.save(path, compress_level=1)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description="Collect freely licensed photos from Debian packages.")
    parser.add_argument("target", type=Path, metavar="DIR")
    target = parser.parse_args().target
    try:
        print(f"Wrote {len(collect(target))} pictures to {target}")
    except UserError as error:
        raise SystemExit(str(error)) from None


if __name__ == "__main__":
    main()
