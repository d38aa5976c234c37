"""Choosing samples, and drawing them on one sheet."""

import colorsys
import contextlib
import io
import math
import zlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from beam_tfrec.codecs import pixels, tfrecord
from beam_tfrec.errors import UsageError
from beam_tfrec.findings import Rejection
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog
from beam_tfrec.reading.scene import Scene, read_scene
from beam_tfrec.wording import printable

_CELL, _CAPTION, _GAP, _TEXT = 400, 24, 8, 14
_PAPER, _INK = (32, 33, 36), (232, 234, 237)
_MASK_OPACITY = 110
# Those that cover Chinese, Japanese and Korean come first. Pillow's own font has only Latin.
_FONTS = (
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "msyh.ttc"),
    *("Arial Unicode.ttf", "DejaVuSans.ttf"),
)


def _is_named(scene: Scene, pattern: str) -> bool:
    names = scene.filename, scene.filename.rpartition("/")[2]
    stems = [name.rpartition(".")[0] for name in names]
    return pattern in (*names, *stems) or any(fnmatchcase(name, pattern) for name in names)


def choose(
    catalog: Catalog, split: str | None, class_name: str | None, filename: str | None
) -> Iterator[tuple[str, Scene]]:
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
        for number, record in enumerate(tfrecord.read_file(shard.path)):
            scene = read_scene(values.parse(record), catalog)
            if scene is None or scene.image is None:
                continue
            if class_name is None or class_name in scene.classes:
                if filename is None or _is_named(scene, filename):
                    yield f"{shard.file}, record {number}", scene


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, _TEXT)
    return ImageFont.load_default(_TEXT)


def _colours(scene: Scene) -> list[tuple[int, ...]]:
    """One a box. Golden-ratio steps keep neighbouring ids apart, and black text shows on all."""
    numbers = [*(scene.labels or (zlib.crc32(x.encode()) for x in scene.names))]
    numbers += [0] * (len(scene.boxes) - len(numbers))
    hues = (colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.6, 1) for number in numbers)
    return [tuple(round(255 * x) for x in rgb) for rgb in hues]


def _tags(scene: Scene) -> list[str]:
    """A name that the font may lack comes after its id, which still tells the classes apart."""
    ids = dict(zip(scene.names, scene.labels, strict=False))
    return [
        printable(name if name.isascii() or name not in ids else f"{ids[name]} {name}", 40)
        for name in scene.classes
    ]


def _draw_objects(picture: Image.Image, scene: Scene) -> None:
    draw, colours = ImageDraw.Draw(picture), _colours(scene)
    for mask, colour in zip(scene.masks, colours, strict=False):
        plane = pixels.with_channels(pixels.decode(mask), 1)
        opacity = plane.point(lambda x: _MASK_OPACITY if x else 0).resize(picture.size)
        picture.paste(colour, mask=opacity)
    # Another tool's boxes may be anything.
    corners = np.sort(np.nan_to_num(scene.boxes).clip(0, 1).reshape(-1, 2, 2), axis=1)
    boxes = (corners * (np.array(picture.size) - 1)).round().reshape(-1, 4).tolist()
    for box, colour in zip(boxes, colours, strict=False):
        draw.rectangle(box, outline=colour, width=2)
    for (left, top, _, _), colour, tag in zip(boxes, colours, _tags(scene), strict=False):
        width, height = draw.textlength(tag, _font()) + 4, _TEXT + 4
        x, y = max(0, min(left, picture.width - width)), max(0, top - height)
        draw.rectangle((x, y, x + width, y + height), fill=colour)
        draw.text((x + 2, y + height / 2), tag, "black", _font(), "lm")


def _picture(scene: Scene) -> Image.Image:
    header = scene.header()
    scale = _CELL / max(header.width, header.height)
    size = max(1, round(header.width * scale)), max(1, round(header.height * scale))
    decoded = scene.pixels(min(size, (header.width, header.height)))
    # Enlarged pixels stay square, as the trainer gets them.
    picture = pixels.with_channels(decoded, 3).resize(size, Image.Resampling.NEAREST)
    _draw_objects(picture, scene)
    return picture


def _cell(scene: Scene) -> Image.Image:
    cell = Image.new("RGB", (_CELL, _CELL + _CAPTION), _PAPER)
    draw = ImageDraw.Draw(cell)
    try:
        picture = _picture(scene)
        cell.paste(picture, ((_CELL - picture.width) // 2, _CELL - picture.height))
    except Rejection:
        draw.text((_CELL / 2, _CELL / 2), "Damaged: see beam-tfrec verify", _INK, _font(), "mm")
    words = [*([] if scene.of_objects else _tags(scene)), printable(scene.filename)]
    caption = "  |  ".join(filter(None, words))
    left = max(0, (_CELL - draw.textlength(caption, _font())) / 2)
    draw.text((left, _CELL + _CAPTION / 2), caption, _INK, _font(), "lm")
    return cell


def draw_sheet(scenes: Sequence[Scene]) -> bytes:
    """A PNG of the samples, in rows."""
    columns = math.ceil(math.sqrt(len(scenes)))
    across, down = _CELL + _GAP, _CELL + _CAPTION + _GAP
    size = columns * across + _GAP, math.ceil(len(scenes) / columns) * down + _GAP
    sheet = Image.new("RGB", size, _PAPER)
    for number, scene in enumerate(scenes):
        row, column = divmod(number, columns)
        sheet.paste(_cell(scene), (_GAP + column * across, _GAP + row * down))
    encoded = io.BytesIO()
    sheet.save(encoded, "PNG", compress_level=2)
    return encoded.getvalue()
