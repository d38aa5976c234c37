"""Samples with their boxes, masks and classes, drawn as one PNG."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from beam_tfrec.features import drawing, image
from beam_tfrec.features.feature import Outline, Record, Shape
from beam_tfrec.findings import Rejection
from beam_tfrec.wording import printable

_Edges = tuple[int, int, int, int]  # in pixels, the last row and column included
_CELL, _CAPTION, _GAP, _TEXT = 400, 24, 8, 14
_LINE, _TAG = 2, _TEXT + 4
_SPECK, _SMALL = 6, 80  # pixels: a box that gets a ring, and one that no name may cover
_PAPER, _INK = (32, 33, 36), (232, 234, 237)
# Those that cover Chinese, Japanese and Korean come first. Pillow's own font has only Latin.
_FONTS = (
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "msyh.ttc"),
    *("Arial Unicode.ttf", "DejaVuSans.ttf"),
)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, _TEXT)
    return ImageFont.load_default(_TEXT)


def _tag(shape: Shape) -> str:
    """A name that the font may lack comes after its id, which still tells the classes apart."""
    is_plain = shape.name.isascii() or shape.id is None
    return printable(shape.name if is_plain else f"{shape.id} {shape.name}", 40)


def _tag_positions(box: _Edges, width: int) -> Iterator[tuple[int, int]]:
    """Above, below, inside and beside the box."""
    left, top, right, bottom = box
    for y in (top - _TAG, bottom + 1, top):
        yield from ((left, y), (right + 1 - width, y))
    yield from ((right + 1, top), (left - width, top))


def _draw_tag(draw: ImageDraw.ImageDraw, shape: Shape, x: int, y: int) -> None:
    corner = x + _tag_width(shape) - 1, y + _TAG - 1
    draw.rectangle((x, y, *corner), fill=drawing.colour(shape))
    draw.text((x + 2, y + _TAG / 2), _tag(shape), "black", _font(), "lm")


def _tag_width(shape: Shape) -> int:
    return math.ceil(_font().getlength(_tag(shape))) + 4


def _draw_box(draw: ImageDraw.ImageDraw, box: _Edges, colour: tuple[int, ...]) -> _Edges:
    """Returns all that it drew on. A small box's line is outside it, to hide none of it."""
    left, top, right, bottom = box
    if (side := max(right - left, bottom - top)) < _SMALL:
        box = left - _LINE, top - _LINE, right + _LINE, bottom + _LINE
    draw.rectangle(box, outline=colour, width=_LINE)
    if side < _SPECK:
        box = left - 2 * _SPECK, top - 2 * _SPECK, right + 2 * _SPECK, bottom + 2 * _SPECK
        draw.ellipse(box, outline=colour, width=_LINE)
    return box


def draw_outlines(picture: Image.Image, outlines: Sequence[Outline]) -> None:
    """Each name goes where it covers no small box and no other name, or else is left out."""
    draw, sides = ImageDraw.Draw(picture), (picture.width - 1, picture.height - 1) * 2
    taken, boxes = np.zeros((picture.height, picture.width), bool), []
    for outline in outlines:
        left, top, right, bottom = map(round, np.multiply(outline.edges, sides))
        boxes.append(box := _draw_box(draw, (left, top, right, bottom), drawing.colour(outline)))
        if min(right - left, bottom - top) < _SMALL:
            taken[max(box[1], 0) : box[3] + 1, max(box[0], 0) : box[2] + 1] = True
    for box, outline in zip(boxes, outlines, strict=True):
        width = _tag_width(outline)
        for x, y in _tag_positions(box, width) if outline.name else ():
            area = taken[y : y + _TAG, x : x + width]
            if min(x, y) >= 0 and area.shape == (_TAG, width) and not area.any():
                area[:] = True
                _draw_tag(draw, outline, x, y)
                break


def _picture(record: Record, shapes: list[Shape]) -> Image.Image:
    stored = image.decode(record)
    assert stored is not None, "`choose` gives only records with an image"
    decoded = stored.pixels(_CELL)
    scale = _CELL / max(decoded.size)
    size = max(1, round(decoded.width * scale)), max(1, round(decoded.height * scale))
    # Enlarged pixels stay square, as the trainer gets them.
    picture = drawing.tinted(decoded.resize(size, Image.Resampling.NEAREST), shapes)
    draw_outlines(picture, [shape for shape in shapes if isinstance(shape, Outline)])
    return picture


def _cell(split: str, record: Record) -> Image.Image:
    cell = Image.new("RGB", (_CELL, _CELL + 2 * _CAPTION), _PAPER)
    draw, shapes = ImageDraw.Draw(cell), drawing.shapes_of(record)
    try:
        picture = _picture(record, shapes)
        cell.paste(picture, ((_CELL - picture.width) // 2, _CELL - picture.height))
    except Rejection:
        draw.text((_CELL / 2, _CELL / 2), "Damaged: see beam-tfrec verify", _INK, _font(), "mm")
    caption = "  |  ".join(filter(None, (printable(split), printable(image.filename(record)))))
    left = max(0, (_CELL - draw.textlength(caption, _font())) / 2)
    draw.text((left, _CELL + _CAPTION / 2), caption, _INK, _font(), "lm")
    classes = drawing.legend(shapes)
    x = max(0, _CELL - sum(_tag_width(shape) + _LINE for shape in classes)) // 2
    for shape in classes:
        _draw_tag(draw, shape, x, _CELL + _CAPTION)
        x += _tag_width(shape) + _LINE
    return cell


def draw_sheet(groups: Sequence[Sequence[tuple[str, Record]]]) -> bytes:
    """A PNG of records, each with its split, in rows. Those of one group are side by side."""
    widest = max(map(len, groups))
    groups_across = math.ceil(math.sqrt(len(groups) / widest))
    across, down = _CELL + _GAP, _CELL + 2 * _CAPTION + _GAP
    stride = widest * across + (4 * _GAP if widest > 1 else 0)
    width = (groups_across - 1) * stride + widest * across + _GAP
    sheet = Image.new("RGB", (width, math.ceil(len(groups) / groups_across) * down + _GAP), _PAPER)
    for number, group in enumerate(groups):
        row, column = divmod(number, groups_across)
        for at, member in enumerate(group):
            sheet.paste(_cell(*member), (_GAP + column * stride + at * across, _GAP + row * down))
    encoded = io.BytesIO()
    sheet.save(encoded, "PNG", compress_level=2)
    return encoded.getvalue()
