"""From an image's record to TensorFlow's tensors."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import tensorflow as tf

from beam_tfrec.features.feature import Feature
from beam_tfrec.reading.fitting import MIDDLE
from beam_tfrec.reading.parsing import Tensors, parse
from beam_tfrec.reading.recipe import Recipe
from beam_tfrec.reading.view import JPEG_RATIOS, View

_SAME_NAMES = (
    "abs float32 floor int32 int64 maximum minimum reshape round shape stack tile where zeros"
)
_AS_NUMPY = SimpleNamespace(
    **{name: getattr(tf, name) for name in _SAME_NAMES.split()},
    all=tf.reduce_all,
    asarray=tf.cast,
    clip=tf.clip_by_value,
    concatenate=tf.concat,
    flatnonzero=lambda values: tf.reshape(tf.where(values), [-1]),
    max=tf.reduce_max,
    min=tf.reduce_min,
    searchsorted=partial(tf.searchsorted, out_type=tf.int64),
    sum=tf.reduce_sum,
    take=tf.gather,
)
_USUAL_ASPECT = 0.8  # few photographs are nearer to square


def size_of(recipe: Recipe) -> tuple[int, int] | tuple[None, None]:
    """The height and width of the images that are given."""
    return recipe.canvas.size if recipe.canvas else recipe.common_size or (None, None)


def takes_batches(recipe: Recipe) -> bool:
    """Where the same operations do for every sample, `decode` can take a batch of records."""
    stored = (recipe.catalog.features[recipe.catalog.stored_key(key)] for key in recipe.needs)
    is_even = not any(key.is_list or key.optional or key.dtype for key in stored)
    alike = recipe.is_raw and recipe.common_size is not None and not recipe.is_random
    return alike and is_even and recipe.catalog.task != "segmentation"


def decode(recipe: Recipe, record: tf.Tensor, seed: tf.Tensor | None = None) -> Tensors:
    """The seed is for a recipe that is random."""
    chance = MIDDLE if seed is None else tf.random.stateless_uniform([3], [seed, 0])
    stored = parse(record, recipe.stored_features())
    return _TensorView(recipe, stored, chance, record.shape).sample()


class _TensorView(View):
    xp = _AS_NUMPY

    def __init__(self, recipe: Recipe, stored: Tensors, chance: Any, batch: tf.TensorShape) -> None:
        super().__init__(recipe, stored, chance)
        self._batch, self._encoded = batch, self.stored["image/encoded"]

    def image(self) -> tf.Tensor:
        image, shaping = self._raw() if self.recipe.is_raw else self._decoded(), self.shaping
        if image.shape[-1] != shaping.channels:
            is_grey = shaping.channels == 1
            image = (tf.image.rgb_to_grayscale if is_grey else tf.image.grayscale_to_rgb)(image)
        image = tf.cast(self._fitted(image, "bilinear"), tf.float32)
        image = tf.ensure_shape(image, [*self._batch, *size_of(self.recipe), shaping.channels])
        if shaping.scale != 1:
            image *= shaping.scale
        if shaping.mean is not None:
            image -= tf.constant(shaping.mean, tf.float32)
        return image if shaping.std is None else image / tf.constant(shaping.std, tf.float32)

    def vectors(self, numbers: tf.Tensor, length: int) -> tf.Tensor:
        return tf.one_hot(numbers, length)

    def planes(self, pngs: tf.Tensor) -> tf.Tensor:
        def plane(png: tf.Tensor) -> tf.Tensor:
            return self._fitted(self._kept(tf.io.decode_png(png, channels=1)), "nearest")[..., 0]

        planes = tf.cond(
            tf.size(pngs) > 0,
            lambda: tf.map_fn(plane, pngs, fn_output_signature=tf.uint8),
            lambda: tf.zeros(tf.concat([[0], self.result_size], 0), tf.uint8),
        )
        return tf.ensure_shape(planes, [None, *size_of(self.recipe)])

    def class_plane(self, feature: Feature, png: tf.Tensor) -> tf.Tensor:
        plane = self._kept(tf.io.decode_png(tf.reshape(png, []), channels=1))
        # Inverted, so that the margin's 0 comes out as 255.
        plane = ~self._fitted(~plane, "nearest") if self.motion else self._fitted(plane, "nearest")
        ids = tf.ensure_shape(tf.squeeze(plane, -1), size_of(self.recipe))
        if not self.shaping.one_hot:
            return ids
        return tf.one_hot(tf.cast(ids, tf.int32), max(self.recipe.class_ids(feature)) + 1)

    def objects(self, values: tf.Tensor, padding: int = 0) -> tf.Tensor:
        values, rows = super().objects(values), self.shaping.max_boxes
        spare = [[0, rows - tf.shape(values)[0]]] + [[0, 0]] * (values.shape.rank - 1)
        filling = tf.constant("" if values.dtype == tf.string else padding, values.dtype)
        padded = tf.pad(values, spare, constant_values=filling)
        return tf.ensure_shape(padded, [rows, *values.shape[1:]])

    @property
    def _crops(self) -> bool:
        return self.canvas is not None and self.canvas.fit == "crop"

    def _kept(self, image: tf.Tensor) -> tf.Tensor:
        if not self._crops:
            return image
        (top, left), (height, width) = map(tf.unstack, self.window(1))
        return image[..., top : top + height, left : left + width, :]

    def _fitted(self, kept: tf.Tensor, method: str) -> tf.Tensor:
        """The kept part of an image, or of a stack of images, on the canvas. The margin is zero."""
        if not self.canvas or not self.placement:
            return kept
        if not self.canvas.pads:
            return tf.image.resize(kept, self.canvas.size, method)
        _, _, margin, covered = self.placement
        around = tf.stack([margin, self.canvas.size - margin - covered], axis=1)
        before = tf.zeros([kept.shape.rank - 3, 2], tf.int32)
        return tf.pad(
            tf.image.resize(kept, covered, method), tf.concat([before, around, [[0, 0]]], 0)
        )

    def _raw(self) -> tf.Tensor:
        encoded, channels = self._encoded, self.recipe.catalog.range("channels")[1]
        flat = tf.io.decode_raw(encoded, tf.uint8) if encoded.dtype == tf.string else encoded
        size = self.recipe.common_size or tf.unstack(self.size)
        shape = [*[-1] * len(self._batch), *size, channels]
        return self._kept(tf.reshape(tf.cast(flat, tf.uint8), shape))

    def _decoded(self) -> tf.Tensor:
        """The kept part, no smaller than it will be shown."""
        catalog, encoded = self.recipe.catalog, self._encoded
        # `decode_jpeg` reads PNG too. It cannot make a CMYK image grey, so colour comes first.
        channels = 1 if catalog.range("channels")[1] == 1 else 3

        def whole() -> tf.Tensor:
            return self._kept(tf.io.decode_jpeg(encoded, channels))

        def reduced(ratio: int) -> tf.Tensor:
            start, size = self.window(ratio)
            if self._crops:
                window = tf.concat([start, size], 0)
                return tf.io.decode_and_crop_jpeg(encoded, window, channels, ratio)
            image = tf.io.decode_jpeg(encoded, channels, ratio)
            return image if ratio == 1 else image[: size[0], : size[1]]

        formats = {name for split in catalog.splits.values() for name in split.image_formats}
        if not self.canvas or "jpeg" not in formats:
            return whole()
        # Choosing a ratio takes time for every image, so those that few could use are left out.
        shorter, longer = sorted(catalog.range(side)[1] for side in ("height", "width"))
        usual = shorter if self.recipe.common_size else min(shorter, _USUAL_ASPECT * longer)
        most = self.canvas.most_shrink(usual, longer)
        ways = [partial(reduced, ratio) for ratio in JPEG_RATIOS if ratio <= max(1, most)]
        if len(ways) == 1 and not self._crops:
            return whole()
        choice = tf.minimum(self.jpeg_choice(), len(ways) - 1) if ways[1:] else 0
        if formats == {"jpeg"}:
            return tf.switch_case(choice, ways) if ways[1:] else ways[0]()
        return tf.switch_case(tf.where(tf.io.is_jpeg(encoded), choice, len(ways)), [*ways, whole])
