"""Whether the four numbers of a CSV's boxes were read rightly, where no heading says."""

from collections.abc import Iterable, Iterator

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.csv_boxes.box_sheet import Sheet
from beam_tfrec.model import Box, Finding

Framed = tuple[Box, tuple[float, float]]  # with the size of its image, in its own units
EXAMPLE = "--columns=filename=A,class=B,xmin=C,ymin=D,xmax=E,ymax=F"
_OVERSHOOT = 1.05  # boxes do reach a little past their images
_ROWS_AS_EVIDENCE = 5  # in fewer, even a small width and height pass for a corner
_STRAYS = 0.1  # the share of boxes that may leave their images even so


def _rules_out(ends: list[tuple[float, float]]) -> bool:
    """Whether too many of these lower right corners, in fractions, are outside their images."""
    return sum(max(end) > _OVERSHOOT for end in ends) > _STRAYS * len(ends)


def _check_corners(
    source: str, sheet: Sheet, boxes: list[Box], framed: Iterable[Framed]
) -> Iterator[Finding]:
    advice = f"Say what they are: --columns=bbox_xywh=NAME, bbox=NAME, or as in {EXAMPLE}."
    subject = f"{source}: the four numbers of a box"
    if any(box.xmin > box.xmax or box.ymin > box.ymax for box in boxes):
        raise DatasetError(f"{subject} are not xmin, ymin, xmax, ymax in every row. {advice}")
    if not any(box.xmin or box.ymin for box in boxes):
        return  # the readings agree
    as_sizes = [((x.xmin + x.xmax) / w, (x.ymin + x.ymax) / h) for x, (w, h) in framed]
    if _rules_out(as_sizes):
        return
    # The width and height of large objects pass for a corner in any number of rows.
    are_small = any(max(side) < 0.5 for side in zip(*as_sizes, strict=True))
    if sheet.shape == ("bbox",) and not (are_small and len(boxes) >= _ROWS_AS_EVIDENCE):
        raise DatasetError(f"{subject} may be two corners, or x, y, width and height. {advice}")
    detail = "A box's four numbers were read as two corners, but may be x, y, width and height"
    yield finding("column_guessed", source, detail)


def _refuse_centres(source: str, boxes: list[Box], framed: Iterable[Framed]) -> None:
    """As a centre, x is at least half of the width: a third of what was taken for xmax."""
    reach = 3 * _OVERSHOOT
    near_edge = sum(box.xmax > reach * box.xmin or box.ymax > reach * box.ymin for box in boxes)
    if near_edge > _STRAYS * len(boxes):
        return
    if _rules_out([(box.xmax / width, box.ymax / height) for box, (width, height) in framed]):
        raise DatasetError(
            f"{source}: boxes leave their images if x and y are a corner, so they may be the "
            "centre. Say which: --columns=xcenter=x,ycenter=y or --columns=xmin=x,ymin=y."
        )


def check(
    source: str, sheet: Sheet, boxes: list[Box], framed: Iterable[Framed]
) -> Iterator[Finding]:
    """Refuse a reading that the images' sizes leave in doubt. `framed` is read only as needed."""
    if "box_width" in sheet.shape:
        _refuse_centres(source, boxes, framed)
    else:
        yield from _check_corners(source, sheet, boxes, framed)
