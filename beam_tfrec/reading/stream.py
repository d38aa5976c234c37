"""A split's serialized records as a `tf.data.Dataset`: shared out, interleaved and shuffled."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import tensorflow as tf

from beam_tfrec import folder, storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.manifest import Split
from beam_tfrec.reading.catalog import REPLACED, Catalog
from beam_tfrec.reading.runs import Run, cut, run_length, stretches
from beam_tfrec.reading.seeking import ShardReader

# None of these depends on the machine, so a seed gives the same order everywhere.
_OPEN_RUNS = 8
_CHUNK_BYTES, _CHUNK_RECORDS = 1 << 20, 1024
_SHUFFLE_BYTES = 64 << 20
_HOLDING_BYTES = 200  # what a record takes in the shuffle's buffer, beside its own
_READ_BYTES = 256 << 10
_UNBUFFERED_BYTES = 32 << 10  # a buffer would only copy such a record once more

_Reading = Callable[..., tf.data.Dataset]  # from a run's fields to chunks of its records


def traced(function: Callable[..., Any]) -> Any:
    """Our functions need no AutoGraph, whose first use takes a second."""
    return tf.autograph.experimental.do_not_convert(function)


def _guard(catalog: Catalog) -> Callable[[tf.Tensor], tf.Tensor]:
    """Passes text on if the manifest still starts as it did, and else fails."""
    path, message = f"{catalog.path}/{folder.MANIFEST}", REPLACED.format(catalog.path)
    before, fingerprint, _ = storage.read(path).partition(catalog.fingerprint.encode())
    if not fingerprint:
        raise DatasetError(message)

    def guarded(value: tf.Tensor) -> tf.Tensor:
        # The name seems to depend on the value, or TensorFlow would read the file only once.
        name = path + tf.strings.substr(tf.reshape(value, [-1])[0], 0, 0)
        start = tf.strings.substr(tf.io.read_file(name), 0, len(before + fingerprint))
        same = tf.raw_ops.Assert(condition=start == before + fingerprint, data=[message])
        with tf.control_dependencies([same]):
            return tf.identity(value)

    return guarded


def _interleaved(runs: tf.data.Dataset, read: _Reading, at_once: int) -> tf.data.Dataset:
    return runs.interleave(traced(read), at_once, num_parallel_calls=at_once)


def _in_graph(
    catalog: Catalog, split: Split, runs: tf.data.Dataset, chunk: int, at_once: int
) -> tf.data.Dataset:
    """With no Python, so that it works wherever TensorFlow runs the dataset."""
    guarded, paths = _guard(catalog), tf.constant(list(map(catalog.path_of, split.shards)))
    are_large = split.size > _UNBUFFERED_BYTES * split.examples and not catalog.is_gzipped
    buffer = 0 if are_large else _READ_BYTES

    def read(*fields: tf.Tensor) -> tf.data.Dataset:
        run = Run(*fields)
        # The public TFRecordDataset cannot start at an offset.
        records = tf.raw_ops.TFRecordDatasetV2(
            filenames=guarded(paths[run.shard]),
            compression_type="GZIP" if catalog.is_gzipped else "",
            buffer_size=tf.minimum(run.end - run.start, buffer),
            byte_offsets=run.start,
        )
        dataset = tf.data.experimental.from_variant(records, tf.TensorSpec([], tf.string))
        return dataset.take(run.length).batch(chunk)

    # Guarded before a file is opened, to say why it is gone; and after it was read.
    return _interleaved(runs, read, at_once).map(traced(guarded))


def _in_python(
    readers: list[ShardReader], runs: tf.data.Dataset, chunk: int, at_once: int
) -> tf.data.Dataset:
    def chunks(shard: int, *rest: int) -> Iterator[list[bytes]]:
        records = readers[shard].records(*map(int, rest))
        while some := list(islice(records, chunk)):
            yield some

    def read(*fields: tf.Tensor) -> tf.data.Dataset:
        signature = tf.TensorSpec([None], tf.string)
        return tf.data.Dataset.from_generator(chunks, args=fields, output_signature=signature)

    return _interleaved(runs, read, at_once)


def serialized(
    catalog: Catalog, split: Split, worker: tuple[int, int], seed: int | None
) -> tf.data.Dataset:
    """A worker's records in stored order, or with a seed in a new order each epoch."""
    readers = [ShardReader(catalog, x, bytes_in_all=split.size) for x in split.shards]
    own = list(stretches(split, *worker))
    examples, record_bytes = sum(map(len, own)), split.size // split.examples + 1
    held = max(2, min(examples, _SHUFFLE_BYTES // (record_bytes + _HOLDING_BYTES)))
    length = examples if seed is None else run_length(catalog, examples, held, record_bytes)
    listed = cut(catalog, split, readers, own, length)
    columns = (tf.constant(column, tf.int64) for column in zip(*listed, strict=True))
    runs, at_once = tf.data.Dataset.from_tensor_slices(tuple(columns)), 1
    if seed is not None:
        runs, at_once = runs.shuffle(len(listed), seed), min(_OPEN_RUNS, len(listed))

    # Threads hand over chunks, as small records would cost more to hand over than to read.
    chunk = max(1, min(_CHUNK_RECORDS, _CHUNK_BYTES // record_bytes))
    # Recent TensorFlow wheels cannot read gs://, and older ones probe the metadata address.
    if storage.is_remote(catalog.path) or (catalog.is_gzipped and any(x.start for x in listed)):
        chunks = _in_python(readers, runs, chunk, at_once)
    else:
        chunks = _in_graph(catalog, split, runs, chunk, at_once)
    dataset = chunks.unbatch().apply(tf.data.experimental.assert_cardinality(examples))
    # Before decoding, when a record is a tenth of the size that it will have.
    return dataset if seed is None else dataset.shuffle(held, seed)
