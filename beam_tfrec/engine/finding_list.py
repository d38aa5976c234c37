"""issues.jsonl: duplicates are found and lines sorted a bucket at a time, and the buckets merged."""

import contextlib
import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.engine.commit import staging_path
from beam_tfrec.engine.receipt import WrittenImage
from beam_tfrec.findings import finding
from beam_tfrec.model import Finding
from beam_tfrec.report.tally import EXAMPLES, Tally
from beam_tfrec.threads import map_ahead

_OPENED_AT_ONCE = 16
_CONTAINED = ({"trainval", "train"}, {"trainval", "val"})


def bucket_of(entry: Finding | WrittenImage, buckets: int) -> int:
    """Equal findings meet in one bucket, and so do equal images."""
    key = (
        entry.digest if isinstance(entry, WrittenImage) else (entry.source + entry.message).encode()
    )
    return zlib.crc32(key) % buckets


def _compare(first: WrittenImage, other: WrittenImage) -> Iterator[Finding]:
    twin = "It" if other.name == first.name else f"It has the same bytes as {first.name}, and"
    leaks = other.split != first.split and {first.split, other.split} not in _CONTAINED
    if leaks:
        detail = f"{twin} is in both {first.split} and {other.split}"
        yield finding("duplicate_across_splits", other.name, detail)
    if other.label != first.label:
        detail = f"{twin} is labelled both {first.label!r} and {other.label!r}"
        yield finding("duplicate_across_classes", other.name, detail)
    elif other.split == first.split:
        yield finding("duplicate_image", other.name, f"{twin} is written twice")


def duplicates(written_images: Iterable[WrittenImage]) -> Iterator[Finding]:
    by_digest = defaultdict(list)
    for written in written_images:
        by_digest[written.digest].append(written)
    for group in by_digest.values():
        if len(group) > 1:
            first, *others = sorted(group, key=lambda x: (x.split == "trainval", x))
            for other in others:
                yield from (replace(x, split=other.split) for x in _compare(first, other))


def write_bucket(
    entries: Iterable[Finding | WrittenImage], output: str
) -> tuple[str | None, Tally]:
    """A staged file of sorted lines, if there are any, and their tally."""
    findings, written_images = [], []
    for entry in entries:
        if isinstance(entry, Finding):
            findings.append(entry)
        else:
            written_images.append(entry)
    # A sample in two splits is checked twice, but each of its findings gets one line.
    splits: dict[Finding, list[str]] = defaultdict(list)
    for one in (*findings, *duplicates(written_images)):
        splits[replace(one, split="")].append(one.split)
    lines = []
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for found, names in splits.items():
        fields = {name: getattr(found, name) for name in ("source", "code", "action", "message")}
        line = msgspec.json.encode(fields | {"splits": sorted(set(filter(None, names)))}) + b"\n"
        times = max(Counter(names).values()) if len(names) > 1 else 1
        lines += [line] * times
        by_code[found.code] += [found] * times
    tally = Tally()
    for code, alike in by_code.items():
        tally.note(code, len(alike), heapq.nsmallest(EXAMPLES, set(alike)))
    if not lines:
        return None, tally
    path = staging_path(output)
    storage.write(path, b"".join(sorted(lines)))
    return path, tally


def merge_buckets(paths: Iterable[str], file: BinaryIO) -> None:
    with contextlib.ExitStack() as stack:
        buckets = list(map(stack.enter_context, map_ahead(storage.open, paths, _OPENED_AT_ONCE)))
        file.writelines(heapq.merge(*buckets))
