"""Times the commands and the Python API, cold and warm, on small and large inputs; and the input pipeline alone.

python benchmarks/wide.py [--raster 10000] [--pairs 20000]
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from affine import Affine

import scdjax
from scdjax import config
from scdjax.cache import BudgetCache
from scdjax.data.patches import Patches
from scdjax.data.pipeline import batches
from scdjax.data.resized import Resizer
from scdjax.data.splits import open_splits
from scdjax.data.training_set import without_labels
from scdjax.geometry.window import Window
from scdjax.images.georeference import Georeference
from scdjax.images.reading import read_frame
from scdjax.images.resizing import resize_image
from scdjax.images.sizing import Sizing
from scdjax.images.writing import encode, geotiff_writer
from scdjax.synthetic.scenes import scene


def process(label: str, *words: object) -> float:
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    print(f"| {label} | {'failed' if status else f'{seconds:.2f} s'} | {usage.ru_maxrss / 2**20:.1f} GiB |", flush=True)
    return seconds


def write_pair(folder: Path, width: int, height: int, shift: float, speck: int = 0) -> list[Path]:
    """A generated scene with fine grain, as JPEG files. The second photo is moved by `shift` of its width.

    A `speck` is the side of a square so small that the default detector takes a closer look.
    """
    grain = cv2.resize(
        np.random.default_rng(0).integers(0, 24, (height // 4, width // 4, 3), np.uint8), (width, height)
    )
    paths = [folder / f"{name}{width}-{shift}-{speck}.jpg" for name in "ab"]
    first = cv2.add(resize_image(scene(1, 256).before, (height, width)), grain)
    second = cv2.convertScaleAbs(np.roll(first, round(shift * width), 1), alpha=0.8)
    second[: height // 4, : width // 4] = first[height // 4 : height // 2, -(width // 4) :]
    second[height // 2 :, width // 2 :][:speck, :speck] = 255
    for path, image in zip(paths, (first, second), strict=True):
        path.write_bytes(encode(image, ".jpg"))
    return paths


def write_rasters(folder: Path, side: int) -> list[Path]:
    """Two GeoTIFFs that repeat one pair, so that every tile has change in it."""
    place = Georeference("EPSG:32633", Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000))
    paths = [folder / f"{name}{side}.tif" for name in "ab"]
    for path, photo in zip(paths, write_pair(folder, 512, 512, 0), strict=True):
        rows = np.tile(read_frame(photo).pixels, (1, -(-side // 512), 1))[:, :side]
        with geotiff_writer(path, (side, side), place, np.uint8, channels=3) as write:
            for top in range(0, side, 512):
                write(Window(top, 0, min(512, side - top), side), rows[: side - top])
    return paths


def pipeline_rate(count: int, folder: Path) -> None:
    """`count` pairs of links to one pair of files."""
    for name, source in zip(("t0", "t1"), write_pair(folder, 256, 256, 0), strict=True):
        (folder / str(count) / name).mkdir(parents=True)
        for index in range(count):
            (folder / str(count) / name / f"{index}.jpg").symlink_to(source)
    start = time.perf_counter()
    data = config.load("dsp", {"data.path": folder / str(count), "data.split": "all"}).data
    resizer = Resizer(Sizing("resize", data.size), BudgetCache(data.cache_gb), masks=False, aligner=None)
    pairs = without_labels(open_splits(data).train, resizer, data)
    ready = time.perf_counter()
    delivered = sum(
        len(batch["before"]) for batch in itertools.islice(batches(Patches(pairs, rotate=True), 16, seed=0), 200)
    )
    rate = delivered / (time.perf_counter() - ready)
    print(
        f"| {count} pairs of 256 px: read and checked, then delivered | {ready - start:.1f} s, {rate:.0f} pairs/s | |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--raster", type=int, default=0, help="also a raster of this side, and one a tenth its area")
    parser.add_argument("--pairs", type=int, default=2000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, command = Path(scratch), ("-m", "scdjax")
        os.environ["SCDJAX_CACHE"] = str(folder / "cache")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or compiling sources would swell every import
        print("| what | time | peak memory |\n|---|---|---|")
        process("--help", *command, "--help")
        flax = min(process("import flax.nnx", "-c", "import flax.nnx") for _ in range(2))
        photos = {
            "320 x 240": write_pair(folder, 320, 240, 0.02),
            "12 megapixels, in place": write_pair(folder, 4000, 3000, 0),
            "12 megapixels, shifted": write_pair(folder, 4000, 3000, 0.02),
            "12 megapixels, shifted, with a speck": write_pair(folder, 4000, 3000, 0.02, speck=15),
        }
        process("detect, cold", *command, "detect", *photos["320 x 240"], "-o", folder / "out")
        for name, pair in photos.items():
            seconds = process(f"detect {name}, warm", *command, "detect", *pair, "-o", folder / "out")
            print(f"| the same, over importing Flax | {seconds / flax:.1f}x | |")
        for side in (round(args.raster / 10**0.5), args.raster) if args.raster else ():
            pair = write_rasters(folder, side)
            process(f"detect GeoTIFFs of {side} x {side}", *command, "detect", *pair, "-o", folder / "out")
        tiny = [f"--config.{each}" for each in ("steps=2", "model.encoder=resnet18", "data.size=64", "data.scenes=20")]
        for state in ("cold", "warm"):
            run = folder / state
            process(
                f"train finetune, two small steps, {state}",
                *command,
                "train",
                "--config=finetune",
                *tiny,
                f"--workdir={run}",
            )
        process("evaluate 40 small pairs", *command, "evaluate", run, "--data=generated")
        process("export .safetensors", *command, "export", run, "-o", folder / "weights.safetensors")
        process("import it", *command, "import", folder / "weights.safetensors", "-o", folder / "imported")
        scdjax.configure_process()
        detector = scdjax.load()
        detector.detect(*photos["320 x 240"])
        for name, pair in photos.items():
            start = time.perf_counter()
            assert detector.detect(*pair).mask.any()
            print(f"| Python: detect {name}, loaded | {time.perf_counter() - start:.2f} s | |")
        for count in (args.pairs // 10, args.pairs):
            pipeline_rate(count, folder)


if __name__ == "__main__":
    main()
