"""The edges of a box, from the ways in which files give it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from msgspec.structs import replace

from beam_tfrec.errors import QuestionError
from beam_tfrec.formats.shared import text
from beam_tfrec.layout import flag_text, question
from beam_tfrec.model import Box

Edges = tuple[float, float, float, float]
Order = Literal["corners", "corner_and_size", "center"]
Units = Literal["pixels", "fractions"]
MEANINGS: dict[Order, str] = {
    "corners": "xmin, ymin, xmax and ymax",
    "corner_and_size": "the upper left corner, the width and the height",
    "center": "the centre, the width and the height",
}
_KEYS: dict[tuple[str, ...], Order] = {
    ("xmin", "ymin", "xmax", "ymax"): "corners",
    ("x1", "y1", "x2", "y2"): "corners",
    ("left", "top", "right", "bottom"): "corners",
    ("left", "top", "width", "height"): "corner_and_size",
    ("x", "y", "width", "height"): "corner_and_size",
    ("x", "y", "w", "h"): "corner_and_size",
}
_LARGEST_FRACTION = 2


def edges(values: Sequence[float], order: Order) -> Edges:
    a, b, c, d = values
    if order == "center":
        return a - c / 2, b - d / 2, a + c / 2, b + d / 2
    return (a, b, c, d) if order == "corners" else (a, b, a + c, b + d)


def edges_by_name(box: Mapping[str, object]) -> Edges:
    """Those of an object such as `{"x": 1, "y": 2, "width": 3, "height": 4}`."""
    plain = {key.lower().replace("_", ""): value for key, value in box.items()}
    for keys, order in _KEYS.items():
        if plain.keys() >= set(keys):
            return edges(text.numbers([plain[key] for key in keys], keys), order)
    raise text.malformed("the box has neither xmin, ymin, xmax, ymax nor x, y, width, height")


def units_of(boxes: Iterable[Sequence[float]]) -> Units | None:
    """Those of most boxes, if any tell. Validation rejects an image whose boxes have the other."""
    lead = 0
    for box in boxes:
        lead += 1 if max(box) > _LARGEST_FRACTION else -any(value % 1 for value in box)
    return "pixels" if lead > 0 else "fractions" if lead else None


def other_units(source: str, units: Units) -> QuestionError:
    meaning = "Boxes are pixels." if units == "pixels" else "Boxes are fractions of their image."
    doubt = f"{source}: most boxes look like {units}, which was not expected."
    return question(doubt, [(flag_text("box_units", units), meaning)])


def around_polygon(values: Sequence[float]) -> Edges:
    """The edges, given x and y of each point in turn."""
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def point_names(listed: Sequence[object], count: int) -> tuple[str, ...]:
    """The names of so many keypoints: those listed if each has its own, and else their numbers."""
    given = tuple(str(name).strip() for name in listed)
    return given if len(given) == len(set(given) - {""}) == count else tuple(map(str, range(count)))


def with_visibilities(points: Sequence[float]) -> list[float]:
    """For keypoints of only x and y, where one that is not labelled is negative or at 0, 0."""
    pairs = zip(points[::2], points[1::2], strict=True)
    return [value for x, y in pairs for value in (x, y, 2 * (min(x, y) >= 0 < max(x, y)))]


def degrees(value: Any) -> float:
    """CVAT's `rotation`; 0 if it changes no box, or is no number and so is not CVAT's."""
    try:
        angle = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0
    return angle if math.isfinite(angle) and angle % 180 else 0


def around_rotated(box: Box, angle: float) -> Box:
    """The box around the corners, once they are turned about the centre."""
    cos, sin = (abs(part(math.radians(angle))) for part in (math.cos, math.sin))
    x, y = (box.xmin + box.xmax) / 2, (box.ymin + box.ymax) / 2
    width, height = abs(box.xmax - box.xmin), abs(box.ymax - box.ymin)
    across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return replace(box, xmin=x - across, ymin=y - down, xmax=x + across, ymax=y + down)
