"""What has to be known of the whole dataset before any of it is written."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from beam_tfrec.codecs.images import fixed_channels
from beam_tfrec.model import Classes, Item, Rows, Sample
from beam_tfrec.options import Options

Splits = tuple[str, ...]
# EfficientDet reads a source id as a float32, which holds no larger integer exactly.
LARGEST_SOURCE_ID = 1 << 24
_PIXELS_A_FILE_BYTE = 3
_BYTES_A_VALUE = {"raw": 1.0, "int64": 1.5, "png": 0.6}


def _expected_bytes(sample: Sample, options: Options) -> int:
    """Roughly the size of the sample's record, from what is known before its image is read."""
    if sample.image:
        size, pixels = len(sample.image.data), sample.image.width * sample.image.height
    else:
        size = sample.file.size if sample.file else 0
        pixels = int(sample.width * sample.height) or size * _PIXELS_A_FILE_BYTE
    if options.resize:
        pixels = options.resize[0] * options.resize[-1]
    elif options.image_encoding in ("original", "jpeg"):
        return size
    values = pixels * (fixed_channels(options) or 3)
    return int(values * _BYTES_A_VALUE.get(options.image_encoding, 0.15))


def _is_small_id(id: str) -> bool:
    return id.isdecimal() and len(id) < 9 and str(int(id)) == id and int(id) <= LARGEST_SOURCE_ID


@dataclass
class Census:
    """Its size depends on the classes and splits, not on the samples."""

    found: Counter[Splits] = field(default_factory=Counter)
    annotated: Counter[Splits] = field(default_factory=Counter)
    pending: Counter[Splits] = field(default_factory=Counter)  # not rejected or skipped so far
    bytes: Counter[Splits] = field(default_factory=Counter)
    classes: Counter[str] = field(default_factory=Counter)
    first_use: dict[str, str] = field(default_factory=dict)  # a file for each class
    coarse_classes: set[str] = field(default_factory=set)
    declared: set[Classes] = field(default_factory=set)
    id_sources: set[tuple[Splits, str]] = field(default_factory=set)
    large_ids: bool = False
    kinds: set[tuple[str, str]] = field(default_factory=set)  # of a table's columns
    digest: int = 0  # a sum, so that the order of the items does not matter

    def _note_use(self, name: str, source: str) -> None:
        if source < self.first_use.setdefault(name, source):
            self.first_use[name] = source

    def _add_sample(self, sample: Sample, options: Options) -> None:
        splits, fate = sample.splits, sample.fate
        self.found[splits] += 1
        self.annotated[splits] += sample.annotated and fate != "skipped"
        if fate is None:
            self.pending[splits] += 1
            self.bytes[splits] += _expected_bytes(sample, options)
        names = [sample.label] if sample.label else [box.name for box in sample.boxes]
        self.classes.update(names)
        for name in set(names):
            self._note_use(name, sample.source)
        if sample.coarse_label:
            self.coarse_classes.add(sample.coarse_label)
        if sample.original_id is not None:
            self.id_sources.add((splits, sample.source))
            self.large_ids = self.large_ids or not _is_small_id(sample.original_id)

    def _add_rows(self, rows: Rows) -> None:
        for counter in (self.found, self.annotated, self.pending):
            counter[rows.splits] += rows.count
        # Every record repeats every key, with about ten bytes of protocol buffer around it.
        keys = sum(len(name) + 10 for name in {name for name, _ in rows.kinds})
        self.bytes[rows.splits] += len(rows.data) + rows.count * keys
        self.kinds.update(rows.kinds)

    def add(self, items: Iterable[Item], options: Options) -> None:
        encode = msgspec.msgpack.Encoder().encode
        for item in items:
            self.digest += int.from_bytes(hashlib.sha256(encode(item)).digest())
            if isinstance(item, Sample):
                self._add_sample(item, options)
            elif isinstance(item, Rows):
                self._add_rows(item)
            elif isinstance(item, Classes):
                self.declared.add(item)

    def merge(self, other: "Census") -> "Census":
        for name in ("found", "annotated", "pending", "bytes", "classes"):
            getattr(self, name).update(getattr(other, name))
        for name in ("coarse_classes", "declared", "id_sources", "kinds"):
            getattr(self, name).update(getattr(other, name))
        for name, source in other.first_use.items():
            self._note_use(name, source)
        self.large_ids |= other.large_ids
        self.digest += other.digest
        return self
