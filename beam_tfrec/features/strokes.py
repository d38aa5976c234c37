"""The steps in which a labelling tool drew an object's mask."""

from collections.abc import Iterable
from typing import Literal

import msgspec


class Stroke(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A `polygon` covers the pixels whose centres it holds, as in COCO. A `rimmed` one also covers
    those that its edge crosses, as in LabelMe. A `patch` has its own, between two corners.
    """

    kind: Literal["polygon", "rimmed", "line", "patch"]
    points: list[float]  # x and y of each in turn
    fractions: bool = False
    png: bytes = b""  # a patch's pixels
    runs: list[int] = []  # or their run lengths, row by row, background first
    erases: bool = False


def segmentation(strokes: Iterable[Stroke]) -> bytes:
    """For `Box.segmentation`."""
    return msgspec.json.encode(list(strokes))
