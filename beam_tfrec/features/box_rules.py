"""The rules for boxes: repair where there is one sensible reading, and otherwise reject."""

from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.codecs.images import Notes
from beam_tfrec.features.feature import Geometry
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Box, Sample

# No object reaches this many image sizes past the origin, but pixel values do.
_LARGEST_FRACTION = 2
_LARGEST_AREA = 100  # in images. A larger one is no area, and the box's own stands in.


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
