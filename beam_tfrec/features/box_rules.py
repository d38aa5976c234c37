"""The rules for boxes: repair where there is one sensible reading, and otherwise reject."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

import numpy as np
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view

from beam_tfrec.codecs.images import Notes
from beam_tfrec.features.feature import Geometry
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Box, Sample

# No object reaches this many image sizes past the origin, but pixel values do.
_LARGEST_FRACTION = 2
_LARGEST_AREA = 100  # in images. A larger one is no area, and the box's own stands in.
_TINY, _THIN = 4.01, 1.01  # pixels of the longer side, and of the shorter
_ALIKE = 0.9  # intersection over union
_LEEWAY = 1.001 / _ALIKE - 1  # how far the four edges of such boxes can differ in all, in sides
_SLOPE = 0.618
_NEIGHBOURS = 50
_ROUNDING = 1e-6  # of a fraction, in float32
_EDGES = "xmin", "ymin", "xmax", "ymax"


def _describe(box: Box) -> str:
    return f"The box of {box.name!r} ({box.xmin:g}, {box.ymin:g}, {box.xmax:g}, {box.ymax:g})"


def _repair(
    box: Box, bounds: tuple[float, float], pixel: tuple[float, float], notes: Notes
) -> tuple[float, float, float, float] | None:
    """Edges inside the bounds and in order, or None for a box to drop."""
    (xmin, xmax), (ymin, ymax) = sorted((box.xmin, box.xmax)), sorted((box.ymin, box.ymax))
    if xmin == xmax or ymin == ymax:
        notes.append(("box_empty", f"{_describe(box)} has no area"))
        return None
    if (xmin, ymin) != (box.xmin, box.ymin):
        notes.append(("box_swapped", f"{_describe(box)} has a minimum above its maximum"))
    width, height = bounds
    image = f"the {width / pixel[0]:g}x{height / pixel[1]:g} image"
    if xmin >= width or ymin >= height or xmax <= 0 or ymax <= 0:
        raise Rejection("box_outside", f"{_describe(box)} is wholly outside {image}")
    if max(-xmin, xmax - width) >= pixel[0] or max(-ymin, ymax - height) >= pixel[1]:
        notes.append(("box_clipped", f"{_describe(box)} reaches outside {image}"))
    return max(xmin, 0), max(ymin, 0), min(xmax, width), min(ymax, height)


def _check_units(box: Box, fractions: bool) -> None:
    edges = box.xmin, box.ymin, box.xmax, box.ymax
    if fractions and max(edges) > _LARGEST_FRACTION:
        raise Rejection(
            "box_units", f"{_describe(box)} is too large for fractions: it may be in pixels"
        )
    has_area = box.xmin != box.xmax and box.ymin != box.ymax
    if not fractions and has_area and max(edges) <= 1 and any(edge % 1 for edge in edges):
        raise Rejection("box_units", f"{_describe(box)} is in fractions, where pixels belong")


def fit_boxes(sample: Sample, geometry: Geometry, notes: Notes) -> Iterator[Box]:
    """The boxes as fractions of the image, with areas in pixels of the stored image."""
    annotated, stored_area = geometry.annotated, geometry.stored[0] * geometry.stored[1]
    width, height = (1.0, 1.0) if sample.fractions else annotated
    pixel = width / annotated[0], height / annotated[1]
    for box in sample.boxes:
        xmin, ymin, xmax, ymax = box.xmin, box.ymin, box.xmax, box.ymax
        if sample.fractions or xmax <= 1:
            _check_units(box, sample.fractions)
        if not (0 <= xmin < xmax <= width and 0 <= ymin < ymax <= height):
            if not (repaired := _repair(box, (width, height), pixel, notes)):
                continue
            xmin, ymin, xmax, ymax = repaired
        if box.area is None or box.area > _LARGEST_AREA * annotated[0] * annotated[1]:
            area = (xmax - xmin) * (ymax - ymin) * (stored_area / (width * height))
        else:
            area = box.area * (stored_area / (annotated[0] * annotated[1]))
        yield replace(
            box,
            xmin=xmin / width,
            ymin=ymin / height,
            xmax=xmax / width,
            ymax=ymax / height,
            area=area,
        )


def _overlap(a: Box, b: Box) -> float:
    """Intersection over union."""
    width = min(a.xmax, b.xmax) - max(a.xmin, b.xmin)
    height = min(a.ymax, b.ymax) - max(a.ymin, b.ymin)
    if width <= 0 or height <= 0:
        return 0
    areas = (a.xmax - a.xmin) * (a.ymax - a.ymin) + (b.xmax - b.xmin) * (b.ymax - b.ymin)
    return width * height / (areas - width * height or 1)


def _with_a_near_box(boxes: Sequence[Box]) -> list[Box]:
    """Those whose edges are all near a neighbour's. Of many boxes, few are left to compare."""
    edges = np.array([np.fromiter(map(attrgetter(x), boxes), np.float32) for x in _EDGES])
    order = np.argsort(edges[0] + edges[2] + _SLOPE * (edges[1] + edges[3]), kind="stable")
    edges = edges[:, order]
    leeways = _LEEWAY * (edges[2:] - edges[:2]) + _ROUNDING
    lefts = np.append(np.full(_NEIGHBOURS, np.inf, np.float32), edges[0, :-1])
    gaps = np.abs(sliding_window_view(lefts, len(boxes)) - edges[0])
    window, later = np.divmod(np.flatnonzero(gaps <= leeways[0]), len(boxes))
    pairs = np.array((later + window - _NEIGHBOURS, later))
    gaps = np.abs(edges.take(pairs[0], 1) - edges.take(later, 1))
    are_near = (gaps[:2] + gaps[2:] <= leeways.take(later, 1)).all(0)
    return [boxes[at] for at in np.unique(order[pairs[:, are_near]])]


def _twins(boxes: Sequence[Box]) -> list[tuple[Box, Box]]:
    """Nearly identical boxes. Their centres are neighbours along a line of no row or column."""
    boxes = _with_a_near_box(boxes) if len(boxes) > 2 * _NEIGHBOURS else boxes
    positions = [x.xmin + x.xmax + _SLOPE * (x.ymin + x.ymax) for x in boxes]
    along = [boxes[at] for at in sorted(range(len(boxes)), key=positions.__getitem__)]
    positions.sort()
    twins = []
    for at, box in enumerate(along):
        xmin, xmax = box.xmin, box.xmax
        across, down = _LEEWAY * (xmax - xmin), _LEEWAY * _SLOPE * (box.ymax - box.ymin)
        reach = positions[at] - (across if across > down else down)
        if not at or positions[at - 1] < reach or box.crowd:
            continue
        first = bisect_left(positions, reach, at - _NEIGHBOURS if at > _NEIGHBOURS else 0, at)
        for other in reversed(along[first:at]):
            is_near = abs(other.xmin - xmin) + abs(other.xmax - xmax) <= across
            if is_near and _overlap(box, other) >= _ALIKE and not other.crowd:
                twins.append((other, box))
                break
    return twins


def odd_boxes(boxes: Sequence[Box], size: tuple[float, float]) -> Notes:
    """Of an image's fitted boxes, a note on those that are tiny, and one on those drawn twice."""
    (width, height), tiny, notes = size, [], []
    for box in boxes:
        across, down = (box.xmax - box.xmin) * width, (box.ymax - box.ymin) * height
        if across < _THIN or down < _THIN or (across < _TINY and down < _TINY):
            tiny.append((box, across, down))
    if tiny:
        box, across, down = min(tiny, key=lambda x: x[1] * x[2])
        detail = f"{_in_pixels(box, size)} is {round(across, 1):g}x{round(down, 1):g} pixels"
        notes.append(("box_tiny", f"The box of {detail}{_more(len(tiny))}"))
    if len(boxes) > 1 and (twins := _twins(boxes)):
        pair = " and ".join(_in_pixels(box, size) for box in twins[0])
        notes.append(
            ("box_duplicate", f"The boxes of {pair} are nearly identical{_more(len(twins))}")
        )
    return notes


def _in_pixels(box: Box, size: tuple[float, float]) -> str:
    edges = zip((box.xmin, box.ymin, box.xmax, box.ymax), size * 2, strict=True)
    return f"{box.name!r} {tuple(round(edge * side) for edge, side in edges)}"


def _more(count: int) -> str:
    return f", and the image has {count - 1:,} more such" if count > 1 else ""


def blamed_boxes(boxes: Sequence[Box], code: str) -> Iterable[Box]:
    """Those fitted boxes that a finding is about, if they can be told from the rest."""
    if code == "box_duplicate":
        return next(iter(_twins(boxes)), ())
    if code == "box_tiny":
        return sorted(boxes, key=lambda x: (x.xmax - x.xmin) * (x.ymax - x.ymin))[:1]
    if code == "box_clipped":
        return (x for x in boxes if 0 in (x.xmin, x.ymin) or 1 in (x.xmax, x.ymax))
    return ()
