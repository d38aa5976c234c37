"""Finished records in bulk: between workers, in shuffled order, and in TFRecord's framing.

A row's record is so small that any Python call for each one would take most of a run's time.
"""

import struct
from collections.abc import Iterator
from itertools import chain, pairwise
from operator import getitem

import google_crc32c
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from beam_tfrec.codecs.tfrecord import masked
from beam_tfrec.tables import chunk, pieces

_AT_ONCE = 2048
_CODEC = "lz4"
_COUNT = struct.Struct("<Q")


def bundle(keys: NDArray[np.uint64], records: pa.Array) -> bytes:
    """Records that are in the order of their keys. Each repeats every name, so they pack well."""
    data, starts, sizes = pieces.piece_of(records)
    packed = pa.compress(data[starts[0] : starts[-1] + sizes[-1]], _CODEC)
    return b"".join((_COUNT.pack(len(keys)), keys.data, sizes.astype(np.uint32).data, packed))


def _opened(data: bytes) -> tuple[NDArray[np.uint64], pa.Array]:
    [count] = _COUNT.unpack_from(data)
    keys = np.frombuffer(data, np.uint64, count, _COUNT.size)
    sizes = np.frombuffer(data, np.uint32, count, start := _COUNT.size + keys.nbytes)
    bounds = pieces.bounds_of(sizes)
    records = pa.decompress(memoryview(data)[start + sizes.nbytes :], bounds[-1], _CODEC)
    return keys, pieces.as_array(records, bounds)


def in_order(bundles: list[bytes]) -> Iterator[pa.Array]:
    """The records of all the bundles, by key. They are merged a range of keys at a time."""
    keys, runs = zip(*map(_opened, bundles), strict=True)
    merged = np.sort(np.concatenate(keys))
    size = sum(run.nbytes for run in runs)
    lasts = merged[[start + count - 1 for start, count in chunk.spans(len(merged), size)]]
    cuts = (pairwise([0, *own.searchsorted(lasts, "right").tolist()]) for own in keys)
    for bounds in zip(*cuts, strict=True):
        ranges = [slice(*own) for own in bounds]
        order = np.argsort(np.concatenate(list(map(getitem, keys, ranges))))
        yield pa.concat_arrays(list(map(getitem, runs, ranges))).take(order)


def lengths(records: pa.Array) -> NDArray[np.int64]:
    return np.asarray(pc.binary_length(records))


def checksums(records: pa.Array) -> NDArray[np.uint32]:
    # A few at a time, so that Python uses the same memory again.
    slices = (records[start : start + _AT_ONCE] for start in range(0, len(records), _AT_ONCE))
    values = chain.from_iterable(x.to_numpy(zero_copy_only=False) for x in slices)
    return np.fromiter(map(google_crc32c.value, values), np.uint32, len(records))


def _length_header(length: int) -> bytes:
    return struct.pack("<QI", length, masked(google_crc32c.value(struct.pack("<Q", length))))


def framed(records: pa.Array) -> bytes:
    """The bytes that Beam's TFRecord sink would write for the records."""
    own, footers = pieces.piece_of(records), pieces.even(masked(checksums(records)).astype("<u4"))
    parts = pieces.headers(own.sizes, _length_header), own, footers
    return bytes(pieces.joined(parts, len(records)).buffers()[2])
