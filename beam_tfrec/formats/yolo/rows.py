"""The rows of a YOLO label file: a class, then a box, a polygon, or a box and its keypoints."""

import re
from collections.abc import Iterator
from itertools import repeat
from typing import Literal, NamedTuple

from beam_tfrec import limits
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import shapes, text
from beam_tfrec.model import File

Shape = Literal["center", "corners", "polygon", "pose"]
_SPECK = 0.01  # of the image: a few pixels
_NUMBER = re.compile(r"(?i)[-+]?([\d.,]+(e[-+]?\d+)?|nan|inf)")


class Row(NamedTuple):
    line: int
    label: int | str  # an index, or a class's name
    values: list[float]


def _fields(line: str) -> list[str]:
    found = line.split()
    if "," not in line and ";" not in line:
        return found
    if ";" in line or len(found) < 5 or found[0].endswith(","):
        return [field for field in re.split(r"[\s;]+" if ";" in line else r"[\s,]+", line) if field]
    return found


def _row(line: int, fields: list[str]) -> Row:
    words = 0
    while (
        not fields[0].isdecimal() and words < len(fields) and not _NUMBER.fullmatch(fields[words])
    ):
        words += 1
    values = text.numbers(fields[words:], repeat("a value"), decimal_comma=True)
    if words:
        return Row(line, " ".join(fields[:words]), values)
    if not values[0].is_integer() or not 0 <= values[0] < limits.CLASS_ID:
        raise text.malformed(f"the class is {fields[0]}, not an index")
    return Row(line, int(values[0]), values[1:])


def read(file: File) -> Iterator[Row]:
    lines = text.decode(text.read_label_file(file)).splitlines()
    if len(lines) == 1:  # a script that escaped twice writes a backslash and an n
        lines = lines[0].split("\\n")
    for line, content in enumerate(lines, 1):
        if (fields := _fields(content)) and not fields[0].startswith("#"):
            try:
                yield _row(line, fields)
            except Rejection as rejection:
                raise text.malformed(f"Line {line}: {rejection.detail}") from None


def _is_speck(values: list[float]) -> bool:
    """One point, or two next to each other. Few boxes have a size so like their centre."""
    if len(values) != 4:
        return len(values) == 2
    return 0 < abs(complex(*values[:2]) - complex(*values[2:])) < _SPECK


def specks_as_polygons(rows: list[Row]) -> list[Row]:
    """Tracing a mask leaves outlines of one or two points, and two would pass for a box.

    In a file that has polygons and no real box, their points are repeated to make a polygon.
    """
    short = [row.values for row in rows if len(row.values) < 6]
    if len(short) == len(rows) or not all(map(_is_speck, short)):
        return rows
    return [x._replace(values=x.values * 3) if len(x.values) < 6 else x for x in rows]


def visibilities(values: list[float]) -> set[float]:
    """Those of the keypoints, if the values can be a box and an x, y and visibility for each."""
    found = set(values[6::3]) if len(values) % 3 == 1 else set()
    return found if found <= {0, 1, 2} else set()


def is_polygon(row: Row, shape: Shape) -> bool:
    """Polygons and boxes may be mixed. A fifth value is a detector's confidence."""
    return len(row.values) > 5 and shape != "pose"


def edges(row: Row, shape: Shape) -> shapes.Edges:
    values, count = row.values, len(row.values)
    if count >= 4 and not is_polygon(row, shape):
        return shapes.edges(values[:4], "corners" if shape == "corners" else "center")
    if 2 in visibilities(values):
        problem = "it has keypoints after its box, which --row_shape=pose reads"
    elif count < 4 or count % 2:
        problem = f"it has {count + 1} values, so it is no box and no polygon"
    else:
        return shapes.around_polygon(values)
    raise text.malformed(f"Line {row.line}: {problem}")
