"""The protocol buffer encoding of `tf.train.Example`, for a whole column at a time.

Everything that precedes a field's values depends only on their length in bytes. So each distinct
header is built once, and headers and values are then joined into records.
"""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from beam_tfrec.codecs import wire
from beam_tfrec.tables.pieces import (
    Even,
    Piece,
    between,
    bounds_of,
    even,
    headers,
    joined,
    merged,
    piece_of,
)


def _varints(values: NDArray[np.int64]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """A row of bytes for each value, and how many of them it takes."""
    rest = values.view(np.uint64)
    width = len(wire.varint(int(rest.max(initial=0))))
    septets = np.empty((len(values), width), np.uint8)
    sizes = np.ones(len(values), np.uint8)
    for place in range(width - 1):
        more = (rest > 0x7F).view(np.uint8)
        septets[:, place] = rest.astype(np.uint8) | more << 7
        sizes += more
        rest = rest >> np.uint64(7)
    septets[:, -1] = rest
    return septets, sizes.astype(np.int64)


def _floats(values: pa.Array) -> NDArray[np.float32]:
    return np.asarray(values.to_numpy(), "<f4")


def _scalars(key: str, type: str, values: pa.Array) -> list[Piece | Even]:
    header = partial(wire.values_header, key, type)
    if type == "float":
        return [even(header(4)), even(_floats(values))]
    if type == "bytes":
        texts = piece_of(values)
        return [headers(texts.sizes, header), texts]
    septets, sizes = _varints(values.to_numpy())
    width = septets.shape[1]
    if sizes.min() == width:
        return [even(header(width)), even(septets)]
    return [headers(sizes, header), Piece(septets.ravel(), np.arange(len(sizes)) * width, sizes)]


def _packed(type: str, values: pa.Array) -> tuple[Any, NDArray[np.int64]]:
    """The encoding of all the values, and where each one starts in it."""
    if type == "float":
        return _floats(values).view(np.uint8), np.arange(0, 4 * len(values) + 1, 4)
    if type == "int64":
        septets, sizes = _varints(values.to_numpy())
        used = np.ones(septets.shape, bool)
        used[:, 1:] = septets[:, :-1] > 0x7F
        return septets[used], bounds_of(sizes)
    texts = piece_of(values)
    data, _, sizes = piece_of(joined([headers(texts.sizes, wire.value_header), texts], len(values)))
    return data, bounds_of(sizes)


def entries(
    key: str, type: str, values: pa.Array, offsets: NDArray[np.int64]
) -> list[Piece | Even]:
    """A feature's header and values for each row; row i has `values[offsets[i]:offsets[i + 1]]`."""
    if len(values) == len(offsets) - 1 and (offsets[1:] > offsets[:-1]).all():
        return _scalars(key, type, values)
    data, starts = _packed(type, values)
    payloads = between(data, starts.take(offsets))
    header = wire.list_header if type == "bytes" else wire.values_header
    return [headers(payloads.sizes, partial(header, key, type)), payloads]


def assembled(features: Iterable[list[Piece | Even]], rows: int) -> pa.Array:
    """Each row's Example, from the `entries` of every feature."""
    first, *others = merged(chain.from_iterable(features), rows)
    sizes = sum((piece.sizes for piece in others), first.sizes)
    return joined([headers(sizes, wire.example_header), first, *others], rows)
