"""`load`: a dataset as a `tf.data.Dataset` that is ready for training."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from beam_tfrec.errors import UsageError
from beam_tfrec.reading.catalog import Path, Splits, whole_split

try:
    import tensorflow as tf
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "beam_tfrec.load needs TensorFlow: pip install 'beam-tfrec[tensorflow]'. "
        "beam_tfrec.Records reads without it."
    ) from None

from beam_tfrec.reading import tf_view
from beam_tfrec.reading.arguments import at_least, require, require_one_of
from beam_tfrec.reading.columns import columns_of
from beam_tfrec.reading.parsing import Tensors, parse_rows
from beam_tfrec.reading.recipe import Recipe, Trace, dataset_at
from beam_tfrec.reading.stream import serialized, traced

_BATCH_TO_PARSE = 256
_BATCHES_AHEAD, _SAMPLES_AHEAD = 4, 32


def _with_target(sample: Tensors, label: str) -> Tensors:
    """A column that only some samples have, such as those of train, is a list of one or none."""
    message = f"label={label!r}: an image of this split has no value there."
    with tf.control_dependencies([tf.debugging.assert_equal(tf.size(sample[label]), 1, message)]):
        return sample | {label: sample[label][0]}


def _pair(recipe: Recipe, sample: Tensors) -> tuple[Any, Any]:
    if recipe.shaping.yolo:
        sample = dict(sample)
        classes = tf.cast(sample.pop("labels"), tf.float32)[..., None]
        sample["boxes"] = tf.concat([sample["boxes"], classes], axis=-1)
    return recipe.pair(sample)


def _is_for_training(splits: list[str]) -> bool:
    """Several folds are, and the one that is held out is not."""
    folds = len(splits) > 1 and {"val", "test"}.isdisjoint(splits)
    return folds or not {"train", "trainval"}.isdisjoint(splits)


def _in_batches(
    records: tf.data.Dataset, prepare: Callable[..., Tensors], batch_size: int | None, drop: bool
) -> tf.data.Dataset:
    """Batch first and prepare after, which spreads the cost of each operation."""
    if batch_size:
        return records.batch(batch_size, drop).map(traced(prepare), tf.data.AUTOTUNE)
    rows = records.batch(_BATCH_TO_PARSE).map(traced(prepare), tf.data.AUTOTUNE).unbatch()
    return rows.apply(tf.data.experimental.assert_cardinality(records.cardinality()))


def _samples(
    records: tf.data.Dataset, recipe: Recipe, batch_size: int | None, drop: bool, seed: int
) -> tf.data.Dataset:
    if recipe.is_table:
        parse = partial(parse_rows, features=recipe.stored_features())
        return _in_batches(records, parse, batch_size, drop)
    decode, is_uneven = partial(tf_view.decode, recipe), None in tf_view.size_of(recipe)
    if tf_view.takes_batches(recipe):
        return _in_batches(records, decode, batch_size, drop)
    if batch_size not in (None, 1) and is_uneven:
        raise UsageError("The images differ in size, so batch_size needs an image_size.")
    if recipe.is_random:
        chances = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
        records = tf.data.Dataset.zip(records, chances)
    samples = records.map(traced(decode), tf.data.AUTOTUNE)
    if recipe.label is not None and recipe.catalog.features[recipe.label].optional:
        samples = samples.map(traced(partial(_with_target, label=recipe.label)))
    # Padding would invent values, so uneven columns are ragged, as a table's are.
    is_dense = is_uneven or all(x.shape.is_fully_defined() for x in samples.element_spec.values())
    batch = samples.batch if is_dense else samples.ragged_batch
    return batch(batch_size, drop) if batch_size else samples


def load(
    path: Path,
    split: Splits = None,
    *,
    image_size: int | tuple[int, int] | None = None,
    batch_size: int | None = None,
    drop_remainder: bool = False,
    shuffle: bool | None = None,
    seed: int | None = 0,
    repeat: bool | int = False,
    worker: tuple[int, int] | None = None,
    as_supervised: bool = False,
    keys: Sequence[str] = (),
    label: str | None = None,
    preset: str | None = None,
    **shaping: Any,
) -> tf.data.Dataset:
    """Dicts of `image` with `label`, `mask`, or `boxes` and `labels`; or of a table's columns.

    Where an image has any number of labels, `label` is 1 at each of their ids, and else 0.
    The dataset's `class_names` has the name of each label.

    Args:
        path: An output folder, local or `gs://`.
        split: A name, or several to read as one. By default the only split, or else `train`.
        image_size: A side, or `(height, width)`. By default images keep their size.
        batch_size: By default there are no batches.
        drop_remainder: Leave out a last batch that is not full.
        shuffle: A new order each epoch. By default for `train`, `trainval` and several folds.
        seed: Seeds the order and the random crops. None draws a seed.
        repeat: True for ever, or a number of epochs.
        worker: `(index, count)`: this worker's share. Shares differ by one sample at most.
        as_supervised: Give the `(input, target)` pairs that Keras' `fit` takes.
        keys: Stored features to add, such as `image/filename`. Of a table, the only ones to read.
            Images with no annotation have all their columns, unless `keys` or `label` is given.
        label: The target column. It implies `as_supervised`, and `keys` are then inputs.
        preset: `keras_hub` gives pairs as its models take them: images from 0 to 255, labels as
            lines of `classes.txt`, and boxes as `yxyx` in pixels, padded with -1.

    Keyword arguments for images:
        fit: `stretch` to that size, or keep the aspect ratio and `crop` or `pad`, centred.
        shorter_side: Scale to this shorter side, then crop `image_size` from the centre.
            Given `(low, high)`, the side and the crop are random.
        channels: 1 or 3. By default 1 if every image is grey.
        scale: An image is `(pixels * scale - mean) / std`, as float32. By default 1/255.
        mean: One number, or one a channel.
        std: Likewise.
        one_hot: Labels as vectors, with a place for every id up to the largest.

    And for detection:
        box_order: `xyxy` (the default), `yxyx`, `xywh` or `center_xywh`.
        box_units: `fractions` (the default) or `pixels` of the image that is given. Keypoints too.
        crowds: Give COCO's crowd regions as objects. By default, if `keys` asks which they are.
        max_boxes: Pad with zeros to this many boxes. By default, the most that any image has.
        masks: Whether to add `masks`. By default, if the dataset has them.
        yolo: Give `(image, [max_boxes, 5])` pairs: a box, then its class's line in `classes.txt`.
    """
    catalog = dataset_at(path, "load")
    recipe = Recipe(catalog, {"image_size": image_size, "preset": preset, **shaping}, keys, label)
    splits = catalog.split_names(split)
    stored = whole_split(catalog, *splits)
    require(batch_size is None or at_least(1, batch_size), "batch_size", batch_size, "1 or more")
    require(at_least(0, repeat), "repeat", repeat, "True, or a number of epochs")
    seed = secrets.randbits(31) if seed is None else seed
    require(isinstance(seed, Integral), "seed", seed, "an integer, or None")
    in_pairs = as_supervised or label is not None or recipe.shaping.counts_lines
    if in_pairs and not recipe.features:
        require_one_of("label", label, columns_of(catalog))
    is_pair = np.shape(worker or (0, 1)) == (2,) and all(at_least(0, x) for x in worker or ())
    require(is_pair, "worker", worker, "two integers: (index, count)")
    index, count = worker or (0, 1)
    expected = f"an index below a count of at most {stored.examples:,}"
    require(index < count <= stored.examples, "worker", worker, expected)

    shuffle = _is_for_training(splits) if shuffle is None else shuffle
    records = serialized(catalog, stored, (index, count), seed if shuffle else None)
    if repeat:
        records = records.repeat(None if repeat is True else repeat)
    dataset = _samples(records, recipe, batch_size, drop_remainder, seed + index)
    if in_pairs:
        dataset = dataset.map(traced(partial(_pair, recipe)))

    # A tf.distribute strategy must not divide a share again, nor count on having enough files.
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.OFF if worker else policies.DATA
    # An epoch's end would wait for the tuner to wake, for up to a minute. AUTOTUNE is every core.
    options.autotune.enabled = False
    dataset = dataset.prefetch(_BATCHES_AHEAD if batch_size else _SAMPLES_AHEAD)
    dataset = dataset.with_options(options)
    dataset.class_names = recipe.class_names()
    dataset.trace = Trace(recipe, splits, in_order=not shuffle and count == 1)
    return dataset
