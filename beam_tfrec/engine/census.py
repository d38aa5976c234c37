"""What has to be known of the whole dataset before any of it is written."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from msgspec.structs import replace

from beam_tfrec import features
from beam_tfrec.engine.appending.matching import entry_of
from beam_tfrec.engine.groups import chosen_group
from beam_tfrec.model import Classes, FileCount, Item, Matched, Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.storage.spills import without_locations

# EfficientDet reads a source id as a float32, which holds no larger integer exactly.
LARGEST_SOURCE_ID = 1 << 24
_FEW = 16
_PIXELS_A_FILE_BYTE = 3
_BYTES_A_VALUE = {"raw": 1.0, "int64": 1.5, "png": 0.6}
_WORK_A_SAMPLE, _WORK_TO_DECODE = 25_000, 3


def _is_grey(sample: Sample) -> bool:
    return sample.image is not None and sample.image.format == "raw" and sample.image.channels == 1


def _expected_bytes(sample: Sample, options: Options) -> int:
    """Roughly the size of the sample's record, from what is known before its image is read."""
    if sample.image:
        size, pixels = len(sample.image.data), sample.image.width * sample.image.height
    else:
        size, pixels = sample.file.size if sample.file else 0, int(sample.width * sample.height)
    if options.resize:
        pixels = options.resize[0] * options.resize[-1]
    elif options.image_encoding in ("original", "jpeg"):
        return size
    stays_grey = _is_grey(sample) and options.image_encoding in ("raw", "int64")
    values = (pixels or size * _PIXELS_A_FILE_BYTE) * (options.channels or (1 if stays_grey else 3))
    return int(values * _BYTES_A_VALUE.get(options.image_encoding, 0.15))


def _expected_work(sample: Sample, stored: int, options: Options) -> int:
    """As so many bytes of JPEG to check. `stored` is the size of its record."""
    if not options.resize and options.image_encoding == "original":
        return _WORK_A_SAMPLE + stored
    given = len(sample.image.data) if sample.image else sample.file.size if sample.file else 0
    return _WORK_A_SAMPLE + stored + _WORK_TO_DECODE * given


def _is_small_id(id: str) -> bool:
    return id.isdecimal() and len(id) < 9 and str(int(id)) == id and int(id) <= LARGEST_SOURCE_ID


def _counted(names: Sequence[str]) -> Iterable[tuple[str, int]]:
    """Making a Counter takes longer than counting a few."""
    return (
        Counter(names).items() if len(names) > _FEW else [(x, names.count(x)) for x in set(names)]
    )


def _entered(item: Item) -> Item:
    if isinstance(item, Sample) and not item.entry and not item.fate:
        return replace(item, entry=entry_of(item))
    return item


@dataclass
class Census:
    """Its size depends on the classes and splits, not on the samples."""

    # By split, which is "" for what is left out.
    found: Counter[str] = field(default_factory=Counter)
    pending: Counter[str] = field(default_factory=Counter)  # not rejected or skipped so far
    # Of the pending that have no record yet: how many they are, and what is expected of them.
    new: Counter[str] = field(default_factory=Counter)
    bytes: Counter[str] = field(default_factory=Counter)
    work: Counter[str] = field(default_factory=Counter)
    # Pending samples with each feature, `image`, `grey`, `extra`, `group`, `small_id`; and `row`s.
    having: Counter[str] = field(default_factory=Counter)
    classes: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # feature, split, name
    samples_with: Counter[str] = field(default_factory=Counter)  # each class, of the pending
    first_use: dict[str, str] = field(default_factory=dict)  # a file for each class
    declared: set[Classes] = field(default_factory=set)
    id_sources: set[tuple[str, str]] = field(default_factory=set)  # split, annotation file
    keypoints: set[tuple[int, str]] = field(default_factory=set)  # position, name
    kinds: set[tuple[str, str]] = field(default_factory=set)  # of a table's columns, or `extra`'s
    files: Counter[str] = field(default_factory=Counter)  # by why they are unused; "" if used
    matches: Counter[tuple[str, str]] = field(default_factory=Counter)  # by option and name
    digest: int = 0  # a sum, so that the order of the items does not matter

    def _note_use(self, name: str, source: str) -> None:
        if source < self.first_use.setdefault(name, source):
            self.first_use[name] = source

    def _add_sample(self, sample: Sample, options: Options) -> None:
        split = sample.splits[0] if sample.splits else ""
        is_pending, having = sample.fate is None, self.having
        self.found[split] += 1
        for feature in features.ALL:
            if feature.is_on(sample):
                having[feature.name] += is_pending
                names = feature.class_names(sample)
                for name, count in _counted(names):
                    self.classes[feature.name, split, name] += count
                    self.samples_with[name] += is_pending
                    self._note_use(name, sample.source)
        if not is_pending:
            return
        self.pending[split] += 1
        if not (slot := sample.slot):
            self.new[split] += 1
            self.bytes[split] += (size := _expected_bytes(sample, options))
            self.work[split] += _expected_work(sample, size, options)
        having["image"] += 1
        if sample.keypoint_names:
            self.keypoints.update(enumerate(sample.keypoint_names))
        if options.group_by:
            having["group"] += bool(chosen_group(sample, options.group_by))
        if sample.image and _is_grey(sample):
            having["grey"] += 1
        if sample.original_id is not None:
            self.id_sources.add((split, sample.source))
            is_its_id = not slot or str(slot.source_id) == sample.original_id
            having["small_id"] += is_its_id and _is_small_id(sample.original_id)

    def _add_rows(self, rows: Rows) -> None:
        self.found[rows.split] += rows.count
        self.kinds.update(rows.kinds)
        if rows.split:
            self.pending[rows.split] += rows.count
            self.having["row"] += rows.count
            # Every record repeats every key, with about ten bytes of protocol buffer around it.
            keys = sum(len(name) + 10 for name in {name for name, _ in rows.kinds})
            self.bytes[rows.split] += len(rows.data) + rows.count * keys

    def _add_extras(self, samples: list[Sample], options: Options) -> None:
        if samples:
            from beam_tfrec.engine.extras import kinds

            self.kinds.update(kinds(samples, options))
            self.having["extra"] += len(samples)

    def add(
        self, items: Sequence[Item], options: Options, encode: Callable[[Any], Any]
    ) -> list[Item]:
        """Returns the items, in which each pending sample has its entry."""
        extras = [x for x in items if isinstance(x, Sample) and x.extra and not x.fate]
        self._add_extras(extras, options)  # first, since it names a sample that cannot be encoded
        items = list(map(_entered, items))
        for item in items:
            if isinstance(item, FileCount):  # how these are grouped depends on the runner
                self.files[item.unused] += item.count
                continue
            if isinstance(item, Matched):
                self.matches[item.option, item.name] += item.count
                continue
            if isinstance(item, Sample) and item.entry:
                content = item.entry.digest + item.where.encode()
            else:
                content = encode(item)
                content = without_locations(content) if isinstance(item, Sample) else content
            self.digest += int.from_bytes(hashlib.sha256(content).digest())
            if isinstance(item, Sample):
                self._add_sample(item, options)
            elif isinstance(item, Rows):
                self._add_rows(item)
            elif isinstance(item, Classes):
                self.declared.add(item)
        return items

    def merge(self, other: "Census") -> "Census":
        for name in {x.name for x in fields(self)} - {"first_use", "digest"}:
            getattr(self, name).update(getattr(other, name))
        for name, source in other.first_use.items():
            self._note_use(name, source)
        self.digest += other.digest
        return self

    def classes_by_split(self, feature: str) -> dict[str, Counter[str]]:
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for (own, split, name), count in self.classes.items():
            if own == feature:
                found[split][name] = count
        return found
