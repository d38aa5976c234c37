"""Images that stand out: by a fixed limit, and also beside the rest of the dataset."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from beam_tfrec.features.feature import Size

_MOST = 255  # each measure is a byte, and less is odder


class _Rule(NamedTuple):
    code: str
    limit: int
    quantile: float  # of the dataset, which stands for what is usual in it
    ratio: float  # by which an odd image falls short of that
    detail: str


# An image gets the first that applies. What a quarter of a dataset is like is not odd in it, but
# blank images are unless nearly all are.
_RULES = (
    _Rule("image_blank", 6, 0.99, 4, "It is all of one shade"),
    _Rule("image_tiny", 64, 0.25, 3, "It is {size}; most images are {usual} pixels a side or more"),
    _Rule("image_odd_shape", 64, 0.25, 2.5, "It is {size}, far narrower than most images"),
    _Rule("image_dark", 25, 0.25, 4, "Its brightness is {own} of 255; most have {usual} or more"),
    _Rule("image_bright", 25, 0.25, 4, "It is {own} of 255 from white; most are {usual} or more"),
    _Rule("image_blurred", 36, 0.25, 2.5, "Its sharpness is {own}; most have {usual} or more"),
)
_LIMITS = np.array([rule.limit for rule in _RULES])
_CONTRAST, _SIDE, _SQUARENESS, _BRIGHTNESS, _SHADE, _SHARPNESS = range(len(_RULES))


def _sharpness(greys: Any, contrast: Any) -> Any:
    """From the greatest third difference down each image, which only a crisp edge makes large."""
    values = greys.astype(np.int16)
    for _ in range(3):
        values = values[:, 1:] - values[:, :-1]
    return 60 * np.abs(values).max((1, 2), initial=0).astype(int) // np.maximum(contrast, 1)


def of_pixels(greys: Any) -> Any:
    """The contrast, brightness and sharpness of each of a stack of previews."""
    rows = greys.reshape(len(greys), -1)
    contrast = rows.max(1) - rows.min(1)
    sharpness = _sharpness(greys, contrast)
    if (soft := sharpness <= _LIMITS[_SHARPNESS]).any():  # their edges may all be upright
        across = _sharpness(greys[soft].transpose(0, 2, 1), contrast[soft])
        sharpness[soft] = np.maximum(sharpness[soft], across)
    return np.array((contrast, rows.sum(1, np.uint32) // rows.shape[1], sharpness)).T


def measures(sizes: Sequence[Size], pixels: Any | None) -> Any:
    """A row for each image, with a byte for each rule. Without pixels, nothing is odd in them."""
    sides = np.array(sizes).T
    found = np.full((len(_RULES), len(sizes)), _MOST)
    found[_SIDE] = np.sqrt(sides[0] * sides[1])
    found[_SQUARENESS] = _MOST * sides.min(0) // sides.max(0)
    if pixels is not None:
        found[[_CONTRAST, _BRIGHTNESS, _SHARPNESS]] = pixels.T
        found[_SHADE] = _MOST - found[_BRIGHTNESS]
    return np.minimum(found, _MOST).astype(np.uint8).T


def suspects(measured: Any) -> list[int]:
    """Which rows are within a limit, and so are to be judged once the whole dataset is known."""
    return np.flatnonzero((measured <= _LIMITS).any(1)).tolist()


def histogram(measured: Any) -> bytes:
    cells = measured + np.arange(len(_RULES)) * (_MOST + 1)
    return np.bincount(cells.ravel(), minlength=len(_RULES) * (_MOST + 1)).astype("<u4").tobytes()


def added(one: bytes, other: bytes) -> bytes:
    """The histogram of two together."""
    return bytes((np.frombuffer(one, "<u4") + np.frombuffer(other, "<u4")).astype("<u4"))


def usual_values(histograms: Iterable[bytes]) -> list[int]:
    counts = np.frombuffer(reduce(added, histograms), "<u4").reshape(len(_RULES), -1)
    return [
        int(np.searchsorted(below, rule.quantile * below[-1], "right"))
        for rule, below in zip(_RULES, counts.cumsum(1), strict=True)
    ]


def judge(measured: bytes, size: Size, usual: Sequence[int]) -> tuple[str, str] | None:
    """The code and detail of what is odd about an image."""
    for rule, own, typical in zip(_RULES, measured, usual, strict=True):
        if own <= rule.limit and max(own, 1) * rule.ratio < typical:
            return rule.code, rule.detail.format(own=own, usual=typical, size="{}x{}".format(*size))
    return None
