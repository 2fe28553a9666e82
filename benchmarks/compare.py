"""scdjax against the authors' PyTorch code, from interleaved runs on this machine.

    python benchmarks/compare.py CLONES [--cases drtanet50_training ...] [--results FILE --minutes 9]

CLONES is a folder with clones of Herrccc/DR-TANet, NeurAI-Lab/DSP and AaltoVision/DGC-Net, under those names.
With `--results`, what has been measured is kept, and the same command goes on from there. It exits with 3 while there
is more to do.
"""

import argparse
import contextlib
import dataclasses
import json
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from workers import EPOCH_STEPS, MATRIX_SIDE, Case, Measured, Worker

CASES = {
    "drtanet50_training": Case("drtanet_training", "resnet50"),
    "drtanet50_inference": Case("drtanet_inference", "resnet50"),
    "drtanet18_training": Case("drtanet_training", "resnet18"),
    "drtanet18_inference": Case("drtanet_inference", "resnet18"),
    "dsp_step": Case("dsp_step", "resnet50"),
    "dsp_first_epoch": Case("dsp_first_epoch", "resnet50"),
    "dsp_later_epoch": Case("dsp_later_epoch", "resnet50"),
    "dinov2_forward": Case("dinov2_forward"),
    "dgcnet_forward": Case("dgcnet_forward", size=240),
}
CLONES = {"drtanet": "DR-TANet", "dsp": "DSP", "dgcnet": "DGC-Net"}
"""By the first word of a case's work."""
RIVALS = ("released", "tuned", "compiled", "graphs")
"""theirs.py explains them."""
MORE_TO_DO = 3
Runs = dict[str, list[Measured]]
"""Each side's runs, round by round. The first round compiles."""


class Match(NamedTuple):
    """Sides that take turns at one case."""

    case: Case
    sides: list[str]
    rounds: int

    def __str__(self) -> str:
        case = self.case
        return f"{case.work} {case.encoder} batch={case.batch} size={case.size} x{self.rounds} {' '.join(self.sides)}"


def measure(matches: list[Match], deadline: float, *, at_once: bool) -> list[Runs]:
    """A side that dies is left out. With `at_once` all sides compile together, and only then take turns."""
    with contextlib.ExitStack() as stack:
        teams = [
            {side: stack.enter_context(contextlib.closing(Worker(side, match.case))) for side in match.sides}
            for match in matches
        ]
        workers = [worker for team in teams for worker in team.values()]
        for worker in workers:
            worker.receive(deadline)
            if at_once:
                worker.request()

        def turn(worker: Worker, requested: bool = False) -> Measured | None:
            if not requested:
                worker.request()
            return worker.receive(deadline)

        runs = {worker: [turn(worker, at_once)] for worker in workers}
        for match, team in zip(matches, teams, strict=True):
            for worker in [*team.values()] * match.rounds:
                runs[worker].append(turn(worker))
    return [{side: runs[worker] for side, worker in team.items() if all(runs[worker])} for team in teams]


class Results:
    """Measurements by their settings, kept in a file if there is one."""

    def __init__(self, file: Path | None, minutes: float) -> None:
        self._file, self._deadline, self._fresh = file, time.monotonic() + 60 * minutes, True
        self._known = json.loads(file.read_text()) if file and file.exists() else {}

    def take(self, matches: list[Match], *, at_once: bool = False) -> None:
        """Raises TimeoutError when the time is up. What a whole run's time is too short for is empty."""
        if not (matches := [match for match in matches if str(match) not in self._known]):
            return
        try:
            found, self._fresh = measure(matches, self._deadline, at_once=at_once), False
            self._known |= dict(zip(map(str, matches), found, strict=True))
        except TimeoutError:
            if self._fresh and not at_once:  # no later run would have more time for it
                self._known[str(matches[0])] = {}
            raise
        finally:
            if self._file:
                self._file.write_text(json.dumps(self._known))

    def of(self, match: Match) -> Runs:
        self.take([match])
        return {side: [Measured(*run) for run in runs] for side, runs in self._known[str(match)].items()}


def write_photos(folder: Path, count: int) -> None:
    """Generated scenes as 1024 x 768 PNG files, with a camera's noise so that they decode as slowly as photos."""
    import numpy as np

    from scdjax.files import write_atomically
    from scdjax.images.resizing import resize_image
    from scdjax.images.writing import encode
    from scdjax.synthetic.scenes import scene

    for seed in range(count):
        for side, image in zip(("t0", "t1"), scene(seed, 128), strict=False):
            noisy = np.random.default_rng(seed).normal(resize_image(image, (768, 1024)), 3)
            write_atomically(folder / side / f"{seed}.png", encode(noisy.clip(0, 255).astype(np.uint8)))


def print_rows(name: str, matches: list[Runs], peak: float) -> None:
    """The ratio to the best rival, which is the one that counts, is bold."""
    if not all("scdjax" in runs for runs in matches):
        print(f"| {name} | did not finish | | | | | |", flush=True)
        return
    sides = {side: runs for match in matches for side, runs in match.items()}
    ratios = {
        side: [run.seconds / our.seconds for run, our in zip(runs[1:], match["scdjax"][1:], strict=True)]
        for match in matches
        for side, runs in match.items()
        if side != "scdjax"
    }
    best = min(ratios, key=lambda side: statistics.median(ratios[side]), default=None)
    operations = sides["released"][0].operations if "released" in sides else None
    for side, (first, *runs) in sides.items():
        seconds, ratio = statistics.median(run.seconds for run in runs), ""
        if each := ratios.get(side):
            bold = "**" * (side == best)
            ratio = f"{bold}{statistics.median(each):.2f}x{bold} ({min(each):.2f} to {max(each):.2f})"
        cells = [
            f"{1000 * seconds:.4g}",
            ratio,
            "" if side == "released" else f"{max(first.seconds - seconds, 0):.0f}",
            f"{runs[-1].gibibytes:.1f}",
            f"{operations / seconds / peak:.0%}" if operations else "",
        ]
        print("|", " | ".join([name, side, *cells]), "|", flush=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, metavar="CLONES")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--against", nargs="*", default=["released", "tuned", "compiled"], choices=RIVALS)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    order = parser.add_mutually_exclusive_group()
    order.add_argument("--in-turn", action="store_true", help="one rival at a time, where all exceed the memory")
    order.add_argument("--at-once", action="store_true", help="compile everything together, on a machine of many cores")
    parser.add_argument("--results", type=Path, metavar="FILE", help="keep the measurements here, and skip those in it")
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop after this long")
    args = parser.parse_args()
    if args.minutes < math.inf and not args.results:
        parser.error("--minutes needs --results, from which the next run goes on")
    for name in args.cases if args.against else ():
        if (clone := CLONES.get(CASES[name].work.split("_")[0])) and not (args.reference / clone).is_dir():
            parser.error(f"{name} needs the authors' code in {args.reference / clone}")
    return args


def print_table(args: argparse.Namespace, results: Results, photos: Path) -> None:
    if any(name.endswith("epoch") for name in args.cases):
        write_photos(photos, EPOCH_STEPS * args.batch)
    groups = [[side] for side in args.against] if args.in_turn and args.against else [args.against]
    matches = {
        name: [Match(case, ["scdjax", *rivals], args.rounds) for rivals in groups]
        for name in args.cases
        for case in [dataclasses.replace(CASES[name], batch=args.batch, reference=args.reference, photos=photos)]
    }
    product = Match(Case("matrix_product"), ["scdjax", "tuned"] if args.against else ["scdjax"], 3)
    if args.at_once:
        results.take([product, *(match for each in matches.values() for match in each)], at_once=True)
    products = [run.seconds for runs in results.of(product).values() for run in runs]
    peak = 2 * MATRIX_SIDE**3 / min(products, default=math.nan)
    print(f"Peak matrix product: {peak / 1e9:.0f} GFLOP/s. Batch {args.batch}.\n")
    print("| case | code | median ms | scdjax is faster by | compile s | peak GiB | of peak |\n" + "|---" * 7 + "|")
    for name, each in matches.items():
        print_rows(name, [results.of(match) for match in each], peak)


def main() -> int:
    args = parse()
    with tempfile.TemporaryDirectory() as photos:
        try:
            print_table(args, Results(args.results, args.minutes), Path(photos))
        except TimeoutError:
            print("\nThe time is up. Run the same command again to go on.")
            return MORE_TO_DO
    return 0


if __name__ == "__main__":
    sys.exit(main())
