"""What the numbers in a YOLO dataset's rows are, by a sample of them."""

from collections.abc import Iterable
from typing import cast

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import shapes
from beam_tfrec.formats.yolo.rows import Row, Shape, visibilities
from beam_tfrec.layout import flag_text, question
from beam_tfrec.options import Options

MEANINGS: dict[Shape, str] = {
    "center": shapes.MEANINGS["center"],
    "corners": shapes.MEANINGS["corners"],
    "polygon": "the points of a polygon",
    "pose": "a box's centre, width and height, then keypoints",
}
_Values = list[list[float]]
_KEYPOINT_REACH = 0.6  # from the centre, in sides of the box: a keypoint may lie just outside
_OVERSHOOT = 0.02  # of the image
_MANY_ROWS = 8
_KITTI_VALUES = 14


def _most(fits: Iterable[bool]) -> bool:
    found = list(fits)
    return 3 * sum(found) > 2 * len(found)


def _is_centered(values: list[float], units: shapes.Units) -> bool:
    """Whether the box lies in its image, if the first values are its centre and size."""
    xmin, ymin, xmax, ymax = shapes.edges(values[:4], "center")
    if units == "pixels":
        return min(xmin, ymin) >= -1
    return min(xmin, ymin) >= -_OVERSHOOT and max(xmax, ymax) <= 1 + _OVERSHOOT


def _holds_its_points(values: list[float]) -> bool:
    x, y, width, height = values[:4]
    shown = filter(any, zip(values[4::2], values[5::2], strict=False))  # hidden ones are at 0, 0
    across, down = _KEYPOINT_REACH * width, _KEYPOINT_REACH * height
    return all(abs(a - x) <= across and abs(b - y) <= down for a, b in shown)


def _long_shapes(long: _Values, units: shapes.Units) -> list[Shape]:
    """The rows of a pose dataset all have one length."""
    if len(set(map(len, long))) > 1:
        return ["polygon"]
    if all(map(visibilities, long)):
        if len(long[0]) % 2 or any(2 in visibilities(x) for x in long):
            return ["pose"]
        return ["pose", "polygon"]
    may_be_pose = _most(_is_centered(x, units) and _holds_its_points(x) for x in long)
    return ["pose", "polygon"] if may_be_pose and len(long[0]) % 2 == 0 else ["polygon"]


def _fitting_shapes(rows: _Values, units: shapes.Units) -> list[Shape]:
    long = [values for values in rows if len(values) > 5]
    if 2 * len(long) >= len(rows) or len(long) >= _MANY_ROWS:
        return _long_shapes(long, units)
    boxes = [values for values in rows if len(values) <= 5]
    are_centered = _most(_is_centered(values, units) for values in boxes)
    are_corners = _most(x[0] < x[2] and x[1] < x[3] for x in boxes)
    if units == "fractions":  # the format's own convention needs no evidence
        return ["center", "corners"] if are_corners and not are_centered else ["center"]
    fits: dict[Shape, bool] = {"corners": are_corners, "center": are_centered}
    return [shape for shape in fits if fits[shape]]


def detect(
    sampled: dict[str, list[Row]], options: Options, *, has_keypoints: bool
) -> tuple[Shape, shapes.Units]:
    """It asks where two shapes fit, and before it reads pixels, which are not YOLO's own units."""
    found = [(name, row) for name, rows in sampled.items() for row in rows if len(row.values) >= 4]
    values = [row.values for _, row in found]
    units = options.box_units or shapes.units_of(x[:4] for x in values) or "fractions"
    units = cast(shapes.Units, units)
    is_kitti = _most(isinstance(x.label, str) and len(x.values) == _KITTI_VALUES for _, x in found)
    if is_kitti and not options.row_shape:
        raise DatasetError(f"{found[0][0]} is KITTI's format, which is not read: export YOLO.")
    if options.row_shape or has_keypoints:
        return cast(Shape, options.row_shape or "pose"), units
    fitting: list[Shape] = _fitting_shapes(values, units) if found else ["center"]
    if len(fitting) == 1 and (units == "fractions" or options.box_units):
        return fitting[0], units
    source, row = max(found, key=lambda entry: len(entry[1].values))
    label = "a name" if isinstance(row.label, str) else "an index"
    count = "four" if len(row.values) == 4 else len(row.values)
    kind = "pixel numbers" if units == "pixels" else "fractions"
    doubt = f"{source}: the rows are {label} and {count} {kind}"
    if not fitting:
        raise DatasetError(f"{doubt}, which are neither two corners nor a centre and a size.")
    more = f" {flag_text('box_units', units)}" * (units == "pixels")
    answers = ((flag_text("row_shape", x) + more, f"They are {MEANINGS[x]}.") for x in fitting)
    raise question(f"{doubt}.", answers)
