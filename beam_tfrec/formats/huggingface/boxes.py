"""What the four numbers of a box mean, which nothing in the file states."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from beam_tfrec.formats.shared import shapes
from beam_tfrec.formats.shared.shapes import Edges, Units
from beam_tfrec.layout import flag_text, question

Order = Literal["xywh", "xyxy", "center_xywh", "yxyx"]
_SHAPES: dict[Order, shapes.Order] = {
    "xywh": "corner_and_size",
    "xyxy": "corners",
    "center_xywh": "center",
}
MEANINGS: dict[Order, str] = {order: shapes.MEANINGS[x] for order, x in _SHAPES.items()}
MEANINGS["yxyx"] = "ymin, xmin, ymax and xmax"
# Pixels are commonly COCO's or VOC's, so these need evidence against their usual counterpart.
_RARE_IN_PIXELS: dict[Order, Order] = {"center_xywh": "xywh", "yxyx": "xyxy"}
_OVERHANG = 1.02  # of the image's side
_MOST = 0.9


class Seen(NamedTuple):
    """A box as it is stored."""

    numbers: Sequence[float]
    area: float | None
    size: tuple[int, int]  # of its image


def edges(numbers: Sequence[float], order: Order) -> Edges:
    a, b, c, d = numbers
    return (b, a, d, c) if order == "yxyx" else shapes.edges(numbers, _SHAPES[order])


def _is_inside(box: Seen, order: Order, units: Units) -> bool:
    left, top, right, bottom = edges(box.numbers, order)
    width, height = box.size if units == "pixels" else (1, 1)
    spans = (left / width, right / width), (top / height, bottom / height)
    return all(1 - _OVERHANG <= start < end <= _OVERHANG for start, end in spans)


def _has_its_area(box: Seen, order: Order) -> bool:
    left, top, right, bottom = edges(box.numbers, order)
    return math.isclose((right - left) * (bottom - top), box.area or math.inf, rel_tol=0.02)


def settle_order(boxes: Sequence[Seen], units: Units, source: str) -> Order:
    """The only order in which the boxes have their stated areas and lie in their images."""
    most = _MOST * len(boxes)
    by_area = [x for x in MEANINGS if sum(_has_its_area(box, x) for box in boxes) > most]
    inside = {x: sum(_is_inside(box, x, units) for box in boxes) for x in by_area or MEANINGS}
    fitting = [order for order, count in inside.items() if count > most]
    for rare, usual in _RARE_IN_PIXELS.items() if units == "pixels" else ():
        if rare in fitting and inside.get(usual, 0) >= inside[rare]:
            fitting.remove(rare)
    if len(fitting) == 1:
        return fitting[0]
    example = "".join(f", as in {list(box.numbers)}," for box in boxes[:1])
    answers = ((flag_text("box_order", x), f"They are {MEANINGS[x]}.") for x in fitting or inside)
    raise question(f"Nothing shows what a box's numbers{example} mean in {source}.", answers)
