"""Polygons, run lengths and strokes as PNG masks."""

from typing import Any

import msgspec
import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask as coco

from beam_tfrec.codecs import pixels, png
from beam_tfrec.codecs.header import warnings_ignored
from beam_tfrec.codecs.images import Notes
from beam_tfrec.features.feature import Geometry
from beam_tfrec.features.strokes import Stroke
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Box


class _Runs(msgspec.Struct):
    counts: list[int] | str
    size: tuple[int, int]


_SEGMENTATION = msgspec.json.Decoder(list[list[float] | Stroke] | _Runs | None)
# In image sizes. The rasteriser takes memory in proportion to a polygon's perimeter.
_FARTHEST = 10
_LINE_WIDTH = 10  # in pixels, as LabelMe draws it


def _decoded(encoded: Any) -> Any:
    with warnings_ignored():  # pycocotools uses a NumPy 1 idiom
        return coco.decode(encoded)


def _from_runs(runs: _Runs, width: int, height: int) -> Any:
    if runs.size != (height, width):
        raise ValueError(f"it is for a {runs.size[1]}x{runs.size[0]} image")
    encoded: Any = {"size": [height, width], "counts": runs.counts}
    if isinstance(runs.counts, list):
        _check_runs(runs.counts, width * height)
        encoded = coco.frPyObjects(encoded, height, width)
    mask = _decoded(encoded)
    if np.count_nonzero(mask) != coco.area(encoded):
        raise ValueError("its runs do not cover the image")
    return mask


def _check_runs(runs: list[int], area: int) -> None:
    if min(runs, default=0) < 0 or sum(runs) != area:
        raise ValueError("its runs do not cover the image")


def _check_points(points: list[float], width: int, height: int) -> None:
    if len(points) % 2 or max(map(abs, points)) > _FARTHEST * max(width, height):
        raise ValueError("a polygon has an odd number of values, or lies far outside the image")


def _from_polygons(polygons: list[list[float]], width: int, height: int) -> Any:
    for polygon in polygons:
        _check_points(polygon, width, height)
    return _decoded(coco.merge(coco.frPyObjects(polygons, height, width)))


def _patch(stroke: Stroke, width: int, height: int) -> Image.Image:
    if stroke.png:
        try:
            plane = pixels.with_channels(pixels.decode(stroke.png), 1)
        except Rejection:
            raise ValueError("its `mask` is no image") from None
        return Image.fromarray(np.asarray(plane) > 0)
    left, top, right, bottom = map(int, stroke.points)
    if not (0 < right - left <= 2 * width and 0 < bottom - top <= 2 * height):
        raise ValueError("its size does not fit the image")
    _check_runs(stroke.runs, (right - left) * (bottom - top))
    values = np.repeat(np.arange(len(stroke.runs)) % 2 == 1, stroke.runs)
    return Image.fromarray(values.reshape(bottom - top, right - left))


def _from_stroke(stroke: Stroke, width: int, height: int) -> Any:
    points = stroke.points
    if stroke.fractions:
        points = (np.reshape(points, (-1, 2)) * (width, height)).ravel().tolist()
    if stroke.kind == "polygon":
        return _from_polygons([points], width, height)
    _check_points(points, width, height)
    plane = Image.new("L", (width, height))
    if stroke.kind == "rimmed":
        ImageDraw.Draw(plane).polygon(points, fill=1, outline=1)
    elif stroke.kind == "line":
        ImageDraw.Draw(plane).line(points, fill=1, width=_LINE_WIDTH)
    else:
        plane.paste(1, (int(points[0]), int(points[1])), _patch(stroke, width, height))
    return np.asarray(plane)


def _from_strokes(strokes: list[Stroke], width: int, height: int) -> Any:
    mask = _from_stroke(strokes[0], width, height)
    for stroke in strokes[1:]:
        drawn = _from_stroke(stroke, width, height)
        mask = mask & ~drawn if stroke.erases else mask | drawn
    return mask


def _rasterise(box: Box, width: int, height: int, notes: Notes) -> Any:
    shape = _SEGMENTATION.decode(box.segmentation or b"null") or []
    if isinstance(shape, _Runs):
        return _from_runs(shape, width, height)
    if strokes := [part for part in shape if isinstance(part, Stroke)]:
        return _from_strokes(strokes, width, height)
    polygons = [part for part in shape if isinstance(part, list) and len(part) >= 6]
    if not polygons:
        notes.append(("mask_from_box", f"An object of {box.name!r} has no segmentation"))
        left, right = box.xmin * width, box.xmax * width
        top, bottom = box.ymin * height, box.ymax * height
        polygons = [[left, top, right, top, right, bottom, left, bottom]]
    return _from_polygons(polygons, width, height)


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
