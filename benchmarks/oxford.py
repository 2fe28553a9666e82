"""How well a detector aligns the Oxford sequences, in which next to nothing changes, and how much it marks there.

python benchmarks/oxford.py FOLDER [--model RUN]

FOLDER holds graf, wall, boat and leuven, each with img1.jpg to img6.jpg and the true homographies H1to2p to H1to6p.
"""

import argparse
from pathlib import Path

import numpy as np

import scdjax

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    args = parser.parse_args()
    scdjax.configure_process()
    detector = scdjax.load(args.model)
    print("| pair | end-point error, px | compared | marked | status |\n" + "|---" * 5 + "|")
    for first in sorted(args.folder.glob("*/img1.jpg")):
        for index in range(2, 7):
            result = detector.detect(first, first.with_name(f"img{index}.jpg"))
            homography = np.loadtxt(first.with_name(f"H1to{index}p"))
            truth = scdjax.Warp(homography / homography[2, 2], result.shape, result.warp.source_shape)
            error = np.linalg.norm(result.flow - truth.flow, axis=-1)[truth.valid].mean()
            cells = f"{error:.2f}", f"{result.compared:.0%}", f"{result.changed:.2%}", result.alignment.status
            print(f"| {first.parent.name} 1-{index} |", " | ".join(cells), "|", flush=True)
