"""The seeded hashes that fix each record's place, and each image's split. They may never change."""

import hashlib
from collections.abc import Mapping
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import ArrayLike

from beam_tfrec.model import Rows, Sample

Part = tuple[str, int]  # a split, and a number within it
KEY_BYTES = 8


def _hash(*values: object) -> int:
    digest = hashlib.sha256("\0".join(map(str, values)).encode()).digest()
    return int.from_bytes(digest[:KEY_BYTES])


def spread(values: ArrayLike, *salt: object) -> Any:
    """SplitMix64, for many values at once."""
    mixed = np.array(values, np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(_hash(*salt))
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def text_id(text: str) -> int:
    return _hash(text)


def sample_key(sample: Sample, seed: int) -> int:
    """The size keeps apart images that have one name in different folders."""
    if sample.file or sample.where or not sample.image:
        return _hash(seed, sample.filename, sample.file.size if sample.file else sample.where)
    return _hash(seed, sample.filename, google_crc32c.value(sample.image.data))


def row_keys(rows: Rows, seed: int) -> Any:
    return spread(np.arange(rows.first, rows.first + rows.count, dtype=np.int64), seed, rows.source)


def part_of(key: Any, parts: int) -> Any:
    """Which of equal ranges holds a key, or each of an array. In halves, so nothing overflows."""
    return ((key >> 32) * parts + ((key & 0xFFFFFFFF) * parts >> 32)) >> 32


def source_id(part: int, parts: int, position: int) -> int:
    """Unique in the split, and small, with no count needed of any other part."""
    return 1 + part + parts * position


def content_id(size: Any, crc32c: Any) -> Any:
    """What a bucket's listing can tell of a file's content. It takes arrays too."""
    return size << 32 | crc32c


def choose_splits(contents: ArrayLike, ratios: Mapping[str, float], seed: int) -> Any:
    """For each content id, an index into `ratios`. Adding data then moves none."""
    bounds = np.cumsum(list(ratios.values()))[:-1]
    return np.searchsorted(bounds, spread(contents, "split", seed) / 2.0**64, side="right")
