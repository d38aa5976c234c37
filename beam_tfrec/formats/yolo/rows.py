"""One row of a YOLO label file: a box, a polygon, or a box and its keypoints."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, repeat

from beam_tfrec import limits
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import shapes, text
from beam_tfrec.model import Box

_KEYPOINT_REACH = 0.6  # from the centre, in sides of the box: a keypoint may lie just outside
_NO_AREA = 1e-12
_ROWS_AS_EVIDENCE = 3
_SPECK = 0.01  # of the image: a few pixels


def _fields(line: str) -> list[str]:
    found = line.split()
    if "," not in line and ";" not in line:
        return found
    if ";" in line or len(found) < 5 or found[0].endswith(","):
        return [field for field in re.split(r"[\s;]+" if ";" in line else r"[\s,]+", line) if field]
    return found


def rows(content: str) -> Iterator[tuple[int, list[str]]]:
    """The fields of each row, with its line number."""
    lines = content.splitlines()
    if len(lines) == 1:  # a script that escaped twice writes a backslash and an n
        lines = lines[0].split("\\n")
    for line, row in enumerate(lines, 1):
        if (fields := _fields(row)) and not fields[0].startswith("#"):
            yield line, fields


def numbers(row: list[str]) -> list[float]:
    return text.numbers(row, repeat("a value"), decimal_comma=True)


def _is_speck(row: list[str]) -> bool:
    """One point, or two next to each other. Few boxes have a size so like their centre."""
    if len(row) != 5:
        return len(row) == 3
    try:
        _, x, y, other_x, other_y = numbers(row)
    except Rejection:  # `box` reports it
        return False
    return 0 < abs(complex(x - other_x, y - other_y)) < _SPECK


def specks_as_polygons(found: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Tracing a mask leaves outlines of one or two points, and two would pass for a box.

    In a file that has polygons and no real box, their points are repeated to make a polygon.
    """
    short = [row for _, row in found if len(row) < 7]
    if len(short) == len(found) or not all(map(_is_speck, short)):
        return found
    return [(line, row + row[1:] * 2 if len(row) < 7 else row) for line, row in found]


def _turn(a: complex, b: complex, c: complex) -> float:
    """Twice the signed area of a triangle."""
    return ((b - a).conjugate() * (c - a)).imag


def _is_outline(points: list[complex]) -> bool:
    """Whether the points enclose something, and no side crosses the two at the second point."""
    sides = list(pairwise([*points, points[0]]))
    return abs(sum(_turn(0, a, b) for a, b in sides)) > _NO_AREA and not any(
        _turn(a, b, c) * _turn(a, b, d) < 0 and _turn(c, d, a) * _turn(c, d, b) < 0
        for a, b in sides[:2]
        for c, d in sides[2:]
    )


def _has_flags(values: list[float]) -> bool:
    """Whether each keypoint has a visibility. No fraction is 2."""
    flags = values[6::3] if len(values) % 3 == 1 else []
    return 2 in flags and set(flags) <= {0, 1, 2}


def _is_tangle(values: list[float]) -> bool:
    points = list(map(complex, values[::2], values[1::2]))
    return points.count(0) > 2 or not _is_outline(points)


def _in_box(values: list[float], points: Iterable[tuple[float, float]]) -> bool:
    x, y, width, height = values[:4]
    across, down = _KEYPOINT_REACH * width, _KEYPOINT_REACH * height
    return all(abs(a - x) <= across and abs(b - y) <= down for a, b in points)


def _has_points_in_box(values: list[float]) -> bool:
    shown = filter(any, zip(values[4::2], values[5::2], strict=False))  # hidden ones are at 0, 0
    return len(values) % 2 == 0 and _in_box(values, shown)


def _has_spike(values: list[float]) -> bool:
    """Taken for a point, a box's size is a spike out of it. A polygon's second point seldom is."""
    return not _in_box(values, [(values[2], values[3])])


def _is_pose(values: list[float]) -> bool:
    """Whether the values are a box and keypoints, and make no sense as a polygon."""
    return _has_flags(values) or (
        _has_spike(values) and _has_points_in_box(values) and _is_tangle(values)
    )


def _may_be_pose(values: list[float]) -> bool:
    # The four corners of a rotated box may come in any order.
    is_odd = _has_spike(values) or (len(values) > 8 and _is_tangle(values))
    return _has_flags(values) or (is_odd and _has_points_in_box(values))


def keypoints_in(found: list[list[float]]) -> int:
    """How many values follow the box, if these rows together show a pose dataset; else 0.

    One such row may be an odd polygon, but not a third of rows that all have one length.
    """
    long = [row[1:] for row in found if len(row) > 6]
    poses = sum(map(_may_be_pose, long))
    is_pose = poses >= max(_ROWS_AS_EVIDENCE, len(long) / 3) and len(set(map(len, long))) == 1
    return len(long[0]) - 4 if is_pose else 0


def box(row: list[str], names: dict[int, str], keypoints: int) -> Box:
    """The row's box. `keypoints` is how many values may follow it."""
    index, *values = numbers(row)
    count = len(values)
    if count in (4, 5, 4 + keypoints):  # a fifth is a detector's confidence
        x, y, width, height = values[:4]
        edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    elif count >= 6 and _is_pose(values):
        raise text.malformed("it has keypoints after its box, so data.yaml needs their `kpt_shape`")
    elif count >= 6 and count % 2 == 0:
        edges = shapes.around_polygon(values)
    else:
        raise text.malformed(f"it has {len(row)} values, so it is no box and no polygon")
    if not index.is_integer() or not 0 <= index < limits.CLASS_ID:
        raise text.malformed(f"the class is {row[0]}, not an index")
    if names and index not in names:
        cause = "has no name" if index < max(names) else f"is past the {len(names)} names"
        raise Rejection("class_unknown", f"class {index:g} {cause}")
    return Box(names.get(int(index), str(int(index))), *edges)
