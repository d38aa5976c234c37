"""What the report and `show` draw alike: the shapes of a record, and each class's colour."""

import colorsys
import zlib
from collections.abc import Iterable

from PIL import ImageDraw
from PIL.Image import Image as Pixels

from beam_tfrec import features
from beam_tfrec.codecs import pixels
from beam_tfrec.features.feature import Caption, Dots, Overlay, Record, Shape

_OPACITY = 110


def shapes_of(record: Record) -> list[Shape]:
    return [shape for feature in features.of_record(record) for shape in feature.shapes(record)]


def legend(shapes: Iterable[Shape]) -> list[Caption]:
    """Each class that is drawn, once."""
    return list(dict.fromkeys(Caption(x.name, x.id) for x in shapes if x.name))


def colour(shape: Shape) -> tuple[int, ...]:
    """Golden-ratio steps keep neighbouring ids apart, and black text shows on all."""
    number = zlib.crc32(shape.name.encode()) if shape.id is None else shape.id
    return tuple(round(255 * x) for x in colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.6, 1))


def _draw_dots(picture: Pixels, dots: Dots) -> None:
    """A visible keypoint has its class's colour, and a hidden one is black within."""
    draw, radius = ImageDraw.Draw(picture), max(1.5, max(picture.size) / 130)
    for x, y, is_visible in dots.points:
        fill, rim = (colour(dots), "black") if is_visible else ("black", colour(dots))
        left, top = x * picture.width - radius, y * picture.height - radius
        draw.ellipse((left, top, left + 2 * radius, top + 2 * radius), fill, rim)


def tinted(picture: Pixels, shapes: Iterable[Shape]) -> Pixels:
    """The picture in RGB, with the overlays among the shapes."""
    picture = pixels.with_channels(picture, 3)
    for shape in shapes:
        if isinstance(shape, Overlay):
            plane = pixels.with_channels(pixels.decode(shape.png), 1)
            opacity = plane.point(lambda x: _OPACITY if x else 0).resize(picture.size)
            picture.paste(colour(shape), mask=opacity)
        elif isinstance(shape, Dots):
            _draw_dots(picture, shape)
    return picture
