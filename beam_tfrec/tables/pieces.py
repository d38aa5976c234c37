"""Joining pieces of bytes row by row, in half the time that Arrow takes."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_FEW_SIZES = 32
_SPOILT = 32  # so many needless bytes a row cost less than a second pass


class Piece(NamedTuple):
    """Some bytes of `data` for each row."""

    data: Any  # a buffer
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]


# As many bytes for each row, or one element for all. A run of these is copied as one piece.
Even = NDArray[np.void]


def between(data: Any, bounds: NDArray[Any]) -> Piece:
    return Piece(data, bounds[:-1], bounds[1:] - bounds[:-1])


def bounds_of(sizes: NDArray[Any]) -> NDArray[np.int64]:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=bounds[1:])
    return bounds


def as_array(data: Any, bounds: NDArray[np.int64]) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def piece_of(values: pa.Array) -> Piece:
    """Of text or bytes."""
    _, offsets, data = (values := values.cast(pa.large_binary())).buffers()
    return between(data, np.frombuffer(offsets, np.int64, len(values) + 1, 8 * values.offset))


def even(values: NDArray[Any] | bytes) -> Even:
    """The bytes of each row of an array."""
    if isinstance(values, bytes):
        return np.array([np.void(values)])
    return values.view(f"V{values.itemsize * math.prod(values.shape[1:])}").ravel()


def headers(sizes: NDArray[np.int64], header: Callable[[int], bytes]) -> Piece | Even:
    """`header` of each size, which is called once for equal ones."""
    least, most = (int(sizes.min()), int(sizes.max())) if len(sizes) else (0, 0)
    if least == most:
        return even(header(least))
    if most - least < _FEW_SIZES:
        distinct, choices = range(least, most + 1), sizes - least
    else:
        encoded = pa.array(sizes).dictionary_encode()
        distinct, choices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    each = list(map(header, distinct))
    lengths = np.array(list(map(len, each)))
    return Piece(b"".join(each), bounds_of(lengths).take(choices), lengths.take(choices))


def _windows(data: Any, width: int) -> NDArray[np.void]:
    """Element i is the `width` bytes from byte i on, so that indexing copies them at once."""
    return np.ndarray(len(data) - width + 1, f"V{width}", data, strides=1)


def _copy(piece: Piece, target: NDArray[np.uint8], at: NDArray[np.int64], slack: int) -> None:
    """It may spoil as many as `slack` bytes after each row's."""
    data, starts, sizes = piece
    least, most = int(sizes.min()), int(sizes.max())
    if not most:
        return
    if most - least <= min(slack, least + _SPOILT):
        padded = b"".join((data, bytes(most - least))) if most > least else data
        _windows(target, most)[at] = _windows(padded, most)[starts]
    elif most <= 2 * least:  # its first bytes, and its last
        for width, shift in ((least, 0), (most - least, sizes - (most - least))):
            _windows(target, width)[at + shift] = _windows(data, width)[starts + shift]
    else:
        is_short = sizes <= math.isqrt(least * most)
        for rows in map(np.flatnonzero, (is_short, ~is_short)):
            _copy(Piece(data, starts[rows], sizes[rows]), target, at[rows], slack)


def merged(pieces: Iterable[Piece | Even], rows: int) -> Iterator[Piece]:
    for are_pieces, run in groupby(pieces, lambda piece: isinstance(piece, Piece)):
        own: list[Any] = list(run)
        if are_pieces:
            yield from own
            continue
        fields = np.empty(rows, [(str(number), x.dtype) for number, x in enumerate(own)])
        for number, field in enumerate(own):
            fields[str(number)] = field
        yield between(fields.view(np.uint8), np.arange(rows + 1) * fields.itemsize)


def joined(pieces: Iterable[Piece | Even], rows: int) -> pa.Array:
    """For each row, all of its pieces as one value."""
    first, *others = merged(pieces, rows)
    bounds = bounds_of(sum((piece.sizes for piece in others), first.sizes))
    leasts = [int(piece.sizes.min()) if rows else 0 for piece in (*others, first)]
    target = np.empty(bounds[-1] + (slack := sum(leasts)), np.uint8)
    if rows:
        # Each may run over into those that are written later, of which a row's first is the last.
        at = bounds[:-1] + first.sizes
        for piece, least in zip(others, leasts, strict=False):
            _copy(piece, target, at, slack := slack - least)
            at += piece.sizes
        _copy(first, target, bounds[:-1], 0)
    return as_array(target[: bounds[-1]], bounds)
