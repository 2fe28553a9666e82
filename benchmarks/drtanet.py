"""DR-TANet against its authors' PyTorch code, from interleaved runs on this machine.

python benchmarks/drtanet.py PATH/TO/DR-TANet --encoder resnet50
"""

import argparse
import multiprocessing
import statistics
from pathlib import Path

from workers import SIDES, Case, serve


def measure(case: Case, sides: list[str], rounds: int) -> dict[str, list[tuple[float, float]]]:
    """Each side's seconds and peak memory, round by round. The first round compiles."""
    context, pipes, workers = multiprocessing.get_context("spawn"), {}, []
    for side in sides:
        pipes[side], far = context.Pipe()
        workers.append(context.Process(target=serve, args=(side, case, far), daemon=True))
        workers[-1].start()
        far.close()
    results: dict[str, list[tuple[float, float]]] = {side: [] for side in sides}
    for _ in range(1 + rounds):
        for side, pipe in pipes.items():
            pipe.send(True)
            results[side].append(pipe.recv())
    for pipe, worker in zip(pipes.values(), workers, strict=True):
        pipe.send(False)
        worker.join()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path, help="a clone of github.com/Herrccc/DR-TANet")
    parser.add_argument("--encoder", default="resnet50", choices=("resnet18", "resnet34", "resnet50"))
    parser.add_argument("--modes", nargs="+", default=["training", "inference"], choices=("training", "inference"))
    parser.add_argument("--against", nargs="+", default=["released"], choices=list(SIDES)[1:])
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--size", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| case | code | median s | first run s | peak host GiB | scdjax is faster by (least to most) |")
    print("|---|---|---|---|---|---|")
    for mode in args.modes:
        case = Case(args.encoder, mode == "training", args.batch, args.size, args.reference)
        results = measure(case, ["scdjax", *args.against], args.rounds)
        for side, runs in results.items():
            ratios = [run[0] / our[0] for run, our in zip(runs[1:], results["scdjax"][1:], strict=True)]
            ratio = (
                "" if side == "scdjax" else f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
            )
            seconds = statistics.median(run[0] for run in runs[1:])
            print(
                f"| {args.encoder} {mode} | {side} | {seconds:.2f} | {runs[0][0]:.0f} | {runs[-1][1]:.1f} | {ratio} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
