"""Findings that need more than one image: duplicates, near-duplicates and odd images."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from beam_tfrec.engine.receipt import Suspect, WrittenImage
from beam_tfrec.findings import finding
from beam_tfrec.model import Finding, Value
from beam_tfrec.quality import oddities
from beam_tfrec.report.tally import PICTURES

_CONTAINED = ({"trainval", "train"}, {"trainval", "val"})


class NearPair(Value, frozen=True, order=True):
    original: WrittenImage
    image: WrittenImage
    distance: int


Evidence = Finding | WrittenImage | Suspect | NearPair


class Pictured(NamedTuple):
    """A finding, with the images that it names."""

    finding: Finding
    images: tuple[WrittenImage, ...]


def groups(image: WrittenImage) -> tuple[str, str]:
    """Copies are sought across splits, and across classes."""
    return image.split, image.label


def _about(code: str, detail: str, *images: WrittenImage) -> Pictured:
    """A finding whose source is the last of the images."""
    found = finding(code, images[-1].name, detail)
    records = tuple((image.split, image.source_id) for image in images)
    return Pictured(replace(found, split=images[-1].split, records=records), images)


def _leaks(first: WrittenImage, other: WrittenImage) -> bool:
    return other.split != first.split and {first.split, other.split} not in _CONTAINED


def _conflicts(first: WrittenImage, other: WrittenImage, twin: str) -> Iterator[tuple[str, str]]:
    if _leaks(first, other):
        yield "duplicate_across_splits", f"{twin} is in both {first.split} and {other.split}"
    if other.label != first.label:
        yield (
            "duplicate_across_classes",
            f"{twin} is labelled both {first.label!r} and {other.label!r}",
        )


def _duplicates(images: Iterable[WrittenImage]) -> Iterator[Pictured]:
    by_digest = defaultdict(list)
    for image in images:
        by_digest[image.digest].append(image)
    for group in by_digest.values():
        if len(group) == 1:
            continue
        first, *others = sorted(group, key=lambda x: (x.split == "trainval", x.name, groups(x), x))
        for other in others:
            twin = (
                "It" if other.name == first.name else f"It has the same bytes as {first.name}, and"
            )
            for code, detail in _conflicts(first, other, twin):
                yield _about(code, detail, first, other)
            if groups(first) == groups(other):
                yield _about("duplicate_image", f"{twin} is written twice", first, other)


def _near_duplicates(pairs: Iterable[NearPair]) -> Iterable[Pictured]:
    """Each image's closest pair of each code. Those with equal bytes are `_duplicates`."""
    found: dict[tuple[str, WrittenImage], Pictured] = {}
    for pair in sorted(pairs, key=lambda x: (x.distance, x)):
        first, other = pair.original, pair.image
        if first.digest != other.digest:
            for code, detail in _conflicts(
                first, other, f"It is the same picture as {first.name}, and"
            ):
                if (code, other) not in found:
                    found[code, other] = _about(f"near_{code}", detail, first, other)
    return found.values()


def _odd_images(suspects: list[Suspect], histograms: Iterable[bytes]) -> Iterator[Pictured]:
    usual = oddities.usual_values(histograms) if suspects else []
    for suspect in suspects:
        if odd := oddities.judge(suspect.measures, suspect.size, usual):
            yield _about(*odd, suspect.image)


def first_of_each_code(pictured: Iterable[Pictured]) -> list[Pictured]:
    """Those that the report shows. An image in two splits is shown once."""
    by_code: dict[str, dict[tuple[str, str], Pictured]] = defaultdict(dict)
    for one in pictured:
        alike, line = by_code[one.finding.code], (one.finding.source, one.finding.message)
        alike[line] = min(one, alike.get(line, one))
    return [x[line] for _, x in sorted(by_code.items()) for line in heapq.nsmallest(PICTURES, x)]


def review(
    evidence: Iterable[Evidence], histograms: Iterable[bytes]
) -> tuple[list[Finding], list[Pictured]]:
    """All findings of one bucket, and the first few of those that are made here."""
    of_kind: dict[type, list[Any]] = defaultdict(list)
    for entry in evidence:
        of_kind[type(entry)].append(entry)
    made = [
        *_duplicates(of_kind[WrittenImage]),
        *_near_duplicates(of_kind[NearPair]),
        *_odd_images(of_kind[Suspect], histograms),
    ]
    return [*of_kind[Finding], *(x.finding for x in made)], first_of_each_code(made)
