"""Dividing signatures among workers, so that an image and its copy meet at one.

The mean of each quarter of a grid puts an image in a bin, and also in the next where a copy's mean
could fall there. Bins are then dealt to buckets.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from beam_tfrec.quality.signatures import GRID, Signature

Payload = TypeVar("Payload")
Entry = tuple[Signature, Payload]

_BIN_LEVELS = 24
_BITS, _DIGITS = 1 << np.arange(4), (255 // _BIN_LEVELS + 3) ** np.arange(4)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=4)))
_HALVES = np.repeat(np.eye(2), GRID // 2, axis=0)
_TENT = np.minimum(np.arange(1, GRID + 1), np.arange(GRID, 0, -1))
_WEIGHTS = np.column_stack([np.kron(_HALVES, _HALVES), np.kron(_TENT, _TENT)]).astype(np.float32)
_AT_ONCE = 1024


class Columns:
    """Signatures as arrays."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        joined = b"".join([x.grid for x in signatures])
        self.grids = np.frombuffer(joined, np.uint8).reshape(-1, GRID**2)
        self.resolutions = np.array([x.resolution for x in signatures])
        chunks = np.split(self.grids, range(_AT_ONCE, len(signatures), _AT_ONCE))
        sums = np.concatenate([x.astype(np.float32) @ _WEIGHTS for x in chunks])
        means = sums / _WEIGHTS.sum(0, float)
        self.quarters, self.middles = means[:, :4], means[:, 4]
        # How far each of its means may be from the picture's own.
        self.errors = np.minimum(0.75 + 1200 / self.resolutions**2, _BIN_LEVELS / 2 - 1)

    def bins(self) -> tuple[Any, Any]:
        """The index of an image and the number of a bin, for each bin of each image."""
        ranges = self.quarters - self.errors[:, None], self.quarters + self.errors[:, None]
        low, high = ((x // _BIN_LEVELS).astype(int) + 1 for x in ranges)
        straddled = (high - low) @ _BITS
        images, corners = np.nonzero((_CORNERS @ _BITS) & ~straddled[:, None] == 0)
        return images, (low @ _DIGITS)[images] + (_CORNERS @ _DIGITS)[corners]


def scrambled(numbers: Any) -> Any:
    return numbers * 2_654_435_761 % 2**32


def bucket_of(bins: Any, buckets: int) -> Any:
    return scrambled(bins) * buckets >> 32


def by_bucket(
    entries: Sequence[Entry[Payload]], buckets: int
) -> Iterator[tuple[int, list[Entry[Payload]]]]:
    """Each entry for one bucket, or for a few."""
    images, bins = Columns([signature for signature, _ in entries]).bins()
    sent = np.zeros((buckets, len(entries)), bool)
    sent[bucket_of(bins, buckets), images] = True
    for bucket in np.flatnonzero(sent.any(1)).tolist():
        yield bucket, list(itertools.compress(entries, sent[bucket].tolist()))
