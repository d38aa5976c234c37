"""The rules for boxes: repair where there is one sensible reading, and otherwise reject."""

from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.codecs.header import Header
from beam_tfrec.codecs.images import Notes
from beam_tfrec.findings import Rejection
from beam_tfrec.model import Box, Sample

# No object reaches this many image sizes past the origin, but pixel values do.
_LARGEST_FRACTION = 2


def same_shape(declared: tuple[float, float], actual: tuple[int, int]) -> bool:
    """Whether one size is the other scaled, to within a pixel."""
    (declared_width, declared_height), (width, height) = declared, actual
    skew = abs(declared_height * width - declared_width * height)
    return skew <= max(declared_width, declared_height)


def drawn_upright(sample: Sample, header: Header, notes: Notes) -> bool:
    """Whether the boxes were drawn on the picture after its EXIF orientation was applied."""
    if header.orientation == 1:
        return False
    subject = f"The EXIF orientation is {header.orientation}"
    if sample.label is not None:
        notes.append(("orientation_applied", subject))
        return True
    declared = sample.width, sample.height
    if all(declared):
        stored, turned = (header.width, header.height), header.upright_size
        fits = declared == stored, declared == turned
        if not any(fits):
            fits = same_shape(declared, stored), same_shape(declared, turned)
        if fits == (True, False):
            notes.append(("orientation_removed", f"{subject}, but the boxes ignore it"))
            return False
        if fits == (False, True):
            notes.append(("orientation_applied", f"{subject}, and the boxes follow it"))
            return True
    notes.append(("orientation_assumed", f"{subject}; nothing tells if the boxes follow it"))
    return True


def box_frame(sample: Sample, size: tuple[int, int], notes: Notes) -> tuple[float, float]:
    """The size of the picture that the boxes were drawn on."""
    declared = sample.width, sample.height
    if declared == size or not all(declared):
        return size
    detail = (
        f"The annotation is for a {sample.width:g}x{sample.height:g} image, "
        f"but {sample.filename} is {size[0]}x{size[1]}"
    )
    if not same_shape(declared, size):
        raise Rejection("size_mismatch", detail)
    notes.append(("size_scaled", detail))
    return declared


def _describe(box: Box) -> str:
    return f"The box of {box.name!r} ({box.xmin:g}, {box.ymin:g}, {box.xmax:g}, {box.ymax:g})"


def _repair(
    box: Box, frame: tuple[float, float], pixel: tuple[float, float], notes: Notes
) -> tuple[float, float, float, float] | None:
    """Edges inside the frame and in order, or None for a box to drop."""
    (xmin, xmax), (ymin, ymax) = sorted((box.xmin, box.xmax)), sorted((box.ymin, box.ymax))
    if xmin == xmax or ymin == ymax:
        notes.append(("box_empty", f"{_describe(box)} has no area"))
        return None
    if (xmin, ymin) != (box.xmin, box.ymin):
        notes.append(("box_swapped", f"{_describe(box)} has a minimum above its maximum"))
    width, height = frame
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


def fit_boxes(
    sample: Sample, frame: tuple[float, float], stored_area: int, notes: Notes
) -> Iterator[Box]:
    """The boxes as fractions of the image, with areas in pixels of the stored image."""
    width, height = (1.0, 1.0) if sample.fractions else frame
    pixel = width / frame[0], height / frame[1]
    for box in sample.boxes:
        xmin, ymin, xmax, ymax = box.xmin, box.ymin, box.xmax, box.ymax
        if sample.fractions or xmax <= 1:
            _check_units(box, sample.fractions)
        if not (0 <= xmin < xmax <= width and 0 <= ymin < ymax <= height):
            if not (repaired := _repair(box, (width, height), pixel, notes)):
                continue
            xmin, ymin, xmax, ymax = repaired
        area = (xmax - xmin) * (ymax - ymin) if box.area is None else box.area
        yield replace(
            box,
            xmin=xmin / width,
            ymin=ymin / height,
            xmax=xmax / width,
            ymax=ymax / height,
            area=area * (stored_area / (width * height)),
        )
