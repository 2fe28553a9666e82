"""The files of `scdjax series`: events, the timeline, the aligned photos and a page."""

import itertools
import math
import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scdjax.errors import UserError
from scdjax.images.photos import read_image
from scdjax.images.resizing import resize_image
from scdjax.images.sizing import scaled
from scdjax.images.writing import encode
from scdjax.inference.detector import Detector
from scdjax.inference.kinds import KINDS
from scdjax.inference.objects import Box
from scdjax.inference.outputs import write_objects
from scdjax.inference.result import Result
from scdjax.inference.series.events import Event
from scdjax.inference.series.order import Shot
from scdjax.inference.series.run import OnPhoto, Series, SeriesPhoto, follow
from scdjax.output_folder import OutputFolder
from scdjax.reports.gallery import COLOURS
from scdjax.reports.pages import data_uri, render, write_csv

_FILES = ("events.json", "timeline.csv", "report.html")
_MOST_EVENTS = 200  # on the page: the longest
_CROP_SIDE = 132  # pixels
_MIN_SHOWN = 24  # pixels of a photo, so that a speck is seen in its surroundings
_PHOTO_SIDE = 1000


def _aligned(name: str) -> str:
    return f"aligned/{name}.jpg"


def _mask(name: str) -> str:
    return f"masks/{name}.png"


class _Shown(NamedTuple):
    """An event on the page."""

    number: int
    event: Event
    start: int
    length: int
    """Both in photos."""
    crops: list[tuple[str, str]]
    """A photo's name, and the picture."""


def plan(shots: Sequence[Shot], folder: Path, inputs: Sequence[Path] = ()) -> OutputFolder:
    """A folder that can take the results, and leaves the photos and other `inputs` as they are."""
    photos = [Path(shot.source) for shot in shots if isinstance(shot.source, str | Path)]
    if folder.resolve() in {photo.parent.resolve() for photo in photos}:
        raise UserError(f"{folder} holds the photos, and results there would be taken for more. Name another.")
    output = OutputFolder(folder, [*photos, *inputs])
    output.check([*_FILES, *(file(shot.name) for shot in shots for file in (_aligned, _mask))])
    return output


def _timeline(series: Series) -> list[dict[str, object]]:
    places = {photo.name: place for place, photo in enumerate(series.photos)}
    begin, end = (
        np.bincount([places[getattr(event, key)] for event in series.events], minlength=len(places))
        for key in ("first", "last")
    )
    present = np.cumsum(begin) - np.cumsum(end) + end
    figures = ("name", "time", "changed", "common_view", "move")
    return [
        {key: getattr(photo, key) for key in figures}
        | {"events": int(count), "new_events": int(new), "passed_over": photo.passed_over}
        for photo, count, new in zip(series.photos, present, begin, strict=True)
    ]


def _picture(image: np.ndarray, side: int) -> str:
    return data_uri(encode(resize_image(image, scaled(image.shape[:2], side / max(image.shape[:2]))), ".jpg"), "jpeg")


def _crop(photo: np.ndarray, box: Box) -> str:
    side = max(box.width, box.height, _MIN_SHOWN)
    window = box.window._replace(height=side, width=side).moved((box.height - side) // 2, (box.width - side) // 2)
    return _picture(photo[window.grown(math.ceil(side / 4)).within(photo.shape[:2]).slices], _CROP_SIDE)


def _shown(series: Series, root: Path) -> list[_Shown]:
    """Each with crops from the photo before it, its first and last, and the one after it."""
    places = {photo.name: place for place, photo in enumerate(series.photos)}
    used = [photo.name for photo in series.photos if not photo.passed_over]
    earlier, later = dict(itertools.pairwise(used[::-1])), dict(itertools.pairwise(used))
    shown = [
        _Shown(number, event, places[event.first], places[event.last] - places[event.first] + 1, [])
        for number, event in enumerate(series.events, 1)
    ]
    shown = sorted(
        sorted(shown, key=lambda each: (-each.length, -each.event.area))[:_MOST_EVENTS], key=lambda e: e.number
    )
    for name in used:  # so that each photo is read once, and none is held
        wanted = [
            s for s in shown if name in (earlier[s.event.first], s.event.first, s.event.last, later.get(s.event.last))
        ]
        photo = read_image(root / _aligned(name)) if wanted else np.empty(0)
        for each in wanted:
            each.crops.append((name, _crop(photo, each.event.bbox)))
    return shown


def _write_page(series: Series, output: OutputFolder, title: str, settings: str) -> None:
    reference = read_image(output.root / _aligned(series.reference))
    with output.writing("report.html") as path:
        render(
            path,
            "series.html",
            title=title,
            settings=settings,
            series=series,
            shown=_shown(series, output.root),
            picture=_picture(reference, min(_PHOTO_SIDE, max(reference.shape))),
            shape=reference.shape,
            most_changed=max(photo.changed or 0 for photo in series.photos) or 1,
            colours={kind: COLOURS[kind] for kind in KINDS},
            address=lambda name: urllib.parse.quote(os.fsencode(_aligned(name))),
        )


def follow_with_report(
    detector: Detector,
    shots: Sequence[Shot],
    output: OutputFolder,
    title: str,
    against: str,
    persist: int,
    on_photo: OnPhoto | None = None,
) -> Series:
    """`follow`, which also writes its files. Earlier results stay until two photos have been compared."""

    def write(photo: SeriesPhoto, pixels: np.ndarray, result: Result | None) -> None:
        if result is None:
            output.clear()
        else:
            output.write(_mask(photo.name), encode(result.mask.view(np.uint8) * np.uint8(255)))
        output.write(_aligned(photo.name), encode(pixels, ".jpg"))
        if on_photo:
            on_photo(photo, pixels, result)

    series = follow(detector, shots, against, persist, write)
    write_objects(series.events, output, "events", series.georeference)
    with output.writing("timeline.csv") as path:
        write_csv(path, _timeline(series))
    settings = (
        f"Each photo against the {against}. Model: {detector.name}, at a threshold of {detector.threshold:.2g}. "
        f"An event stays for at least {persist} photo{'s' * (persist > 1)}."
    )
    _write_page(series, output, title, settings)
    return series
