"""A split's serialized records as a `tf.data.Dataset`: shared out, interleaved and shuffled."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import tensorflow as tf

from beam_tfrec import storage
from beam_tfrec.codecs import tfrecord
from beam_tfrec.reading.catalog import Catalog, Split

# None of these depends on the machine, so a seed gives the same order everywhere.
_OPEN_SHARDS = 8
_CHUNK_BYTES, _CHUNK_RECORDS = 1 << 20, 64
_SHUFFLE_BYTES, _SHUFFLE_RECORDS = 64 << 20, 10_000


class Run(NamedTuple):
    """Consecutive records of one shard."""

    path: str
    skip: int
    take: int


def share_of(split: Split, worker: int, workers: int) -> list[Run]:
    """One of equal stretches of the split. It is stored shuffled, so each is a fair sample."""
    start, end = (split.examples * x // workers for x in (worker, worker + 1))
    runs = []
    for shard in split.shards:
        count = shard.examples or 0
        if (take := min(end, count) - max(start, 0)) > 0:
            runs.append(Run(shard.path, max(start, 0), take))
        start, end = start - count, end - count
    return runs


def traced(function: Callable[..., Any]) -> Any:
    """Our functions need no AutoGraph, whose first use takes a second."""
    return tf.autograph.experimental.do_not_convert(function)


def _remote_chunks(path: bytes, skip: int, take: int, size: int) -> Iterator[list[bytes]]:
    records = islice(tfrecord.read_file(path.decode()), skip, skip + take)
    while chunk := list(islice(records, size)):
        yield chunk


def serialized(
    catalog: Catalog, split: Split, runs: list[Run], seed: int | None
) -> tf.data.Dataset:
    """The records in stored order, or with a seed in a new order each epoch."""
    record_bytes = sum(shard.size for shard in split.shards) // split.examples + 1
    # Threads hand over chunks, as small records would cost more to hand over than to read.
    size = max(1, min(_CHUNK_RECORDS, _CHUNK_BYTES // record_bytes))

    def chunks(path: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
        # Recent TensorFlow wheels cannot read gs://, and older ones probe the metadata address.
        if storage.is_remote(catalog.path):
            return tf.data.Dataset.from_generator(
                _remote_chunks,
                args=(path, skip, take, size),
                output_signature=tf.TensorSpec([None], tf.string),
            )
        compression = "GZIP" if catalog.settings["compression"] == "gzip" else ""
        return tf.data.TFRecordDataset(path, compression).skip(skip).take(take).batch(size)

    paths, skips, takes = zip(*runs, strict=True)
    dataset = tf.data.Dataset.from_tensor_slices(
        (list(paths), tf.constant(skips, tf.int64), tf.constant(takes, tf.int64))
    )
    if seed is not None:
        dataset = dataset.shuffle(len(runs), seed)
    at_once = 1 if seed is None else min(_OPEN_SHARDS, len(runs))
    dataset = dataset.interleave(traced(chunks), at_once, num_parallel_calls=at_once).unbatch()
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(sum(takes)))
    if seed is None:
        return dataset
    # Before decoding, when a record is a tenth of the size that it will have.
    return dataset.shuffle(max(2, min(_SHUFFLE_RECORDS, _SHUFFLE_BYTES // record_bytes)), seed)
