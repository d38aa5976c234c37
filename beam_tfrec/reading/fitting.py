"""Fitting an image to the size that a model takes, with its boxes and masks following."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import tensorflow as tf

Fit = Literal["stretch", "crop", "pad"]


class Placement(NamedTuple):
    """Where an image goes. Each is a height and a width, in pixels of the result."""

    scaled: tf.Tensor  # the whole image's size
    offset: tf.Tensor  # of its corner, negative where it is cropped


@dataclass(frozen=True)
class Canvas:
    """The size of the result, and how an image is put on it."""

    size: tuple[int, int]
    fit: Fit
    shorter_side: tuple[int, int] | None  # the range that it is drawn from
    random: bool

    def place(self, stored: tf.Tensor, seed: tf.Tensor | None) -> Placement:
        size = tf.constant(self.size)
        if self.fit == "stretch":
            return Placement(size, tf.zeros(2, tf.int32))
        # The side, then how far down and across. A half is the middle.
        chance = tf.random.stateless_uniform([3], [seed, 0]) if self.random else tf.fill([3], 0.5)
        sides = tf.cast(stored, tf.float32)
        if self.shorter_side:
            low, high = self.shorter_side
            factor = tf.floor(low + chance[0] * (high - low + 1)) / tf.reduce_min(sides)
        else:
            pick = tf.reduce_max if self.fit == "crop" else tf.reduce_min
            factor = pick(tf.cast(size, tf.float32) / sides)
        scaled = tf.maximum(1, tf.cast(tf.round(sides * factor), tf.int32))
        spare = size - scaled
        # The 0.999 lets a random offset reach either end, and rounds the middle down.
        shift = tf.cast(chance[1:] * (tf.cast(tf.abs(spare), tf.float32) + 0.999), tf.int32)
        return Placement(scaled, tf.sign(spare) * shift)

    def pixels(self, image: tf.Tensor, placement: Placement, method: str) -> tf.Tensor:
        """An image, or a stack of images, on the canvas. What it does not cover is zero."""
        if self.fit == "stretch":
            return tf.image.resize(image, self.size, method)
        scaled = tf.image.resize(image, placement.scaled, method)
        cut, margin = tf.maximum(-placement.offset, 0), tf.maximum(placement.offset, 0)
        height, width = self.size
        kept = scaled[..., cut[0] : cut[0] + height, cut[1] : cut[1] + width, :]
        return tf.image.pad_to_bounding_box(kept, margin[0], margin[1], height, width)

    def points(self, points: tf.Tensor, placement: Placement) -> tf.Tensor:
        """Rows of x and y as fractions of the canvas."""
        scale, shift = (tf.cast(lengths / self.size, tf.float32)[::-1] for lengths in placement)
        return points * scale + shift

    def boxes(self, boxes: tf.Tensor, placement: Placement) -> tf.Tensor:
        """Rows of xmin, ymin, xmax, ymax as fractions of the canvas, cut at its edges."""
        corners = self.points(tf.reshape(boxes, [-1, 2]), placement)
        return tf.clip_by_value(tf.reshape(corners, [-1, 4]), 0, 1)
