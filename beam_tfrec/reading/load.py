"""`load`: a dataset as a `tf.data.Dataset` that is ready for training."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from beam_tfrec import folder
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.reading.catalog import Path, read_catalog, whole_split

try:
    import tensorflow as tf
except ModuleNotFoundError:
    raise ModuleNotFoundError(
        "beam_tfrec.load needs TensorFlow: pip install 'beam-tfrec[tensorflow]'. "
        "beam_tfrec.Records reads without it."
    ) from None

from beam_tfrec.reading.arguments import at_least, require, require_one_of, shaping_for
from beam_tfrec.reading.columns import columns_of
from beam_tfrec.reading.parsing import Tensors, parse_rows
from beam_tfrec.reading.recipe import Recipe
from beam_tfrec.reading.stream import runs_of, serialized, traced

_BATCH_TO_PARSE = 256
_BATCHES_AHEAD, _SAMPLES_AHEAD = 4, 32


def _row_pairs(row: Tensors, label: str) -> tuple[Any, Any]:
    return {key: x for key, x in row.items() if key != label}, row[label]


def _column_pairs(sample: Tensors, label: str, keys: Sequence[str]) -> tuple[Any, Any]:
    return {x: sample[x] for x in ("image", *keys)} if keys else sample["image"], sample[label]


def _with_target(sample: Tensors, label: str) -> Tensors:
    """A column that only some samples have, such as those of train, is a list of one or none."""
    message = f"label={label!r}: an image of this split has no value there."
    with tf.control_dependencies([tf.debugging.assert_equal(tf.size(sample[label]), 1, message)]):
        return sample | {label: sample[label][0]}


def _pairs(sample: Tensors, *, yolo: bool) -> tuple[Any, Any]:
    targets = {key: x for key, x in sample.items() if key != "image"}
    if yolo:
        classes = tf.cast(targets["labels"], tf.float32)[..., None]
        return sample["image"], tf.concat([targets["boxes"], classes], axis=-1)
    return sample["image"], next(iter(targets.values())) if targets.keys() in (
        {"label"},
        {"mask"},
    ) else targets


def _in_batches(
    records: tf.data.Dataset, prepare: Callable[..., Tensors], batch_size: int | None, drop: bool
) -> tf.data.Dataset:
    """Batch first and prepare after, which spreads the cost of each operation."""
    if batch_size:
        return records.batch(batch_size, drop).map(traced(prepare), tf.data.AUTOTUNE)
    rows = records.batch(_BATCH_TO_PARSE).map(traced(prepare), tf.data.AUTOTUNE).unbatch()
    return rows.apply(tf.data.experimental.assert_cardinality(records.cardinality()))


def load(
    path: Path,
    split: str | None = None,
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
    **shaping: Any,
) -> tf.data.Dataset:
    """Dicts of `image` with `label`, `mask`, or `boxes` and `labels`; or of a table's columns.

    Where an image has any number of labels, `label` is 1 at each of their ids, and else 0.

    Args:
        path: An output folder, local or `gs://`.
        split: By default the only split, or else `train`.
        image_size: A side, or `(height, width)`. By default images keep their size.
        batch_size: By default there are no batches.
        drop_remainder: Leave out a last batch that is not full.
        shuffle: A new order each epoch. By default only `train` and `trainval` are shuffled.
        seed: Seeds the order and the random crops. None draws a seed.
        repeat: True for ever, or a number of epochs.
        worker: `(index, count)`: this worker's share. Shares differ by one sample at most.
        as_supervised: Give the `(input, target)` pairs that Keras' `fit` takes.
        keys: Stored features to add, such as `image/filename`. Of a table, the only ones to read.
            Images with no annotation have all their columns, unless `keys` or `label` is given.
        label: The target column. It implies `as_supervised`, and `keys` are then inputs.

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
        max_boxes: Pad with zeros to this many boxes. By default, the most that any image has.
        masks: Whether to add `masks`. By default, if the dataset has them.
        yolo: Give `(image, [max_boxes, 5])` pairs: a box, then its class's line in `classes.txt`.
    """
    catalog = read_catalog(path)
    if catalog.task is None:
        raise DatasetError(
            f"{catalog.path} is no folder with a {folder.MANIFEST}, which load needs. "
            "beam_tfrec.Records reads any TFRecord file."
        )
    shape = shaping_for(catalog, {"image_size": image_size, **shaping})
    split = catalog.split_name(split)
    stored = whole_split(catalog, split)
    require(batch_size is None or at_least(1, batch_size), "batch_size", batch_size, "1 or more")
    require(at_least(0, repeat), "repeat", repeat, "True, or a number of epochs")
    seed = secrets.randbits(31) if seed is None else seed
    require(isinstance(seed, Integral), "seed", seed, "an integer, or None")
    require(
        isinstance(keys, Iterable) and not isinstance(keys, str), "keys", keys, "a list of keys"
    )
    for key in keys:
        require_one_of("keys", key, catalog.features)
    columns = columns_of(catalog)
    if label is not None or (as_supervised and catalog.task in ("table", "images")):
        require(columns, "label", label, "a table, or images with columns, to take it from")
        require_one_of("label", label, columns)
    if catalog.task == "images" and label is None:
        keys = keys or columns
    wanted = [*keys, *filter(None, [label])]
    if catalog.task != "table":
        given = ("image", *(("label",) if catalog.task == "classification" else ()))
        for key in set(given).intersection(wanted):
            raise UsageError(f"load has its own {key!r}: rename that column with --rename_keys.")
    share = worker or (0, 1)
    is_pair = np.shape(share) == (2,) and all(at_least(0, x) for x in share)
    require(is_pair, "worker", worker, "two integers: (index, count)")
    index, count = share
    expected = f"an index below a count of at most {stored.examples:,}"
    require(index < count <= stored.examples, "worker", worker, expected)

    shuffle = split in ("train", "trainval") if shuffle is None else shuffle
    runs = runs_of(stored, index, count)
    records = serialized(catalog, stored, runs, seed if shuffle else None)
    if repeat:
        records = records.repeat(None if repeat is True else repeat)

    if catalog.task == "table":
        parsed = {x: catalog.features[x] for x in (wanted if keys else columns)}
        dataset = _in_batches(
            records, partial(parse_rows, features=parsed), batch_size, drop_remainder
        )
    elif (recipe := Recipe(catalog, shape, wanted)).takes_batches:
        dataset = _in_batches(records, recipe, batch_size, drop_remainder)
    else:
        if batch_size not in (None, 1) and None in recipe.size:
            raise UsageError("The images differ in size, so batch_size needs an image_size.")
        if recipe.is_random:
            chances = tf.data.Dataset.random(seed + index, rerandomize_each_iteration=True)
            records = tf.data.Dataset.zip(records, chances)
        dataset = records.map(traced(recipe), tf.data.AUTOTUNE)
        if label is not None and catalog.features[label].optional:
            dataset = dataset.map(traced(partial(_with_target, label=label)))
        if batch_size:
            # Padding would invent values, so uneven columns are ragged, as a table's are.
            batch = dataset.batch if None in recipe.size else dataset.ragged_batch
            dataset = batch(batch_size, drop_remainder)
    if label is not None:
        pairs = _row_pairs if catalog.task == "table" else partial(_column_pairs, keys=keys)
        dataset = dataset.map(traced(partial(pairs, label=label)))
    elif as_supervised or shape.yolo:
        dataset = dataset.map(traced(partial(_pairs, yolo=shape.yolo)))

    # A tf.distribute strategy must not divide a share again, nor count on having enough files.
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    options.experimental_distribute.auto_shard_policy = policies.OFF if worker else policies.DATA
    # An epoch's end would wait for the tuner to wake, for up to a minute. AUTOTUNE is every core.
    options.autotune.enabled = False
    return dataset.prefetch(_BATCHES_AHEAD if batch_size else _SAMPLES_AHEAD).with_options(options)
