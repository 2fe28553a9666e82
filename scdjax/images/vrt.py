"""A VRT names other files, which GDAL would fetch from anywhere. Only local images are let through."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from scdjax.errors import UserError
from scdjax.images.formats import RASTER_FORMATS, File, format_of, open_binary

_SOURCE_KEYS = ("sourcefilename", "sourcedataset")
_SOURCE_FORMATS = (*RASTER_FORMATS, "PNG", "JPEG")  # a local file of another kind may describe a web service


def _sources(root: ElementTree.Element) -> Iterator[tuple[str, bool]]:
    """Each source, and whether it is relative to the VRT. GDAL heeds no case, and takes attributes for elements."""
    for element in root.iter():
        attributes = {key.lower(): value for key, value in element.attrib.items()}
        if element.tag.rpartition("}")[2].lower() in _SOURCE_KEYS:
            yield (element.text or "").strip(), attributes.get("relativetovrt", "0") != "0"
        yield from ((attributes[key], False) for key in _SOURCE_KEYS if key in attributes)


def check_sources(vrt: File, name: str, within: tuple[Path, ...] = ()) -> None:
    """Raises a UserError unless every source is a local image, also in the VRTs that this one names."""
    try:
        with open_binary(vrt) as stream:
            root = ElementTree.parse(stream).getroot()
    except ElementTree.ParseError as error:
        raise UserError(f"{name} is no readable VRT ({error}). Build it again.") from None
    for text, relative in _sources(root):
        if relative and isinstance(vrt, bytes) and not Path(text).is_absolute():
            raise UserError(f"{name} is a VRT apart from its source {text}. Make it a GeoTIFF with gdal_translate.")
        path = Path(vrt).resolve().parent / text if relative and not isinstance(vrt, bytes) else Path(text)
        if "://" in text or text.startswith(("/vsi", "\\\\", "//")) or not path.is_file():
            raise UserError(
                f"{name} takes pixels from {text}, which is no local file. Copy it here, and name the copy."
            )
        if (kind := format_of(path)) not in _SOURCE_FORMATS or path.resolve() in within:
            raise UserError(
                f"{name} takes pixels from {text}, which is no TIFF, JPEG 2000, PNG, JPEG or other VRT. Make it a "
                "GeoTIFF with gdal_translate."
            )
        if kind == "VRT":
            check_sources(path, str(path), (*within, path.resolve()))
