"""scdjax against the authors' PyTorch code, from interleaved runs on this machine.

    python benchmarks/compare.py CLONES [--cases drtanet50_training ...]

CLONES is a folder with clones of Herrccc/DR-TANet, NeurAI-Lab/DSP and AaltoVision/DGC-Net, under those names.
"""

import argparse
import dataclasses
import multiprocessing
import statistics
import tempfile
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


def measure(case: Case, sides: list[str], rounds: int) -> dict[str, list[Measured]]:
    """Each side's runs, round by round. The first round compiles."""
    context, pipes, workers = multiprocessing.get_context("spawn"), {}, []
    for side in sides:
        pipes[side], far = context.Pipe()
        workers.append(context.Process(target=serve, args=(side, case, far), daemon=True))
        workers[-1].start()
        far.close()
    for pipe in pipes.values():
        pipe.recv()  # nothing is timed until all are set up
    results: dict[str, list[Measured]] = {side: [] for side in sides}
    for _ in range(1 + rounds):
        for side, pipe in pipes.items():
            pipe.send(True)
            results[side].append(pipe.recv())
    for pipe, worker in zip(pipes.values(), workers, strict=True):
        pipe.send(False)
        worker.join()
    return results


def write_photos(folder: Path, count: int) -> None:
    """Generated scenes as 1024 x 768 PNG files, with a camera's noise so that they decode as slowly as photos."""
    import numpy as np

    from scdjax.files import write_atomically
    from scdjax.images.resizing import resize_image
    from scdjax.images.writing import encode
    from scdjax.synthetic.scenes import scene

    for seed in range(count):
        for time, image in zip(("t0", "t1"), scene(seed, 128), strict=False):
            noisy = np.random.default_rng(seed).normal(resize_image(image, (768, 1024)), 3)
            write_atomically(folder / time / f"{seed}.png", encode(noisy.clip(0, 255).astype(np.uint8)))


def print_rows(name: str, results: dict[str, list[Measured]], peak: float) -> None:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, metavar="CLONES")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--against", nargs="*", default=["released", "tuned"], choices=["released", "tuned"])
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--in-turn", action="store_true", help="one rival at a time, where three exceed the memory")
    args = parser.parse_args()
    products = measure(Case("matrix_product"), ["scdjax", "tuned"], 3)
    peak = 2 * MATRIX_SIDE**3 / min(run.seconds for runs in products.values() for run in runs)
    print(f"Peak matrix product: {peak / 1e9:.0f} GFLOP/s. Batch {args.batch}.\n")
    print("| case | code | median s | scdjax is faster by | compile s | peak GiB | of peak |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as photos:
        if "dsp_epoch" in args.cases:
            write_photos(Path(photos), EPOCH_STEPS * args.batch)
        for name in args.cases:
            case = dataclasses.replace(CASES[name], batch=args.batch, reference=args.reference, photos=Path(photos))
            for rivals in [[side] for side in args.against] if args.in_turn else [args.against]:
                print_rows(name, measure(case, ["scdjax", *rivals], args.rounds), peak)


if __name__ == "__main__":
    main()
