"""Whether two images are the same picture: first by their grids, and then by their files."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from PIL.Image import Image as Pixels

from beam_tfrec.codecs import pixels
from beam_tfrec.features import image
from beam_tfrec.findings import Rejection
from beam_tfrec.model import File
from beam_tfrec.quality.signatures import Signature
from beam_tfrec.threads import compute

_LONGER_SIDE = 256
_PICTURES_KEPT = 64
_COLOUR_GRID = 8
_COLOUR_LEVELS = 16


def tolerance(contrast: Any, resolution: Any, is_resized: Any) -> Any:
    """By how many grey levels the grids of two copies may differ. It takes arrays.

    JPEG's noise and a resampling filter both change a grid more, the fewer pixels it is made of.
    """
    of_saving = 0.01 + 1.7 / resolution
    of_resizing = np.maximum(of_saving, 0.055 + 70 / (resolution * resolution))
    return 1.5 + contrast * np.where(
        is_resized, np.minimum(of_resizing, 0.45), np.minimum(of_saving, 0.1)
    )


def _picture(file: File) -> Pixels | None:
    try:
        data, header = image.read_image(file)
        stored, memory = image.StoredImage(data, False, None), 4 * header.width * header.height
        picture = compute(len(data) + memory, stored.pixels, _LONGER_SIDE)
    except Rejection:
        return None
    return pixels.turn(pixels.with_channels(picture, 3), header.orientation)


def _same_shapes(one: Pixels, other: Pixels) -> bool:
    """At half the size of the smaller, where little is left of how each was resampled."""
    size = max(min(one.width, other.width) // 2, 1), max(min(one.height, other.height) // 2, 1)
    greys = one.convert("L"), other.convert("L")
    first, second = (np.asarray(pixels.resize(x, size), np.int16) for x in greys)
    contrast = max(np.ptp(np.asarray(x)) for x in greys)
    return bool(np.abs(first - second).max() <= 4 + contrast // 12)


def _same_colours(one: Pixels, other: Pixels) -> bool:
    """Coarsely, since JPEG keeps little of colour. A grey copy of a picture is still a copy."""
    side = min(max(min(*one.size, *other.size) // 16, 1), _COLOUR_GRID)
    small = [pixels.resize(x, (side, side)).convert("YCbCr") for x in (one, other)]
    hues = np.array(small, np.int16)[..., 1:] - 128
    is_grey = np.abs(hues).max((1, 2, 3)).min() <= 1
    return bool(is_grey or np.abs(hues[0] - hues[1]).max() <= _COLOUR_LEVELS)


def confirmer() -> Callable[[Signature, Signature], bool]:
    """A test for images whose grids agree. It keeps the last few pictures that it has read."""
    picture = lru_cache(_PICTURES_KEPT)(_picture)

    def is_same(one: Signature, other: Signature) -> bool:
        if one.checksum == other.checksum or not (one.file and other.file):
            return True
        first, second = picture(one.file), picture(other.file)
        return bool(
            first and second and _same_shapes(first, second) and _same_colours(first, second)
        )

    return is_same
