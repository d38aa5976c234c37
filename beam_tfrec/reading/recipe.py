"""From an image's record to what a model takes."""

from collections.abc import Sequence
from functools import partial

import tensorflow as tf

from beam_tfrec import features
from beam_tfrec.features.boxes import OF_OBJECTS
from beam_tfrec.features.feature import Feature
from beam_tfrec.features.keypoints import OF_POINTS
from beam_tfrec.reading.arguments import Shaping
from beam_tfrec.reading.catalog import Catalog
from beam_tfrec.reading.fitting import Placement
from beam_tfrec.reading.parsing import Tensors, parse

Size = Sequence[int | tf.Tensor]  # height and width, as stored

_JPEG_RATIOS = (2, 4, 8)


def _common_size(catalog: Catalog) -> tuple[int, int] | None:
    """The height and width of every image, if they are all alike."""
    (height, tallest), (width, widest) = catalog.range("height"), catalog.range("width")
    return (height, width) if (height, width) == (tallest, widest) else None


class _View:
    """One image's way into the result, which its annotations follow. See `features.View`."""

    def __init__(self, recipe: "Recipe", size: Size, placement: Placement | None) -> None:
        self.shaping, self._recipe, self._size, self._placement = (
            recipe.shaping,
            recipe,
            size,
            placement,
        )
        self._in_sight: tf.Tensor | None = None

    def labels(self, feature: Feature, ids: tf.Tensor) -> tf.Tensor:
        listed = [x.id for x in features.class_list(feature, self._recipe.catalog)]
        if self.shaping.yolo:  # the line in classes.txt, which is in the order of ids
            return tf.searchsorted(tf.constant(listed, tf.int64), tf.reshape(ids, [-1]))
        return tf.one_hot(ids, self.class_count(feature)) if self.shaping.one_hot else ids

    def class_count(self, feature: Feature) -> int:
        listed = features.class_list(feature, self._recipe.catalog)
        return max((x.id for x in listed), default=0) + 1

    def boxes(self, boxes: tf.Tensor) -> tf.Tensor:
        canvas = self._recipe.canvas
        if canvas and self._placement and canvas.fit != "stretch":
            boxes = canvas.boxes(boxes, self._placement)
            self._in_sight = tf.reduce_all(boxes[:, 2:] > boxes[:, :2], axis=1)
        return boxes

    def points(self, points: tf.Tensor) -> tf.Tensor:
        canvas = self._recipe.canvas
        return canvas.points(points, self._placement) if canvas and self._placement else points

    def by_object(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reshape(values, [-1, len(self._recipe.catalog.keypoints), *values.shape[1:]])

    def planes(self, pngs: tf.Tensor) -> tf.Tensor:
        canvas = self._recipe.canvas

        def decode(png: tf.Tensor) -> tf.Tensor:
            plane = tf.io.decode_png(png, channels=1)
            if canvas and self._placement:
                plane = canvas.pixels(plane, self._placement, "nearest")
            return plane[..., 0]

        planes = tf.cond(
            tf.size(pngs) > 0,
            lambda: tf.map_fn(decode, pngs, fn_output_signature=tf.uint8),
            lambda: tf.zeros([0, *(canvas.size if canvas else self._size)], tf.uint8),
        )
        return tf.ensure_shape(planes, [None, *self._recipe.size])

    def class_plane(self, feature: Feature, png: tf.Tensor) -> tf.Tensor:
        plane, canvas = tf.io.decode_png(tf.reshape(png, []), channels=1), self._recipe.canvas
        if canvas and self._placement:  # inverted, so that the margin's 0 comes out as 255
            plane = ~canvas.pixels(~plane, self._placement, "nearest")
        ids = tf.ensure_shape(plane[..., 0], self._recipe.size)
        return self.labels(feature, tf.cast(ids, tf.int32)) if self.shaping.one_hot else ids

    def objects(self, values: tf.Tensor) -> tf.Tensor:
        values, rows = (
            values if self._in_sight is None else values[self._in_sight],
            self.shaping.max_boxes,
        )
        padding = [[0, rows - tf.shape(values)[0]]] + [[0, 0]] * (values.shape.rank - 1)
        padded = tf.pad(values, padding, constant_values=tf.zeros([], values.dtype))
        return tf.ensure_shape(padded, [rows, *values.shape[1:]])


class Recipe:
    """A function from a record, and a seed if it `is_random`, to a sample."""

    def __init__(self, catalog: Catalog, shaping: Shaping, keys: Sequence[str]) -> None:
        self.catalog, self.shaping, self.canvas = catalog, shaping, shaping.canvas()
        self.features = features.of_dataset(catalog)
        renamed = catalog.settings["rename_keys"] or {}
        standard = {new: old for old, new in renamed.items()}
        self.keys = [standard.get(key, key) for key in keys]
        self.common_size = _common_size(catalog)
        self.size = self.canvas.size if self.canvas else self.common_size or (None, None)
        self.is_raw = catalog.settings["image_encoding"] in ("raw", "int64")
        self.is_random = self.canvas is not None and self.canvas.random
        self._needed = [*self.keys, *(key for x in self.features for key in x.needs(shaping))]
        # Where the same operations do for every sample, it can take a batch of records at once.
        stored = (catalog.features[catalog.stored_key(key)] for key in self._needed)
        is_even = not any(key.is_list or key.optional or key.dtype for key in stored)
        alike = self.is_raw and self.common_size is not None and not self.is_random
        self.takes_batches = alike and is_even and catalog.task != "segmentation"

    def _parse(self, record: tf.Tensor) -> Tensors:
        """Only the features that are needed, under their standard keys."""
        keys = ["image/encoded", *self._needed]
        keys += [] if self.common_size else ["image/height", "image/width"]
        names = {key: self.catalog.stored_key(key) for key in keys}
        parsed = parse(record, {x: self.catalog.features[x] for x in names.values()})
        return {key: parsed[name] for key, name in names.items()}

    def __call__(self, record: tf.Tensor, seed: tf.Tensor | None = None) -> Tensors:
        stored = self._parse(record)
        size = self.common_size or [
            tf.cast(stored[f"image/{side}"], tf.int32) for side in ("height", "width")
        ]
        placement = self.canvas.place(tf.stack(size), seed) if self.canvas else None
        image = self._image(stored["image/encoded"], size, placement, record.shape)
        view, sample = _View(self, size, placement), Tensors()
        for feature in self.features:
            sample |= feature.tensors(stored, view)
        for key in self.keys:
            value = view.by_object(stored[key]) if key in OF_POINTS else stored[key]
            value = view.objects(value) if key.startswith(OF_OBJECTS) else value
            sample.setdefault(self.catalog.stored_key(key), value)
        return sample | {"image": self._scaled(image)}

    def _decoded(self, encoded: tf.Tensor, size: Size, placement: Placement | None) -> tf.Tensor:
        # `decode_jpeg` reads PNG too. It cannot make a CMYK image grey, so colour comes first.
        grey = self.catalog.range("channels")[1] == 1
        decode = partial(tf.io.decode_jpeg, encoded, channels=1 if grey else 3)
        if placement is None or self.catalog.settings["image_encoding"] == "png":
            return decode()

        def reduced(ratio: int) -> tf.Tensor:
            # It rounds sizes up, and that margin would shift the picture under its boxes.
            height, width = ((side + ratio // 2) // ratio for side in size)
            return decode(ratio=ratio)[:height, :width]

        # The JPEG decoder can shrink as it goes, which is quicker and also averages the pixels.
        is_jpeg = tf.cast(tf.io.is_jpeg(encoded), tf.int32)
        shrink = is_jpeg * tf.reduce_min(tf.stack(size) // placement.scaled)
        choice = tf.reduce_sum(tf.cast(shrink >= _JPEG_RATIOS, tf.int32))
        return tf.switch_case(choice, [decode, *(partial(reduced, x) for x in _JPEG_RATIOS)])

    def _image(
        self, encoded: tf.Tensor, size: Size, placement: Placement | None, batch: tf.TensorShape
    ) -> tf.Tensor:
        if self.is_raw:
            flat = tf.io.decode_raw(encoded, tf.uint8) if encoded.dtype == tf.string else encoded
            shape = [*[-1] * len(batch), *size, self.catalog.range("channels")[1]]
            image = tf.reshape(tf.cast(flat, tf.uint8), shape)
        else:
            image = self._decoded(encoded, size, placement)
        if image.shape[-1] != (channels := self.shaping.channels):
            convert = tf.image.rgb_to_grayscale if channels == 1 else tf.image.grayscale_to_rgb
            image = convert(image)
        if self.canvas and placement:
            image = self.canvas.pixels(image, placement, "bilinear")
        return tf.ensure_shape(image, [*batch, *self.size, channels])

    def _scaled(self, pixels: tf.Tensor) -> tf.Tensor:
        scale, mean, std = self.shaping.scale, self.shaping.mean, self.shaping.std
        image = tf.cast(pixels, tf.float32)
        if scale != 1:
            image *= scale
        if mean is not None:
            image -= tf.constant(mean, tf.float32)
        return image if std is None else image / tf.constant(std, tf.float32)
