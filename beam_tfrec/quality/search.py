"""Finding copies among signatures, in linear time and a bucket at a time.

The mean of each quarter of a grid puts an image in a bin, and also in the next where a copy's mean
could fall there. A bin is sorted by the brightness of the middle, and an image is compared only
with its neighbours in that order. Nothing depends on which bins share a bucket.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import itemgetter
from typing import Any, TypeVar

import numpy as np

from beam_tfrec import storage
from beam_tfrec.quality.confirming import confirmer, tolerance
from beam_tfrec.quality.signatures import GRID, Signature
from beam_tfrec.threads import map_ahead

Payload = TypeVar("Payload")
Entry = tuple[Signature, Payload]
Groups = Callable[[Any], Sequence[Hashable]]

_BIN_LEVELS = 24
_NEIGHBOURS = 1024  # at most, on each side
_NEAREST = 16  # of those, whose grids are compared level by level
_CONFIRMED = 3  # of those, whose files may be read
_PEAK_TO_MEAN = 3  # of the differences between two copies' grids, at least
_BLOCK = 64

_HALVES = np.repeat(np.eye(2), GRID // 2, axis=0)
_TENT = np.minimum(np.arange(1, GRID + 1), np.arange(GRID, 0, -1))
_MEANS = np.column_stack([np.kron(_HALVES, _HALVES), np.kron(_TENT, _TENT)]).astype(np.float32)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=4)))


class _Signatures:
    """As columns."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        self.grids = np.frombuffer(b"".join([x.grid for x in signatures]), np.uint8).reshape(
            -1, GRID**2
        )
        self.resolutions = np.array([x.resolution for x in signatures])
        chunks = np.split(self.grids, range(1024, len(signatures), 1024))
        means = np.concatenate([x.astype(np.float32) @ _MEANS for x in chunks]) / _MEANS.sum(
            0, float
        )
        self.quarters, self.middles = means[:, :4], means[:, 4]
        # How far each of its means may be from the picture's own.
        self.errors = np.minimum(0.75 + 1200 / self.resolutions**2, _BIN_LEVELS / 2 - 1)

    def bins(self) -> tuple[Any, Any]:
        """The index of an image and the number of a bin, for each bin of each image."""
        errors = self.errors[:, None]
        low, high = (
            ((self.quarters + x) // _BIN_LEVELS).astype(int) + 1 for x in (-errors, errors)
        )
        bits, digits = 1 << np.arange(4), (255 // _BIN_LEVELS + 3) ** np.arange(4)
        straddled = (high - low) @ bits
        images, corners = np.nonzero((_CORNERS @ bits) & ~straddled[:, None] == 0)
        return images, (low @ digits)[images] + (_CORNERS @ digits)[corners]


def _scrambled(numbers: Any) -> Any:
    return numbers * 2_654_435_761 % 2**32


def _bucket_of(bins: Any, buckets: int) -> Any:
    return _scrambled(bins) * buckets >> 32


def by_bucket(
    entries: Sequence[Entry[Payload]], buckets: int
) -> Iterator[tuple[int, list[Entry[Payload]]]]:
    """Each entry for one bucket, or for a few. An image and its copy have one in common."""
    images, bins = _Signatures([signature for signature, _ in entries]).bins()
    sent = np.zeros((buckets, len(entries)), bool)
    sent[_bucket_of(bins, buckets), images] = True
    for bucket in np.flatnonzero(sent.any(1)).tolist():
        yield bucket, list(itertools.compress(entries, sent[bucket].tolist()))


class _Search(_Signatures):
    """Among signatures in their payloads' order, each with a group in each of some groupings."""

    def __init__(self, signatures: Sequence[Signature], groupings: Sequence[Any]) -> None:
        super().__init__(signatures)
        self._signatures, self._groupings = signatures, groupings
        self._contrasts = np.array([x.contrast for x in signatures])
        self._sizes = np.array([x.size[0] << 32 | x.size[1] for x in signatures])
        self._radii = (
            tolerance(self._contrasts, self.resolutions, True) / _PEAK_TO_MEAN * GRID
        ) ** 2
        self._is_same = confirmer()

    def _neighbours(self, images: Any, bins: Any) -> Iterator[tuple[int, Any]]:
        """Each image that has lesser ones close by in its bin, with those, the closest first."""
        # Equal ones are mixed, so that those of one group do not fill each other's view.
        in_bin = np.arange(len(bins)) - np.searchsorted(bins, bins)
        images = images[np.lexsort((_scrambled(in_bin), self.middles[images], bins))]
        _, starts, counts = np.unique(bins, return_index=True, return_counts=True)
        errors = self.errors[images]
        reach = errors + np.repeat(np.maximum.reduceat(errors, starts), counts)
        keys, at = bins * 512 + self.middles[images], np.arange(len(images))
        firsts = np.maximum(np.searchsorted(keys, keys - reach), at - _NEIGHBOURS)
        ends = np.minimum(np.searchsorted(keys, keys + reach, "right"), at + _NEIGHBOURS + 1)
        radii = self._radii[images].astype(np.float32)
        levels = self.grids[images].astype(np.float32) - 128  # so float32 holds each sum exactly
        squares = np.einsum("ij,ij->i", levels, levels)
        for start in range(0, len(images), _BLOCK):
            rows = slice(start, start + _BLOCK)
            first = firsts[rows].min()
            columns = slice(first, ends[rows].max())
            distances = (
                squares[rows, None] + squares[columns] - 2 * (levels[rows] @ levels[columns].T)
            )
            close = distances <= np.maximum(radii[rows, None], radii[columns])
            close &= images[columns] < images[rows, None]
            for row in np.flatnonzero(close.any(1)).tolist():
                own = slice(firsts[start + row] - first, ends[start + row] - first)
                chosen = close[row, own]
                ranked = (
                    distances[row, own][chosen].astype(int) << 32 | images[columns][own][chosen]
                )
                yield int(images[start + row]), np.sort(ranked) & 0xFFFFFFFF

    def _agreeing(self, image: int, others: Any) -> list[int]:
        allowed = tolerance(
            np.maximum(self._contrasts[others], self._contrasts[image]),
            np.minimum(self.resolutions[others], self.resolutions[image]),
            self._sizes[others] != self._sizes[image],
        )
        peaks = np.abs(self.grids[others].astype(np.int16) - self.grids[image]).max(1)
        return others[peaks <= allowed][:_CONFIRMED].tolist()  # type: ignore[no-any-return]

    def _originals(self, neighbours: tuple[int, Any]) -> list[tuple[int, int]]:
        """For each grouping, the closest confirmed image of another group."""
        image, others = neighbours
        own, found = self._signatures[image], {}
        for groups in self._groupings:
            if len(apart := others[groups[others] != groups[image]][:_NEAREST]):
                for other in self._agreeing(image, apart):
                    if other in found or self._is_same(own, self._signatures[other]):
                        found[other] = image
                        break
        return list(found.items())

    def pairs(self, images: Any, bins: Any, threads: int) -> Iterator[tuple[int, int]]:
        """`images` are in order of bin, and then of index."""
        for found in map_ahead(self._originals, self._neighbours(images, bins), threads):
            yield from found

    def pairs_in_crowd(self, images: Any, threads: int) -> Iterator[tuple[int, int]]:
        """In a bin too full for all to be neighbours, those left meet again while they halve."""
        while True:
            yield from (found := list(self.pairs(images, np.zeros_like(images), threads)))
            left = np.setdiff1d(images, [copy for _, copy in found])
            if len(images) <= _NEIGHBOURS or 2 * len(left) > len(images):
                return
            images = left


def _numbered(groups: Sequence[Hashable]) -> Any:
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return np.array([numbers[group] for group in groups])


def copies(
    entries: list[Entry[Payload]], bucket: int, buckets: int, groups: Groups | None
) -> list[tuple[Payload, Payload]]:
    """Confirmed pairs of a lesser and a greater payload, among all the entries of one bucket."""
    signatures, payloads = zip(*sorted(entries, key=itemgetter(1)), strict=True)
    groupings = [np.arange(len(entries))]
    if groups:
        groupings = [x for x in map(_numbered, zip(*map(groups, payloads), strict=True)) if x.any()]
    if not groupings:
        return []
    search = _Search(signatures, groupings)
    images, bins = search.bins()
    order = np.argsort(bins, kind="stable")
    order = order[_bucket_of(bins[order], buckets) == bucket]
    images, bins = images[order], bins[order]
    file = signatures[0].file
    threads = storage.backend(file.path).in_flight if file else 1
    counts = np.bincount(bins)
    is_roomy = counts[bins] <= _NEIGHBOURS
    found = set(search.pairs(images[is_roomy], bins[is_roomy], threads))
    for crowded in np.flatnonzero(counts > _NEIGHBOURS):
        found.update(search.pairs_in_crowd(images[bins == crowded], threads))
    return [(payloads[original], payloads[copy]) for original, copy in sorted(found)]
