"""The files that `detect` writes for a pair."""

import bisect
import collections
import contextlib
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cv2
import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.images.georeference import Georeference
from scdjax.images.writing import encode, geotiff_writer
from scdjax.inference import geojson
from scdjax.inference.objects import ChangedObject
from scdjax.inference.pictures import overlay
from scdjax.inference.regions import Region, draw
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder

log = logging.getLogger(__name__)
ALWAYS = ("mask.png", "probability.png", "overlay.png", "objects.json")
_MAPS: dict[str, Callable[[Result], np.ndarray]] = {
    "mask": lambda result: result.mask.view(np.uint8) * np.uint8(255),
    "probability": lambda result: cv2.convertScaleAbs(result.probability, alpha=255),
    "valid": lambda result: result.valid.view(np.uint8) * np.uint8(255),
}


@contextlib.contextmanager
def geotiffs(
    output: OutputFolder, prefix: str, shape: Shape, georeference: Georeference | None, names: Iterable[str] = _MAPS
) -> Iterator[Callable[[Window, Result], None]]:
    """Gives a function that writes a window's result into mask.tif, probability.tif and valid.tif, or some."""
    with contextlib.ExitStack() as stack:
        writers = {}
        for name in names:
            partial = stack.enter_context(output.writing(f"{prefix}{name}.tif"))
            writers[name] = stack.enter_context(geotiff_writer(partial, shape, georeference, np.uint8))

        def write(window: Window, result: Result) -> None:
            for name, writer in writers.items():
                writer(window, _MAPS[name](result))

        yield write


def write_mask_of(
    regions: Iterable[Region],
    windows: Sequence[Window],
    output: OutputFolder,
    prefix: str,
    shape: Shape,
    georeference: Georeference | None,
) -> None:
    """Writes mask.tif by `windows`, which form a grid. Each region lies within one of them."""
    tops, lefts = sorted({window.top for window in windows}), sorted({window.left for window in windows})
    by_corner = collections.defaultdict(list)
    for region in regions:
        top, left, _, _ = region.window
        by_corner[tops[bisect.bisect(tops, top) - 1], lefts[bisect.bisect(lefts, left) - 1]].append(region)
    with output.writing(f"{prefix}mask.tif") as path, geotiff_writer(path, shape, georeference, np.uint8) as write:
        for window in windows:
            write(window, draw(by_corner[window.top, window.left], window).view(np.uint8) * np.uint8(255))


def _write_list(output: OutputFolder, name: str, entries: Iterable[Mapping[str, Any]], around: str = "...") -> None:
    """A JSON list with an entry on each line, in the place of the dots in `around`."""
    opening, closing = around.split("...")
    with output.writing(name) as partial, partial.open("w") as file:
        file.write(f"{opening}[")
        file.writelines(f"{',' if place else ''}\n{json.dumps(entry)}" for place, entry in enumerate(entries))
        file.write(f"\n]{closing}\n")


def write_objects(
    objects: Sequence[ChangedObject], output: OutputFolder, stem: str, georeference: Georeference | None
) -> None:
    """Writes `stem`.json and, for a frame that lies on the Earth, `stem`.geojson."""
    _write_list(output, f"{stem}.json", (each.as_json() for each in objects))
    if georeference is None:
        return
    if not georeference.is_on_earth:
        log.warning("There is no %s.geojson, since the raster's CRS cannot be converted to WGS 84.", stem)
        return
    collection = '{"type": "FeatureCollection", "features": ...}'
    _write_list(output, f"{stem}.geojson", geojson.features(objects, georeference), collection)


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
        write_objects(result.objects, output, f"{prefix}objects", georeference)
        for each in writing:
            each.result()
