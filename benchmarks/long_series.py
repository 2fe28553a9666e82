"""Memory and CPU time along a series of small generated photos, with alignment and all files written. For Linux.

python benchmarks/long_series.py [--photos 1000] [--side 64] [--model imagenet] [--against first]

Someone passes in each photo, and a box lies there in every other run of 25.
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import scdjax
from scdjax.inference.series.run import AGAINST
from scdjax.synthetic.scenes import scene

PARTS, STAY = 5, 25


def write_photos(folder: Path, count: int, side: int) -> None:
    ground, rng, unit = scene(2, side).before, np.random.default_rng(0), side // 8
    for number in range(count):
        photo, left = ground.copy(), rng.integers(side - unit)
        photo[unit : 3 * unit, left : left + unit] = rng.integers(256, size=3)
        if number // STAY % 2:
            photo[5 * unit : 7 * unit, 3 * unit : 5 * unit] = 255, 0, 255
        Image.fromarray(rng.normal(photo, 2).clip(0, 255).astype(np.uint8)).save(folder / f"{number + 1}.png")


def usage() -> tuple[float, float]:
    """The peak resident megabytes and the CPU seconds so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, time.process_time()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", type=int, default=1000)
    parser.add_argument("--side", type=int, default=64)
    parser.add_argument("--model", default="imagenet", help="`default` is the package's own detector")
    parser.add_argument("--against", choices=AGAINST, default="first")
    args = parser.parse_args()
    scdjax.configure_process()
    detector, step = scdjax.load(None if args.model == "default" else args.model), args.photos // PARTS
    marks: dict[int, tuple[float, float]] = {}

    def mark(photo, pixels, result) -> None:
        if int(photo.name) % step == 0 or not marks:  # the first comes once the network is compiled
            marks[int(photo.name)] = usage()

    with tempfile.TemporaryDirectory() as scratch:
        write_photos(Path(scratch), args.photos, args.side)
        output = Path(scratch) / "out"
        found = scdjax.series(scratch, detector, against=args.against, persist=3, output=output, on_photo=mark)
    print("| photos | peak memory, MB | CPU ms a photo |\n" + "|---" * 3 + "|")
    for start, end in zip(marks, list(marks)[1:], strict=False):
        print(f"| to {end} | {marks[end][0]:.0f} | {1000 * (marks[end][1] - marks[start][1]) / (end - start):.0f} |")
    (peak, seconds), (_, before_report) = usage(), marks[max(marks)]
    print(f"\n{found}. The report took {seconds - before_report:.1f} s of CPU, and the peak is then {peak:.0f} MB.")
