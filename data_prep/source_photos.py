"""Collects freely licensed photos from Debian packages, as material for `scdjax.synthetic.edits`.

    apt-get update && python -m scdjax.data_prep.source_photos DIR

docs/default-detector.md gives the licences and credits.
"""

import argparse
import itertools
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
    role: str = ""
    """The subfolder that they go to, if they are of one of `Material`'s special kinds."""


_TRACKS = "share/games/torcs/tracks/*/{}.[pr][ng][gb]"  # PNG, or SGI's format
# Left out: abstract art, pictures from benchmarks, and what evidently comes from third parties.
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
    Source("libjxl-testdata", "share/libjxl-testdata/external/wesaturate/500px/{}*_srgb8.png", "cvo9xd tmshre u76c0g"),
    Source("torcs-data", _TRACKS, "dirt-2/background b-speedway/background alpine-1/background corkscrew/background"),
    Source(
        "torcs-data",
        _TRACKS,
        "dirt-2/house1[23] dirt-2/pitfacade2 dirt-2/wall11 dirt-2/wall14-2"
        " e-track-2/block4[fs] e-track-2/house*facade e-track-2/house[23][35]side"
        " street-1/tr-building8 wheel-1/garage5 wheel-1/house10f",
        "facades",
    ),
    Source(
        "torcs-data",
        _TRACKS,
        "dirt-2/tree1[0358]_n corkscrew/treeSC2_n e-track-2/tree11_n"
        " e-track-2/tree[79]_n e-track-3/tree1[29]_n e-track-6/tree_apple_n e-track-6/tree_maple_n"
        " wheel-1/tree[256]_n wheel-2/tree_n wheel-2/treeg11_n wheel-2/treeline michigan/forest1-tree-m1_n",
        "trees",
    ),
    Source(
        "torcs-data",
        _TRACKS,
        "dirt-2/grass-bw-d2 alpine-2/cliff e-track-2/bordertile"
        " e-track-2/concrete-wall1 e-track-2/grass-dirt-e2 e-track-2/gravel-e2 e-track-2/house26parking"
        " e-track-2/road-e2 e-track-2/rock1-e2 e-track-3/grass-e3 eroad/tr-asphalt-l2bw1-pl_n"
        " g-track-1/earth_and_grass ole-road-1/cracked-asphalt ole-road-1/patched-asphalt-1 ruudskogen/sand01",
        "grounds",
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
    written = []
    for package, sources in itertools.groupby((*PHOTOS, CUTOUTS), lambda source: source.package):
        with tempfile.TemporaryDirectory() as unpacked:
            _unpack(package, Path(unpacked))
            for source in sources:
                (target / source.role).mkdir(parents=True, exist_ok=True)
                for number, file in enumerate(_files(source, Path(unpacked))):
                    stem = target / source.role / f"{package}-{number:03d}-{file.stem}"
                    if source is not CUTOUTS and source.role != "trees":
                        written.append(_write_photo(file, Path(f"{stem}.jpg")))
                    elif _is_cutout(file):
                        written.append(_write_cutout(file, Path(f"{stem}.png")))
    return sorted(written)


def _unpack(package: str, folder: Path) -> None:
    download = subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True, text=True)
    if download.returncode:
        raise UserError(f"Cannot download {package}. Run `apt-get update` first.\n{download.stderr.strip()}")
    subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)


def _files(source: Source, folder: Path) -> list[Path]:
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
