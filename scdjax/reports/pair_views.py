"""What the page needs to show one pair. It lies in files of its own, which load only when the pair is opened."""

import hashlib
import json
import math
import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from scdjax.geometry.window import Shape, Window
from scdjax.images.digests import digest
from scdjax.images.frame import Frame
from scdjax.images.masks import IGNORE
from scdjax.images.resizing import resize_image, resize_labels, shrink_to
from scdjax.images.sizing import scaled
from scdjax.images.writing import encode
from scdjax.inference.objects import ChangedObject
from scdjax.inference.regions import Components, Region, Ring, outlines
from scdjax.inference.result import Result
from scdjax.output_folder import OutputFolder
from scdjax.reports.browser_photos import browser_photo
from scdjax.reports.pages import data_uri

ASSETS = "report_files"
"""The folder beside the page. Under this name, Windows copies the two together."""
MASK_COLOUR = (240, 228, 66)
"""Okabe and Ito's yellow."""

_MAP_SIDES = (1024, 2048)  # pixels, least and most, of the maps for the threshold slider: as fine as the network's
_SAMPLED_SIDE = 512  # pixels, of the thinned-out copies that give a pair's key, its shares and its thumbnail
_THUMBNAIL_SIDE = 192  # pixels: twice the table's, for dense screens
_SLIDER_STEPS = 100


class Origin(NamedTuple):
    """Where a result of `detect` comes from."""

    before: Path
    after: Path
    prefix: str
    """Of its files in the output folder."""


class Whole(NamedTuple):
    """The raster of which a result is an overview."""

    shape: Shape
    objects: Sequence[ChangedObject]


def _fitted(shape: Shape, side: int) -> Shape:
    return scaled(shape, min(1.0, side / max(shape)))


def _sampled(values: np.ndarray) -> np.ndarray:
    step = math.ceil(max(values.shape[:2]) / _SAMPLED_SIDE)
    return np.ascontiguousarray(values[::step, ::step])


def _key(name: str, result: Result) -> str:
    """The same in every report of these photos, so that a review finds them again; another for other photos."""
    text = ascii([name, result.shape, digest(_sampled(result.before)), digest(_sampled(result.after))])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _map_image(red: np.ndarray, green: np.ndarray) -> str:
    """A script may read the pixels of a data URI, but not those of a file."""
    return data_uri(encode(np.dstack([red, green * np.uint8(255), np.zeros_like(red)])), "png")


def _maps(result: Result, truth: np.ndarray | None) -> dict[str, str]:
    seen = result.prediction.probability.shape
    shape, probability = _fitted(result.shape, int(np.clip(max(seen), *_MAP_SIDES))), result.probability
    if min(max(seen), max(result.shape)) > max(shape):  # by the highest value, so that a small change still shows
        probability = cv2.dilate(probability, np.ones((math.ceil(max(result.shape) / max(shape)),) * 2, np.uint8))
    levels = cv2.convertScaleAbs(resize_labels(probability, shape), alpha=255)
    maps = {"levels": _map_image(levels, resize_labels(result.valid.view(np.uint8), shape))}
    if truth is not None:
        truth = resize_labels(truth, shape)
        maps["truth"] = _map_image((truth == 1) * np.uint8(255), truth != IGNORE)
    return maps


def _shares(result: Result) -> list[float]:
    """For each place of the slider, the share of what was compared that is marked."""
    values = np.sort(_sampled(result.probability)[_sampled(result.valid)])
    above = len(values) - np.searchsorted(values, np.linspace(0, 1, _SLIDER_STEPS + 1, dtype=values.dtype), "right")
    return np.round(above / max(len(values), 1), 5).tolist()


def _bridged(outer: Ring, holes: Sequence[Ring]) -> list[list[int]]:
    """Appended to the outer ring, these points cut out the holes: COCO's polygons have no other way."""
    return [point.tolist() for hole in holes for point in (outer[0], *hole, hole[0])] + outer[: bool(holes)].tolist()


def _unseen(result: Result, shape: Shape) -> list[list[list[int]]]:
    """Polygons, a little generous, around what was not compared."""
    if result.compared == 1:
        return []
    coarse = resize_labels(result.valid.view(np.uint8), _fitted(result.shape, _MAP_SIDES[0])) == 0
    coarse = cv2.dilate(coarse.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    factors, polygons = np.divide(shape, coarse.shape)[::-1], []
    for window, mask in Components.of(coarse).masks():
        outer, *holes = (np.rint(ring * factors).astype(int) for ring in outlines([Region.of(window, mask)])[0])
        polygons.append(outer.tolist() + _bridged(outer, holes))
    return polygons


def _entry(found: ChangedObject, pixel_area: float | None) -> dict[str, Any]:
    outer, *holes = outlines(found.regions)[0]
    entry = {"kind": found.kind, "area": found.area, "score": round(found.score, 4)}
    entry |= {"area_m2": found.area * pixel_area} if pixel_area else {}
    return entry | {"polygon": outer.tolist(), "holes": _bridged(outer, holes)}


def _thumbnail(result: Result) -> bytes:
    """Both photos, with the mask's outlines."""
    after = result.after if result.warp.is_identity else result.aligned
    photos = [shrink_to(_sampled(photo), _THUMBNAIL_SIDE).copy() for photo in (result.before, after)]
    mask = resize_image(_sampled(result.mask).astype(np.float32), photos[0].shape) > 0
    rim = cv2.dilate(mask.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool) & ~mask
    for photo in photos:
        photo[rim] = MASK_COLOUR
    return encode(np.hstack([photos[0], np.full_like(photos[0][:, :4], 255), photos[1]]), ".jpg")


class PairViews:
    """Writes those files into `output`."""

    def __init__(self, output: OutputFolder) -> None:
        self._output = output
        self._copies: dict[Path, str] = {}
        self._written: set[str] = set()

    def _write(self, name: str, content: bytes) -> str:
        if name not in self._written:  # a set may list a pair twice
            self._output.write(f"{ASSETS}/{name}", content)
            self._written.add(name)
        return f"{ASSETS}/{name}"

    def _photo(self, stem: str, frame: Frame, path: Path | None) -> str:
        """A first photo that serves many pairs is copied once. A raster's grid and stretch depend on its pair."""
        reusable = None if frame.bands or frame.georeference else path
        if reusable and reusable in self._copies:
            return self._copies[reusable]
        photo = browser_photo(frame, path)
        address = self._write(stem + photo.suffix, photo.content)
        if reusable:
            self._copies[reusable] = address
        return address

    def _photos(self, key: str, result: Result, origin: Origin | None) -> dict[str, object]:
        before, after = (frame.cropped(Window(0, 0, *frame.shape)) for frame in result.frames)
        addresses = {"before": self._photo(f"{key}-before", before, origin and origin.before)}
        if result.warp.is_identity:
            return {**addresses, "after": self._photo(f"{key}-after", after, origin and origin.after)}
        if origin:
            address = "./" + urllib.parse.quote(os.fsencode(f"{origin.prefix}aligned.png"))
        else:
            address = self._photo(f"{key}-after", Frame(result.aligned), None)
        return {**addresses, "after": address, "aligned": True}

    def add(
        self, name: str, result: Result, truth: np.ndarray | None, origin: Origin | None, whole: Whole | None
    ) -> dict[str, Any]:
        """Returns what the table of pairs needs of it."""
        key, (shape, objects) = _key(name, result), whole or Whole(result.shape, result.objects)
        place = result.frames[0].georeference
        metres = place.resized(result.shape, shape).metres_per_pixel(shape) if place else None
        details = {
            **self._photos(key, result, None if whole else origin),
            **_maps(result, truth),
            "shares": None if whole else _shares(result),
            "objects": [_entry(each, metres and metres**2) for each in objects],
            "unseen": _unseen(result, shape) if origin else [],
        }
        script = f"document.currentScript.details = {json.dumps(details, separators=(',', ':'))};\n"
        self._write(f"{key}.js", script.encode())
        thumbnail = self._write(f"{key}.jpg", _thumbnail(result))
        return {"key": key, "width": shape[1], "height": shape[0], "thumbnail": thumbnail}
