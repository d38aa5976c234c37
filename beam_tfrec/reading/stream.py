"""A split's serialized records as a `tf.data.Dataset`: shared out, interleaved and shuffled."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import tensorflow as tf

from beam_tfrec import folder, storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.manifest import Split
from beam_tfrec.reading.catalog import REPLACED, Catalog
from beam_tfrec.reading.opened import read_shard

# None of these depends on the machine, so a seed gives the same order everywhere.
_OPEN_SHARDS = 8
_CHUNK_BYTES, _CHUNK_RECORDS = 1 << 20, 64
_SHUFFLE_BYTES, _SHUFFLE_RECORDS = 64 << 20, 10_000


class Run(NamedTuple):
    """Consecutive records of one shard."""

    shard: int
    skip: int
    take: int


def runs_of(split: Split, worker: int, workers: int) -> list[Run]:
    """One of equal stretches of the split. It is stored shuffled, so each is a fair sample."""
    start, end = (split.examples * x // workers for x in (worker, worker + 1))
    runs = []
    for number, shard in enumerate(split.shards):
        count = shard.examples or 0
        if (take := min(end, count) - max(start, 0)) > 0:
            runs.append(Run(number, max(start, 0), take))
        start, end = start - count, end - count
    return runs


def traced(function: Callable[..., Any]) -> Any:
    """Our functions need no AutoGraph, whose first use takes a second."""
    return tf.autograph.experimental.do_not_convert(function)


def _guard(catalog: Catalog) -> tf.data.Dataset:
    """Endless, but its first element fails unless the manifest still starts as it did.

    It is all in the graph, so that it works wherever TensorFlow runs the dataset.
    """
    path, message = f"{catalog.path}/{folder.MANIFEST}", REPLACED.format(catalog.path)
    before, fingerprint, _ = storage.read(path).partition(catalog.fingerprint.encode())
    if not fingerprint:
        raise DatasetError(message)

    def check(start: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies(
            [tf.debugging.Assert(start == before + fingerprint, [message])]
        ):
            return tf.identity(True)

    start = tf.data.FixedLengthRecordDataset(path, 1).batch(len(before + fingerprint)).take(1)
    checked = start.map(traced(lambda x: check(tf.strings.reduce_join(x))))
    return checked.concatenate(tf.data.Dataset.from_tensors(True).repeat())


def serialized(
    catalog: Catalog, split: Split, runs: list[Run], seed: int | None
) -> tf.data.Dataset:
    """The records in stored order, or with a seed in a new order each epoch."""
    record_bytes = split.size // split.examples + 1
    # Threads hand over chunks, as small records would cost more to hand over than to read.
    size = max(1, min(_CHUNK_RECORDS, _CHUNK_BYTES // record_bytes))

    def remote_chunks(shard: int, skip: int, take: int) -> Iterator[list[bytes]]:
        records = islice(read_shard(catalog, split.shards[shard]), skip, skip + take)
        while chunk := list(islice(records, size)):
            yield chunk

    # Recent TensorFlow wheels cannot read gs://, and older ones probe the metadata address.
    guard = None if storage.is_remote(catalog.path) else _guard(catalog)

    def chunks(shard: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
        if guard is None:
            signature = tf.TensorSpec([None], tf.string)
            return tf.data.Dataset.from_generator(
                remote_chunks, args=(shard, skip, take), output_signature=signature
            )
        path = tf.constant([catalog.path_of(shard) for shard in split.shards])[shard]
        compression = "GZIP" if catalog.settings["compression"] == "gzip" else ""
        read = tf.data.TFRecordDataset(path, compression).skip(skip).take(take).batch(size)
        # Before the file is opened, to say why it is gone; and after, when it can change no more.
        return tf.data.Dataset.zip(guard, read, guard).map(traced(lambda _, chunk, __: chunk))

    columns = (tf.constant(column, tf.int64) for column in zip(*runs, strict=True))
    dataset = tf.data.Dataset.from_tensor_slices(tuple(columns))
    if seed is not None:
        dataset = dataset.shuffle(len(runs), seed)
    at_once = 1 if seed is None else min(_OPEN_SHARDS, len(runs))
    dataset = dataset.interleave(traced(chunks), at_once, num_parallel_calls=at_once).unbatch()
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(sum(run.take for run in runs)))
    if seed is None:
        return dataset
    # Before decoding, when a record is a tenth of the size that it will have.
    return dataset.shuffle(max(2, min(_SHUFFLE_RECORDS, _SHUFFLE_BYTES // record_bytes)), seed)
