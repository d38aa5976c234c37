"""Polygons and run lengths as PNG masks."""

from typing import Any

import msgspec
import numpy as np
from pycocotools import mask as coco

from beam_tfrec.codecs import pixels, png
from beam_tfrec.codecs.header import warnings_ignored
from beam_tfrec.codecs.images import Notes
from beam_tfrec.features.feature import Geometry
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Box


class _Runs(msgspec.Struct):
    counts: list[int] | str
    size: tuple[int, int]


_SEGMENTATION = msgspec.json.Decoder(list[list[float]] | _Runs | None)
# In image sizes. The rasteriser takes memory in proportion to a polygon's perimeter.
_FARTHEST = 10


def _from_runs(runs: _Runs, width: int, height: int) -> Any:
    if runs.size != (height, width):
        raise ValueError(f"it is for a {runs.size[1]}x{runs.size[0]} image")
    encoded: Any = {"size": [height, width], "counts": runs.counts}
    if isinstance(runs.counts, list):
        if min(runs.counts, default=0) < 0 or sum(runs.counts) != width * height:
            raise ValueError("its runs do not cover the image")
        return coco.frPyObjects(encoded, height, width)
    return encoded


def _from_polygons(polygons: list[list[float]], width: int, height: int) -> Any:
    for polygon in polygons:
        if len(polygon) % 2 or max(map(abs, polygon)) > _FARTHEST * max(width, height):
            raise ValueError("a polygon has an odd number of values, or lies far outside the image")
    return coco.merge(coco.frPyObjects(polygons, height, width))


def _rasterise(box: Box, width: int, height: int, notes: Notes) -> Any:
    shape = _SEGMENTATION.decode(box.segmentation or b"null")
    if isinstance(shape, _Runs):
        encoded = _from_runs(shape, width, height)
    else:
        polygons = [polygon for polygon in shape or () if len(polygon) >= 6]
        if not polygons:
            notes.append(("mask_from_box", f"An object of {box.name!r} has no segmentation"))
            left, right = box.xmin * width, box.xmax * width
            top, bottom = box.ymin * height, box.ymax * height
            polygons = [[left, top, right, top, right, bottom, left, bottom]]
        encoded = _from_polygons(polygons, width, height)
    with warnings_ignored():  # pycocotools uses a NumPy 1 idiom
        mask = coco.decode(encoded)
    if isinstance(shape, _Runs) and np.count_nonzero(mask) != coco.area(encoded):
        raise ValueError("its runs do not cover the image")
    return mask


def _given(box: Box, width: int, height: int) -> Any:
    plane = pixels.decode(box.mask).convert("L")
    if plane.size != (width, height):
        raise ValueError(f"it is for a {plane.width}x{plane.height} image")
    return (np.asarray(plane) > 0).view(np.uint8)


def _nearest(length: int, target: int) -> Any:
    return ((np.arange(target) + 0.5) * (length / target)).astype(np.intp)


def draw_mask(box: Box, geometry: Geometry, notes: Notes) -> bytes:
    """The mask of a fitted box, drawn at the annotated size and scaled to the stored one."""
    (width, height), size = map(round, geometry.annotated), geometry.stored
    try:
        mask = _given(box, width, height) if box.mask else _rasterise(box, width, height, notes)
    except (ValueError, msgspec.DecodeError) as error:
        raise Rejection("mask_invalid", f"The segmentation of {box.name!r}: {error}") from None
    if (width, height) != size:
        mask = mask[_nearest(height, size[1])][:, _nearest(width, size[0])]
    return png.encode(mask, is_mask=True)
