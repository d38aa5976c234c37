"""The pixels of a mask file, as runs of one value. Masks have few, so all work on them is quick."""

from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from beam_tfrec.codecs import images, pixels
from beam_tfrec.features.image import read_image
from beam_tfrec.findings import Rejection
from beam_tfrec.model import File, Mask

IGNORE = 255
GREY = 0x010101  # times a level is its colour


def unreadable(detail: str) -> Rejection:
    return Rejection("mask_unreadable", detail)


def colour_text(colour: int) -> str:
    return f"#{colour:06x}"


def colour_of_level(level: Any) -> Any:
    """Its grey. A level of over 8 bits has none, and stands for itself."""
    return np.where(level > IGNORE, level, level * GREY)


def channels(colours: Any) -> Any:
    return (np.asarray(colours, np.int32)[..., None] >> np.array([16, 8, 0], np.int32)) & 255


def nearest(values: Any, listed: Any) -> tuple[Any, Any]:
    """For each value or colour, the position of the nearest listed one, and how far off that is."""
    own, distances = channels(values), np.full(len(values), 1 << 30)
    positions = np.zeros(len(values), np.intp)
    for position, colour in enumerate(channels(listed)):
        distance = np.square(own - colour).sum(axis=1)
        positions[distance < distances] = position
        distances = np.minimum(distance, distances)
    return positions, np.sqrt(distances)


class Runs(NamedTuple):
    size: tuple[int, int]
    values: Any  # each distinct one, in order: a palette's index, a grey level or 0xRRGGBB
    colours: Any  # of each value
    kind: str  # palette, grey, wide (levels of over 8 bits) or colour
    which: Any  # for each run, the position of its value
    lengths: Any
    is_jpeg: bool = False

    def meant(self, by_colour: bool) -> Any:
        """The values as colours, or else as ids."""
        if self.kind == "colour" and not by_colour:
            raise unreadable("It is in colour, where class ids belong")
        if self.kind == "wide" and not by_colour:
            raise unreadable(
                f"It has values up to {self.values.max():,}, and ids end at {IGNORE - 1}"
            )
        return self.colours if by_colour else self.values

    @property
    def is_blurred(self) -> bool:
        """Compression and smooth scaling make many values, most only in runs of a pixel or two."""
        most = 2 if self.is_jpeg else 2 * len(np.unique(self.which[self.lengths > 2])) + 6
        return len(self.values) > most

    def counts(self) -> Any:
        """The pixels of each value."""
        return np.bincount(self.which, self.lengths).astype(np.int64)

    def painted(self, paint: Any) -> Any:
        """An array of the mask's size, given what each value is to become."""
        return np.repeat(paint[self.which], self.lengths).reshape(self.size[::-1])


def _without_alpha(picture: PIL.Image.Image) -> PIL.Image.Image:
    """What is clear is black, unless most of the rest is: the two would become one class.

    A shape that is drawn only in opacity is that opacity. A clear margin is no class.
    """
    colour, alpha = picture.convert("RGB"), picture.getchannel("A")
    if colour.getcolors(1) and not alpha.getcolors(1):
        return alpha
    if alpha.getextrema()[0] == 0:
        shown = colour.convert("L").histogram(mask=alpha)
        inner = alpha.crop(alpha.getbbox())
        is_margin = inner.getextrema()[0] == 255 and 2 * sum(shown) > alpha.width * alpha.height
        if is_margin or 2 * shown[0] <= sum(shown):
            colour.paste(0, mask=alpha.point(lambda x: 0 if x else 255))
    return colour


def _runs(picture: PIL.Image.Image) -> Runs:
    if picture.mode in ("LA", "RGBA"):
        picture = _without_alpha(picture)
    if is_rgb := picture.mode == "RGB":
        flat = np.frombuffer(picture.tobytes("raw", "BGRX"), "<u4")
    else:
        flat = np.asarray(picture).ravel()
    starts = np.concatenate(([0], np.flatnonzero(flat[1:] != flat[:-1]) + 1))
    distinct, which = np.unique(flat[starts].astype(np.int32) & 0xFFFFFF, return_inverse=True)
    values, colours, kind = distinct, distinct * GREY, "grey"
    if is_rgb:
        colours = distinct
        values, kind = (distinct, "colour") if (distinct % GREY).any() else (distinct // GREY, kind)
    elif picture.mode == "P":
        listed = bytes(picture.getpalette() or ()).ljust(768, b"\0")
        palette = np.frombuffer(listed, np.uint8).reshape(-1, 3)
        colours, kind = palette[distinct] @ [1 << 16, 1 << 8, 1], "palette"
    elif distinct[-1] > IGNORE:
        values = np.where(distinct == 0xFFFF, IGNORE, distinct)
        colours, kind = colour_of_level(values), "wide" if values.max() > IGNORE else kind
    return Runs(picture.size, values, colours, kind, which, np.diff(starts, append=flat.size))


def decode(source: File | bytes) -> Runs:
    """Upright, as a viewer shows it."""
    try:
        if isinstance(source, File):
            data, header = read_image(source)
        else:
            data, header = source, images.read_header(source)
        if header.format == "png":
            picture = images.decode_png(data, keep_palette=True)
        else:
            if header.format == "jpeg":
                images.prove(data, header, [])
            picture = pixels.decode(data, keep_palette=True)
    except Rejection as rejection:
        raise unreadable(rejection.detail) from None
    return _runs(pixels.turn(picture, header.orientation))._replace(is_jpeg=header.format == "jpeg")


def of_mask(mask: Mask) -> Runs:
    if (image := mask.image) and image.format == "raw":
        return _runs(pixels.from_raw(image.data, image.width, image.height, image.channels))
    return decode(image.data if image else mask.file or b"")


def resized(plane: Any, size: tuple[int, int]) -> Any:
    """By nearest neighbour, so that no pixel gets a class that lies between two others."""
    if plane.shape == size[::-1]:
        return plane
    return np.asarray(PIL.Image.fromarray(plane).resize(size, PIL.Image.Resampling.NEAREST))
