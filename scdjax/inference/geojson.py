"""Objects as GeoJSON (RFC 7946): outlines in WGS 84, with their area on the ground."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from scdjax.images.gdal import gdal
from scdjax.images.georeference import Georeference
from scdjax.inference.objects import ChangedObject
from scdjax.inference.regions import Ring, outlines

_WGS_84 = "EPSG:4326"
_DECIMALS = 9  # of a degree: 0.1 mm, well below a drone's pixel
_AT_ONCE = 1000  # objects that are reprojected together


def _placed(ring: Ring, georeference: Georeference) -> list[list[float]]:
    x, y = np.concatenate([ring, ring[:1]]).T
    return np.array(georeference.transform @ (x, y), float).T.tolist()


def _wound(ring: Sequence[Sequence[float]], *, outer: bool) -> list[list[float]]:
    """Anticlockwise for an outer ring and clockwise for a hole, as the RFC asks."""
    x, y = (np.array(ring) - ring[0]).T
    anticlockwise = x[:-1] @ y[1:] > x[1:] @ y[:-1]
    return np.round(ring if anticlockwise == outer else ring[::-1], _DECIMALS).tolist()


def _geometries(objects: Sequence[ChangedObject], georeference: Georeference) -> Iterator[dict[str, Any]]:
    """A polygon for each; several for one whose pixels touch only at corners, or that crosses the antimeridian."""
    polygons = (outlines(each.regions, split_at_corners=True) for each in objects)
    in_crs = [
        {"type": "MultiPolygon", "coordinates": [[_placed(ring, georeference) for ring in rings] for rings in parts]}
        for parts in polygons
    ]
    with gdal() as rasterio:
        in_degrees = rasterio.warp.transform_geom(georeference.crs, _WGS_84, in_crs)
    for geometry in in_degrees:
        parts = [geometry["coordinates"]] if geometry["type"] == "Polygon" else geometry["coordinates"]
        parts = [[_wound(ring, outer=not place) for place, ring in enumerate(rings)] for rings in parts]
        yield (
            {"type": "MultiPolygon", "coordinates": parts}
            if parts[1:]
            else {"type": "Polygon", "coordinates": parts[0]}
        )


def _square_metres(objects: Sequence[ChangedObject], georeference: Georeference) -> list[float]:
    """Each piece's pixels count for the ground that the one at its centroid covers."""
    pixel_areas = georeference.pixel_areas(np.array([piece.centroid for each in objects for piece in each.pieces]))
    assert pixel_areas is not None
    remaining = iter(pixel_areas.tolist())
    return [sum(piece.area * next(remaining) for piece in each.pieces) for each in objects]


def features(objects: Sequence[ChangedObject], georeference: Georeference) -> Iterator[Mapping[str, Any]]:
    """One for each object. The georeference must lie on the Earth."""
    for start in range(0, len(objects), _AT_ONCE):
        some = objects[start : start + _AT_ONCE]
        found = zip(itertools.count(start), some, _geometries(some, georeference), _square_metres(some, georeference))
        for place, each, geometry, area in found:
            # A GIS takes a feature's `bbox` for degrees, and has the outline in its geometry.
            properties = {key: value for key, value in each.as_json().items() if key not in ("bbox", "polygon")}
            properties["area_m2"] = float(f"{area:.7g}")
            yield {"type": "Feature", "id": place, "properties": properties, "geometry": geometry}
