"""`Records`: a split as a sequence, without TensorFlow."""

import contextlib
import io
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from beam_tfrec import storage
from beam_tfrec.codecs import tfrecord
from beam_tfrec.codecs.tfrecord import FRAMING_BYTES
from beam_tfrec.errors import DatasetError
from beam_tfrec.manifest import Shard
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog, Path, read_catalog, whole_split
from beam_tfrec.reading.opened import read_shard, unchanged
from beam_tfrec.reading.values import Values
from beam_tfrec.storage.backend import NotFoundError

Offsets = NDArray[np.int64]  # where each record starts, and where the last one ends


def read_index(catalog: Catalog, shard: Shard) -> Offsets:
    path = f"{catalog.path}/{shard.index}"
    try:
        starts, lengths = np.array(storage.read(path).split(), np.int64).reshape(-1, 2).T
    except (ValueError, OverflowError):
        raise DatasetError(f"{path} is damaged: its lines are not pairs of numbers.") from None
    offsets: Offsets = np.append(starts, shard.size)
    adjacent = np.array_equal(np.diff(offsets), lengths) and (lengths > 0).all()
    if len(starts) != shard.examples or starts[0] or not adjacent:
        raise DatasetError(f"{path} is damaged: it does not cover {shard.file}.")
    return offsets


class Records:
    """The records of one split, each a dict of its features, with every checksum verified.

    No file stays open between calls, so an instance can be forked, pickled and shared by threads:
    it is a map-style dataset for PyTorch, and a random-access source for Grain.
    """

    def __init__(self, path: Path, split: str | None = None) -> None:
        self._catalog = read_catalog(path)
        self.split = self._catalog.split_name(split)
        self.classes = {x.id: x.name for x in self._catalog.classes}
        self._shards = whole_split(self._catalog, self.split).shards
        self._known_offsets: dict[str, Offsets] = {}

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, position: SupportsIndex) -> Values:
        wanted, total = operator.index(position), len(self)
        if not -total <= wanted < total:
            raise IndexError(f"{self!r} has no record {wanted}: it has {total:,}.")
        index = bisect_right(self._firsts, wanted % total) - 1
        shard, number = self._shards[index], wanted % total - self._firsts[index]
        path = self._catalog.path_of(shard)
        with unchanged(self._catalog, shard):
            start, end = self._offsets(shard)[number : number + 2].tolist()
            if shard.index:  # so it is not gzipped
                framed = io.BytesIO(storage.read(path, start, end - start))
                following = tfrecord.read_stream(framed, path, number)
            else:
                following = tfrecord.read_file(path, number, start)
            if (record := next(following, None)) is None:
                raise tfrecord.record_error(path, number, "the file ends before it")
        return self._decoded(record, shard, number)

    def __iter__(self) -> Iterator[Values]:
        for shard in self._shards:
            for number, record in enumerate(read_shard(self._catalog, shard)):
                yield self._decoded(record, shard, number)

    def __repr__(self) -> str:
        # Grain compares this when it restores a checkpoint.
        return f"Records({self._catalog.path!r}, split={self.split!r})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_decode"}

    @cached_property
    def _decode(self) -> Callable[[bytes], Values]:
        return values.decoder(self._catalog.features)

    @cached_property
    def _firsts(self) -> list[int]:
        """The position of each shard's first record, and then the number of all."""
        counts = (shard.examples or len(self._offsets(shard)) - 1 for shard in self._shards)
        return list(accumulate(counts, initial=0))

    def _find_offsets(self, shard: Shard) -> Offsets:
        if shard.index:
            with contextlib.suppress(NotFoundError):  # a copy may have left index/ behind
                return read_index(self._catalog, shard)
        sizes = (len(record) + FRAMING_BYTES for record in read_shard(self._catalog, shard))
        return np.fromiter(accumulate(sizes, initial=0), np.int64)

    def _offsets(self, shard: Shard) -> Offsets:
        if shard.file not in self._known_offsets:
            self._known_offsets[shard.file] = self._find_offsets(shard)
        return self._known_offsets[shard.file]

    def _decoded(self, record: bytes, shard: Shard, number: int) -> Values:
        try:
            return self._decode(record)
        except ValueError as error:
            raise tfrecord.record_error(self._catalog.path_of(shard), number, str(error)) from None
