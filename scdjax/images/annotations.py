"""LabelMe and COCO files to labels. Every shape is change, whatever its class, but for LabelMe's two reserved ones."""

import base64
import collections
import contextlib
import functools
import itertools
import json
import os
import re
import threading
import unicodedata
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from scdjax.errors import UserError, listing
from scdjax.geometry.window import Shape
from scdjax.images import shapes
from scdjax.images.photos import check_size, decode

IGNORE = 255
"""The label of a pixel that is in no loss and no score."""

REVIEW_VERSION = 1
"""Of the labels file that a report saves, which states it as `info.scdjax_labels`."""

_REVIEW_KEY = "scdjax_labels"
_REVIEW_HEADER = 1024  # bytes within which a report writes that key
_RESERVED = {"__ignore__": IGNORE, "_background_": 0}
_LINE_WIDTH, _POINT_RADIUS = 10, 5  # as LabelMe's own export draws them
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}(-|__)")  # Label Studio puts this before a file's name
_PARSING = threading.Lock()  # so that threads do not all parse one large file

Record = dict[str, Any]
Kind = Literal["labelme", "coco", "review"]


def _parts(file_name: str) -> list[str]:
    """The folders and the name in a path or an address from any system."""
    return re.split(r"[/\\]+|\?d=", urllib.parse.unquote(file_name))


def _stem(name: str) -> str:
    """Without what differs between a photo and its upload: case, suffix and spaces."""
    return Path(name).stem.casefold().replace(" ", "_")


def _likeness(file_name: str, photo: Path) -> tuple[int, bool, bool] | None:
    """How well a listed name fits a photo of its stem: by shared folders first. None if it names another photo."""
    *folders, name = _parts(file_name)
    photo, shared = photo.absolute(), 0
    for listed, real in zip(reversed(folders), photo.parents, strict=False):
        if listed.casefold() != real.name.casefold():
            other = real.parent.joinpath(*folders[-shared - 1 :], name)
            if listed not in ("", ".", "..") and other.is_file() and not other.samefile(photo):
                return None
            break
        shared += 1
    return shared, name == photo.name, _UPLOAD_PREFIX.sub("", name) == photo.name


class _LabelMe:
    kind: Kind = "labelme"

    def __init__(self, path: Path, content: Record) -> None:
        self._shapes, self._size = content["shapes"], (content.get("imageHeight"), content.get("imageWidth"))
        self._stems = {_stem(path.name), _stem(_parts(content.get("imagePath") or "")[-1])}

    def annotates(self, photo: Path) -> bool:
        return _stem(photo.name) in self._stems

    def draw(self, path: Path, photos: Sequence[Path], shape: Shape | None) -> np.ndarray:
        labels = _blank(path, self._size, shape)
        for drawn in self._shapes:
            points, value = np.array(drawn["points"], float).reshape(-1, 2), _RESERVED.get(drawn.get("label"), 1)
            match drawn.get("shape_type") or "polygon":
                case "polygon" | "oriented_rectangle" | "rotation":
                    shapes.fill_polygon(labels, points, value)
                case "rectangle":
                    shapes.fill_polygon(labels, shapes.box_corners(*points.min(0), *np.ptp(points, axis=0)), value)
                case "circle":
                    shapes.fill_circle(labels, points[0], float(np.linalg.norm(points[1] - points[0])), value)
                case "line" | "linestrip":
                    shapes.draw_line(labels, points, _LINE_WIDTH, value)
                case "point" | "points":
                    for point in points:
                        shapes.fill_circle(labels, point, _POINT_RADIUS, value)
                case "mask":
                    patch = np.asarray(decode(base64.b64decode(drawn["mask"])).convert("L"))
                    places = np.argwhere(patch) + points.min(0)[::-1].astype(int)
                    labels[tuple(places[((places >= 0) & (places < labels.shape)).all(1)].T)] = value
                case other:
                    raise ValueError(f"the shape type {other!r} is unknown")
        return labels


class _Coco:
    kind: Kind = "coco"

    def __init__(self, content: Record) -> None:
        self._images: list[Record] = content["images"]
        self._values = {kind["id"]: _RESERVED.get(kind.get("name"), 1) for kind in content.get("categories") or ()}
        self._by_stem: dict[str, list[Record]] = collections.defaultdict(list)
        for image in self._images:
            stem = _stem(_parts(image["file_name"])[-1])
            for key in {stem, _UPLOAD_PREFIX.sub("", stem)}:
                self._by_stem[key].append(image)
        self._by_image: dict[str, list[Record]] = collections.defaultdict(list)
        for annotation in content["annotations"]:
            self._by_image[str(annotation["image_id"])].append(annotation)

    def _entries(self, photo: Path) -> list[Record]:
        """Those that fit the photo best."""
        rated = [(_likeness(image["file_name"], photo), image) for image in self._by_stem.get(_stem(photo.name), ())]
        best = max((likeness for likeness, _ in rated if likeness), default=None)
        return [image for likeness, image in rated if likeness and likeness == best]

    def annotates(self, photo: Path) -> bool:
        return bool(self._entries(photo))

    def _chosen(self, path: Path, photos: Sequence[Path]) -> list[Record]:
        """The entry of each photo that has one."""
        chosen = []
        for photo in photos:
            entries = self._entries(photo)
            drawn_on = [image for image in entries if str(image["id"]) in self._by_image]
            # Both photos of a pair may have been uploaded under one name; then the one with shapes is meant.
            if len(drawn_on) > 1 or (drawn_on and len(entries) > 2):
                raise UserError(
                    f"{path} lists several images that may be {photo}. Give each `file_name` its folders."
                    + listing(image["file_name"] for image in entries)
                )
            chosen += drawn_on or entries[:1]
        if chosen or len(self._images) == 1:
            return chosen or self._images
        raise UserError(
            f"{path} lists {len(self._images)} images, and {f'{photos[0]} is not one' if photos else 'none is named'}. "
            "Export it with every first photo, also those without change."
        )

    def draw(self, path: Path, photos: Sequence[Path], shape: Shape | None) -> np.ndarray:
        images = self._chosen(path, photos)
        labels = _blank(path, (images[0].get("height"), images[0].get("width")), shape)
        for image in {str(image["id"]): image for image in images}.values():
            annotations = self._by_image.get(str(image["id"]), ())
            if annotations and _blank(path, (image.get("height"), image.get("width")), shape).shape != labels.shape:
                raise UserError(f"{path} has shapes on {image['file_name']}. Draw them on the pair's first photo.")
            for annotation in annotations:
                self._draw_one(labels, annotation)
        return labels

    def _draw_one(self, labels: np.ndarray, annotation: Record) -> None:
        value, outline = self._values.get(annotation.get("category_id"), 1), annotation.get("segmentation")
        if outline and isinstance(outline, dict):
            if tuple(outline["size"]) != labels.shape:
                raise ValueError(f"a mask has the size {outline['size']}, and its image {list(labels.shape)}")
            labels[shapes.decode_runs(outline["counts"], labels.shape)] = value
        elif outline and any(outline):
            for polygon in outline if isinstance(outline[0], list) else [outline]:
                shapes.fill_polygon(labels, polygon, value)
        else:
            x, y, width, height = annotation["bbox"]
            degrees = (annotation.get("attributes") or {}).get("rotation", 0)  # CVAT's
            shapes.fill_polygon(labels, shapes.box_corners(x, y, width, height, degrees), value)


class ListedPair(NamedTuple):
    """A pair as a report names it."""

    name: str
    before: str
    """The path below the photos' common folder, with slashes."""
    after: str
    sizes: tuple[int, ...]
    """Of the two files, in bytes."""
    whole: bool
    """Whether it was reviewed as a whole."""

    @classmethod
    def of(cls, entry: Record) -> "ListedPair":
        name, before, after = (str(entry[key]) for key in ("pair", "file_name", "after"))
        return cls(name, before, after, tuple(entry["bytes"]), bool(entry.get("reviewed")))


def _tails(photo: Path) -> list[str]:
    """Every path by which a folder above the photo may name it, longest first."""
    path = Path(unicodedata.normalize("NFC", os.path.abspath(photo)))  # noqa: PTH100 (links stay as detect saw them)
    return [path.as_posix(), *(path.relative_to(folder).as_posix() for folder in reversed(path.parents))]


class Review(_Coco):
    """The COCO file that a report saves. An image stands for a pair, since one first photo may serve many."""

    kind: Kind = "review"

    def __init__(self, path: Path, content: Record) -> None:
        info = content["info"]
        if info[_REVIEW_KEY] > REVIEW_VERSION:
            raise UserError(f"{path} was saved by the report of a newer scdjax. Upgrade to read it.")
        super().__init__(content)
        self.root, self.saved = Path(info["root"]), str(info["date_created"])
        self.labelled = [ListedPair.of(image) for image in self._images]
        self.unreviewed = [ListedPair.of(entry) for entry in content["unreviewed"]]
        if not self.labelled:
            raise UserError(
                f"{path} labels no pair. Accept, reject or outline something in the report, and save again."
            )
        self._by_photos = {
            tuple(unicodedata.normalize("NFC", name) for name in (pair.before, pair.after)): image
            for pair, image in zip(self.labelled, self._images, strict=True)
        }
        self._photos = set(itertools.chain(*self._by_photos))

    def annotates(self, photo: Path) -> bool:
        return not self._photos.isdisjoint(_tails(photo))

    def _chosen(self, path: Path, photos: Sequence[Path]) -> list[Record]:
        if image := next(filter(None, map(self._by_photos.get, itertools.product(*map(_tails, photos)))), None):
            return [image]
        raise UserError(
            f"{path} does not label the pair of {' and '.join(map(str, photos))}. Give the photos that were reviewed, "
            "in the same order and under the same names."
        )


def _blank(path: Path, stated: tuple[Any, Any], otherwise: Shape | None) -> np.ndarray:
    """Label Studio states no size for an image without shapes."""
    shape = (int(stated[0]), int(stated[1])) if all(stated) else otherwise
    if shape is None:
        raise UserError(f"{path} does not state its image's height and width. Export it again.")
    check_size(shape, f"The image in {path}")
    return np.zeros(shape, np.uint8)


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except (OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{path} is no readable LabelMe or COCO file ({cause}). Export it again.") from None


@functools.lru_cache(maxsize=16)
def _parse(path: Path, version: tuple[int, ...]) -> _LabelMe | _Coco | None:
    content = json.loads(path.read_bytes())
    if isinstance(content, dict) and "shapes" in content:
        return _LabelMe(path, content)
    if not (isinstance(content, dict) and {"images", "annotations"} <= content.keys()):
        return None
    info = content.get("info")
    return Review(path, content) if isinstance(info, dict) and _REVIEW_KEY in info else _Coco(content)


def _load(path: Path) -> _LabelMe | _Coco | None:
    with _blaming(path), _PARSING:
        status = path.stat()
        return _parse(path.absolute(), (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


def is_annotation(path: Path) -> bool:
    """Whether the suffix is that of an annotation file. Nothing is read."""
    return path.suffix.lower() == ".json"


def annotation_kind(path: Path) -> Kind | None:
    """None for any other file, also other JSON. A `.json` file that cannot be parsed is a UserError."""
    parsed = _load(path) if is_annotation(path) else None
    return parsed.kind if parsed else None


def is_review(path: Path) -> bool:
    """Whether a report saved this file. Only its start is read, since a set may hold thousands of others."""
    if not is_annotation(path):
        return False
    try:
        with path.open("rb") as file:
            return f'"{_REVIEW_KEY}"'.encode() in file.read(_REVIEW_HEADER)
    except OSError:
        return False


def read_review(path: Path) -> Review:
    if not isinstance(parsed := _load(path), Review):
        raise UserError(f'{path} is not from a report\'s "Save labels". Save it again.')
    return parsed


def annotates(path: Path, photo: Path) -> bool:
    """Whether the file names this photo, with or without shapes on it."""
    parsed = _load(path) if is_annotation(path) else None
    return parsed is not None and parsed.annotates(photo)


def read_annotation(path: Path, photos: Sequence[Path] = (), shape: Shape | None = None) -> np.ndarray:
    """The labels that a LabelMe or COCO file gives a pair.

    Args:
        path: The file.
        photos: The pair's photos. A COCO file of several images gives the shapes that are drawn on these.
        shape: The first photo's, for a file that states none.
    """
    if (parsed := _load(path)) is None:
        raise UserError(
            f"{path} is neither a LabelMe file, which has `shapes`, nor a COCO file, which has `images` and "
            "`annotations`. Export the labels in one of these formats."
        )
    with _blaming(path):
        return parsed.draw(path, photos, shape)
