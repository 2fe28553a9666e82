"""scdjax against the authors' PyTorch code, from interleaved runs on this machine.

    python benchmarks/compare.py CLONES [--cases drtanet50_training ...] [--results FILE --minutes 9]

CLONES is a folder with clones of Herrccc/DR-TANet, NeurAI-Lab/DSP and AaltoVision/DGC-Net, under those names.
With `--results`, what has been measured is kept, and the same command goes on from there. It exits with 3 while there
is more to do.
"""

import argparse
import dataclasses
import json
import math
import multiprocessing
import statistics
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from workers import EPOCH_STEPS, MATRIX_SIDE, Case, Measured, serve

CASES = {
    "drtanet50_training": Case("drtanet_training", "resnet50"),
    "drtanet50_inference": Case("drtanet_inference", "resnet50"),
    "drtanet18_training": Case("drtanet_training", "resnet18"),
    "drtanet18_inference": Case("drtanet_inference", "resnet18"),
    "dsp_step": Case("dsp_step", "resnet50"),
    "dsp_epoch": Case("dsp_epoch", "resnet50"),
    "dinov2_forward": Case("dinov2_forward"),
    "dgcnet_forward": Case("dgcnet_forward", size=240),
}
CLONES = {"drtanet": "DR-TANet", "dsp": "DSP", "dgcnet": "DGC-Net"}
"""By the first word of a case's work."""
MORE_TO_DO = 3
Runs = dict[str, list[Measured]]
"""Each side's runs, round by round. The first round compiles."""


def receive(pipe: Connection, deadline: float) -> Measured:
    if not pipe.poll(None if deadline == math.inf else max(deadline - time.monotonic(), 0)):
        raise TimeoutError
    return pipe.recv()


def measure(case: Case, sides: list[str], rounds: int, deadline: float) -> Runs:
    context, pipes, workers = multiprocessing.get_context("spawn"), {}, []
    try:
        for side in sides:
            pipes[side], far = context.Pipe()
            workers.append(context.Process(target=serve, args=(side, case, far)))
            workers[-1].start()
            far.close()
        for pipe in pipes.values():
            receive(pipe, deadline)  # nothing is timed until all are set up
        results: Runs = {side: [] for side in sides}
        for _ in range(1 + rounds):
            for side, pipe in pipes.items():
                pipe.send(True)
                results[side].append(receive(pipe, deadline))
        return results
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


class Results:
    """Measurements by their settings, kept in a file if there is one."""

    def __init__(self, file: Path | None, minutes: float) -> None:
        self._file, self._deadline, self._fresh = file, time.monotonic() + 60 * minutes, True
        self._known = json.loads(file.read_text()) if file and file.exists() else {}

    def of(self, case: Case, sides: list[str], rounds: int) -> Runs:
        """Raises TimeoutError when the time is up. What a whole run's time is too short for, or fails, is empty."""
        key = f"{case.work} {case.encoder} batch={case.batch} size={case.size} rounds={rounds} {' '.join(sides)}"
        if key not in self._known:
            try:
                self._known[key], self._fresh = measure(case, sides, rounds, self._deadline), False
            except EOFError:  # a side has died, and said why
                return {}
            except TimeoutError:
                if self._fresh:  # no later run would have more time for it
                    self._known[key] = {}
                raise
            finally:
                if self._file:
                    self._file.write_text(json.dumps(self._known))
        return {side: [Measured(*run) for run in runs] for side, runs in self._known[key].items()}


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


def print_rows(name: str, results: Runs, peak: float) -> None:
    if not results:
        print(f"| {name} | did not finish | | | | | |", flush=True)
    operations = results["released"][0].operations if "released" in results else None
    for side, (first, *runs) in results.items():
        seconds = statistics.median(run.seconds for run in runs)
        ratios = [run.seconds / our.seconds for run, our in zip(runs, results["scdjax"][1:], strict=True)]
        ratio = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        cells = [
            f"{seconds:.2f}",
            "" if side == "scdjax" else ratio,
            "" if side == "released" else f"{max(first.seconds - seconds, 0):.0f}",
            f"{runs[-1].gibibytes:.1f}",
            f"{operations / seconds / peak:.0%}" if operations else "",
        ]
        print("|", " | ".join([name, side, *cells]), "|", flush=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, metavar="CLONES")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--against", nargs="*", default=["released", "tuned"], choices=["released", "tuned"])
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--in-turn", action="store_true", help="one rival at a time, where three exceed the memory")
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
    products = results.of(Case("matrix_product"), ["scdjax", "tuned"] if args.against else ["scdjax"], 3)
    peak = 2 * MATRIX_SIDE**3 / min((run.seconds for runs in products.values() for run in runs), default=math.nan)
    print(f"Peak matrix product: {peak / 1e9:.0f} GFLOP/s. Batch {args.batch}.\n")
    print("| case | code | median s | scdjax is faster by | compile s | peak GiB | of peak |\n" + "|---" * 7 + "|")
    for name in args.cases:
        if name == "dsp_epoch":
            write_photos(photos, EPOCH_STEPS * args.batch)
        case = dataclasses.replace(CASES[name], batch=args.batch, reference=args.reference, photos=photos)
        for rivals in [[side] for side in args.against] if args.in_turn and args.against else [args.against]:
            print_rows(name, results.of(case, ["scdjax", *rivals], args.rounds), peak)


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
