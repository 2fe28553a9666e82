"""The files that `detect` writes for a pair."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.images.georeference import Georeference
from scdjax.images.writing import encode, geotiff_writer
from scdjax.inference.pictures import overlay
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder

ALWAYS = ("mask.png", "probability.png", "overlay.png")
_MAPS: dict[str, Callable[[Result], np.ndarray]] = {
    "mask": lambda result: result.mask.view(np.uint8) * np.uint8(255),
    "probability": lambda result: cv2.convertScaleAbs(result.probability, alpha=255),
    "valid": lambda result: result.valid.view(np.uint8) * np.uint8(255),
}


@contextlib.contextmanager
def geotiffs(
    output: OutputFolder, prefix: str, shape: Shape, georeference: Georeference | None
) -> Iterator[Callable[[Window, Result], None]]:
    """Gives a function that writes a window's result into mask.tif, probability.tif and valid.tif."""
    with contextlib.ExitStack() as stack:
        writers = {}
        for name in _MAPS:
            partial = stack.enter_context(output.writing(f"{prefix}{name}.tif"))
            writers[name] = stack.enter_context(geotiff_writer(partial, shape, georeference, np.uint8))

        def write(window: Window, result: Result) -> None:
            for name, writer in writers.items():
                writer(window, _MAPS[name](result))

        yield write


def write_overlay(result: Result, output: OutputFolder, prefix: str) -> None:
    output.write(f"{prefix}overlay.png", encode(overlay(result.before, result.mask, result.valid)))


def write_result(result: Result, output: OutputFolder, prefix: str = "") -> None:
    """`prefix` is empty, or a subfolder with its slash."""
    moved = not result.warp.is_identity
    names = ["mask", "probability", *["valid"] * (moved or result.compared < 1)]
    pictures = {f"{prefix}{name}.png": _MAPS[name](result) for name in names}
    if moved:
        pictures[f"{prefix}aligned.png"] = result.aligned
    output.check([*pictures, *[f"{prefix}flow.npy"] * moved])
    with ThreadPoolExecutor() as pool:
        writing = [pool.submit(write_overlay, result, output, prefix)]
        writing += [pool.submit(lambda name=name: output.write(name, encode(pictures[name]))) for name in pictures]  # type: ignore[misc]
        if moved:
            with output.writing(f"{prefix}flow.npy") as partial:
                np.save(partial, result.flow)
        if georeference := result.frames[0].georeference:
            with geotiffs(output, prefix, result.shape, georeference) as write:
                write(Window(0, 0, *result.shape), result)
        for each in writing:
            each.result()
