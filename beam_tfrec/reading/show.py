"""Choosing samples, and drawing them on one sheet."""

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from beam_tfrec import features
from beam_tfrec.codecs import tfrecord
from beam_tfrec.errors import UsageError
from beam_tfrec.features import drawing, image
from beam_tfrec.features.feature import Caption, Outline, Record, Shape
from beam_tfrec.findings import Rejection
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog
from beam_tfrec.wording import printable

_CELL, _CAPTION, _GAP, _TEXT = 400, 24, 8, 14
_PAPER, _INK = (32, 33, 36), (232, 234, 237)
# Those that cover Chinese, Japanese and Korean come first. Pillow's own font has only Latin.
_FONTS = (
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "msyh.ttc"),
    *("Arial Unicode.ttf", "DejaVuSans.ttf"),
)


def _is_named(filename: str, pattern: str) -> bool:
    names = filename, filename.rpartition("/")[2]
    stems = [name.rpartition(".")[0] for name in names]
    return pattern in (*names, *stems) or any(fnmatchcase(name, pattern) for name in names)


def choose(
    catalog: Catalog, split: str | None, class_name: str | None, filename: str | None
) -> Iterator[tuple[str, Record]]:
    """The samples that match, in stored order, each with the shard and number of its record."""
    if catalog.task == "table":
        raise UsageError(f"{catalog.path} is a table. `beam-tfrec inspect` prints its rows.")
    if class_name is not None and catalog.task:
        known = {str(x.id): x.name for x in catalog.classes}
        known |= {name: name for name in known.values()}
        if class_name not in known:
            names = ", ".join(x.name for x in catalog.classes)
            raise UsageError(f"There is no class {class_name!r}. The classes are {names}.")
        class_name = known[class_name]
    for shard in catalog.splits[catalog.split_name(split)].shards if split else catalog.shards:
        path = catalog.path_of(shard)
        for number, data in enumerate(tfrecord.read_file(path)):
            record = Record(values.parse(data), catalog)
            if filename is not None and not _is_named(image.filename(record), filename):
                continue
            if class_name in (None, *(name for _, name in features.classes_in(record))):
                if image.decode(record):
                    yield f"{path.rpartition('/')[2]}, record {number}", record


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


def _draw_outlines(picture: Image.Image, outlines: list[Outline]) -> None:
    draw, sides = ImageDraw.Draw(picture), (picture.width - 1, picture.height - 1) * 2
    boxes = [[round(x * y) for x, y in zip(one.edges, sides, strict=True)] for one in outlines]
    for box, outline in zip(boxes, outlines, strict=True):
        draw.rectangle(box, outline=drawing.colour(outline), width=2)
    for (left, top, _, _), outline in zip(boxes, outlines, strict=True):
        if tag := _tag(outline):
            width, height = draw.textlength(tag, _font()) + 4, _TEXT + 4
            x, y = max(0, min(left, picture.width - width)), max(0, top - height)
            draw.rectangle((x, y, x + width, y + height), fill=drawing.colour(outline))
            draw.text((x + 2, y + height / 2), tag, "black", _font(), "lm")


def _picture(record: Record, shapes: list[Shape]) -> Image.Image:
    stored = image.decode(record)
    assert stored is not None, "`choose` gives only records with an image"
    decoded = stored.pixels(_CELL)
    scale = _CELL / max(decoded.size)
    size = max(1, round(decoded.width * scale)), max(1, round(decoded.height * scale))
    # Enlarged pixels stay square, as the trainer gets them.
    picture = drawing.tinted(decoded.resize(size, Image.Resampling.NEAREST), shapes)
    _draw_outlines(picture, [shape for shape in shapes if isinstance(shape, Outline)])
    return picture


def _cell(record: Record) -> Image.Image:
    cell = Image.new("RGB", (_CELL, _CELL + _CAPTION), _PAPER)
    draw, shapes = ImageDraw.Draw(cell), drawing.shapes_of(record)
    try:
        picture = _picture(record, shapes)
        cell.paste(picture, ((_CELL - picture.width) // 2, _CELL - picture.height))
    except Rejection:
        draw.text((_CELL / 2, _CELL / 2), "Damaged: see beam-tfrec verify", _INK, _font(), "mm")
    words = [
        *(_tag(x) for x in shapes if isinstance(x, Caption)),
        printable(image.filename(record)),
    ]
    caption = "  |  ".join(filter(None, words))
    left = max(0, (_CELL - draw.textlength(caption, _font())) / 2)
    draw.text((left, _CELL + _CAPTION / 2), caption, _INK, _font(), "lm")
    return cell


def draw_sheet(records: Sequence[Record]) -> bytes:
    """A PNG of the samples, in rows."""
    columns = math.ceil(math.sqrt(len(records)))
    across, down = _CELL + _GAP, _CELL + _CAPTION + _GAP
    size = columns * across + _GAP, math.ceil(len(records) / columns) * down + _GAP
    sheet = Image.new("RGB", size, _PAPER)
    for number, record in enumerate(records):
        row, column = divmod(number, columns)
        sheet.paste(_cell(record), (_GAP + column * across, _GAP + row * down))
    encoded = io.BytesIO()
    sheet.save(encoded, "PNG", compress_level=2)
    return encoded.getvalue()
