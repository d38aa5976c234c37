"""Counts of what was written and found. Tallies add up, and their size is bounded."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct, field

from beam_tfrec.features.feature import Outline
from beam_tfrec.model import Finding

GALLERY = 12
CROPS = 8  # of one class
COLUMNS = 1000
EXAMPLES = 5
PICTURES = 4  # of one kind of finding


class Thumbnail(Struct, frozen=True, array_like=True):
    code: str  # of the finding that it shows; empty in the gallery
    rank: tuple[int, ...]  # the lowest are shown
    split: str
    filename: str
    label: str
    jpeg: bytes
    outlines: tuple[Outline, ...]
    size: tuple[int, int] = (1, 1)  # of the stored image
    partner: "Thumbnail | None" = None  # the other image of a pair

    @property
    def order(self) -> tuple[object, ...]:
        """Total, so that tallies merge alike in any order."""
        partner = self.partner.order if self.partner else ()
        return self.code, self.rank, self.split, self.filename, self.label, self.jpeg, partner


class Crop(NamedTuple):
    """One object of a class, or one image."""

    rank: float
    filename: str
    jpeg: bytes


class Instance(NamedTuple):
    """A written sample that has some class."""

    source: str
    filename: str
    split: str
    source_id: int


def _widen(ranges: dict[Any, Any], key: object, low: Any, high: Any) -> None:
    lowest, highest = ranges.get(key, (low, high))
    ranges[key] = min(low, lowest), max(high, highest)


class Tally(Struct):
    # Keyed by split, subject and value: ("train", "class", "dog"), ("val", "fate", "rejected").
    counts: dict[tuple[str, str, str | int], int] = {}
    ranges: dict[tuple[str, str], tuple[int, int]] = {}
    findings: dict[str, int] = {}
    examples: dict[str, list[Finding]] = {}
    thumbnails: list[Thumbnail] = field(default_factory=list)
    instances: dict[str, Instance] = {}  # one for each class
    crops: dict[str, list[Crop]] = {}  # by class
    columns: dict[tuple[str, str], tuple[Any, Any]] = {}  # least and greatest, by key and measure

    def count(self, split: str, subject: str, value: str | int, times: int = 1) -> None:
        key = split, subject, value
        self.counts[key] = self.counts.get(key, 0) + times

    def widen(self, split: str, subject: str, low: int, high: int) -> None:
        _widen(self.ranges, (split, subject), low, high)

    def widen_column(self, key: str, measure: str, low: Any, high: Any) -> None:
        _widen(self.columns, (key, measure), low, high)

    def note(self, code: str, times: int, examples: Iterable[Finding]) -> None:
        self.findings[code] = self.findings.get(code, 0) + times
        self.examples[code] = sorted({*self.examples.get(code, ()), *examples})[:EXAMPLES]

    def of(self, subject: str, split: str | None = None) -> Counter[str | int]:
        """The counts of one subject, in one split or in all."""
        found: Counter[str | int] = Counter()
        for (its_split, its_subject, value), times in self.counts.items():
            if its_subject == subject and split in (None, its_split):
                found[value] += times
        return found

    def merge(self, other: "Tally") -> "Tally":
        for key, times in other.counts.items():
            self.count(*key, times)
        for pair, extremes in other.ranges.items():
            self.widen(*pair, *extremes)
        for pair, extremes in other.columns.items():
            self.widen_column(*pair, *extremes)
        for name, crops in other.crops.items():
            self.crops[name] = sorted(self.crops.get(name, []) + crops)[:CROPS]
        for code, times in other.findings.items():
            self.note(code, times, other.examples[code])
        for name, instance in other.instances.items():
            self.instances[name] = min(instance, self.instances.get(name, instance))
        shown: Counter[str] = Counter()
        candidates, self.thumbnails = self.thumbnails + other.thumbnails, []
        for thumbnail in sorted(candidates, key=lambda x: x.order):
            shown[thumbnail.code] += 1
            if shown[thumbnail.code] <= (PICTURES if thumbnail.code else GALLERY):
                self.thumbnails.append(thumbnail)
        return self
