"""Fitting an image to the size that a model takes, with its annotations following.

`xp` is NumPy, or TensorFlow's functions under NumPy's names.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Fit = Literal["stretch", "crop", "pad"]
Array = Any  # of `xp`
MIDDLE = 0.5, 0.5, 0.5
_SLIVER = 1e-6  # of a side: what rounding leaves of a box that only touches the crop


class Placement(NamedTuple):
    """The part of an image that is kept, and where it goes. Each is a height and a width."""

    start: Array  # in stored pixels
    kept: Array
    margin: Array  # in pixels of the result
    covered: Array


@dataclass(frozen=True)
class Canvas:
    """The size of the result, and how an image is put on it."""

    size: tuple[int, int]
    fit: Fit = "stretch"
    shorter_side: tuple[int, int] | None = None  # the range that it is drawn from
    random: bool = False

    @property
    def pads(self) -> bool:
        """Whether an image may leave a margin."""
        is_short = self.shorter_side is not None and self.shorter_side[0] < max(self.size)
        return self.fit == "pad" or is_short

    def most_shrink(self, shorter: float, longer: float) -> float:
        """No image with these sides shrinks by a greater factor, both ways."""
        if self.shorter_side:
            return shorter / self.shorter_side[0]
        return (longer if self.fit == "pad" else shorter) / min(self.size)

    def place(self, xp: Any, stored: Array, chance: Array = MIDDLE) -> Placement:
        """`chance` chooses the shorter side, and how far down and across, each from 0 to 1."""
        size, nothing = xp.asarray(self.size, xp.int32), xp.zeros(2, xp.int32)
        if self.fit == "stretch":
            return Placement(nothing, stored, nothing, size)
        sides, size, chance = (xp.asarray(x, xp.float32) for x in (stored, size, chance))
        if self.shorter_side:
            low, high = self.shorter_side
            factor = xp.floor(low + chance[0] * (high - low + 1)) / xp.min(sides)
        else:
            factor = (xp.max if self.fit == "crop" else xp.min)(size / sides)
        scaled = xp.maximum(xp.round(sides * factor), 1)
        covered = xp.minimum(scaled, size)
        kept = xp.maximum(xp.round(sides * covered / scaled), 1)
        # The 0.999 lets a random offset reach either end, and rounds the middle down.
        start, margin = (chance[1:] * (spare + 0.999) for spare in (sides - kept, size - covered))
        return Placement(*(xp.asarray(x, xp.int32) for x in (start, kept, margin, covered)))

    def motion(self, xp: Any, stored: Array, placement: Placement) -> tuple[Array, Array]:
        """The scale and shift of x and y, from fractions of the image to those of the canvas."""
        lengths = (xp.asarray(x, xp.float32) for x in (stored, self.size, *placement))
        stored, size, start, kept, margin, covered = lengths
        zoom = covered / kept
        return (stored * zoom / size)[::-1], ((margin - start * zoom) / size)[::-1]


def moved_boxes(xp: Any, boxes: Array, scale: Array, shift: Array) -> tuple[Array, Array]:
    """Rows of xmin, ymin, xmax, ymax as fractions, cut at the edges; and which are in sight."""
    corners = xp.clip(xp.reshape(boxes, [-1, 2]) * scale + shift, 0, 1)
    boxes = xp.reshape(corners, [-1, 4])
    return boxes, xp.all(boxes[:, 2:] - boxes[:, :2] > _SLIVER, axis=1)
