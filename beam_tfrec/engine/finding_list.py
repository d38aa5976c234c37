"""issues.jsonl: lines are sorted a bucket at a time, and the buckets merged."""

import contextlib
import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.engine.commit import staging_path
from beam_tfrec.engine.receipt import WrittenImage
from beam_tfrec.engine.reviewing import Evidence
from beam_tfrec.model import Finding
from beam_tfrec.report.tally import EXAMPLES, Tally
from beam_tfrec.threads import map_ahead

_OPENED_AT_ONCE = 16


def bucket_of(entry: Evidence, buckets: int) -> int:
    """Equal findings meet in one bucket, and so does all that is known of equal images."""
    if isinstance(entry, Finding):
        return zlib.crc32((entry.source + entry.message).encode()) % buckets
    return zlib.crc32((entry if isinstance(entry, WrittenImage) else entry.image).digest) % buckets


def write_bucket(findings: Iterable[Finding], output: str) -> tuple[str | None, Tally]:
    """A staged file of sorted lines, if there are any, and their tally."""
    # A sample in two splits is checked twice, but each of its findings gets one line.
    groups: dict[Finding, list[Finding]] = defaultdict(list)
    for one in findings:
        groups[replace(one, split="", records=())].append(one)
    lines = []
    by_code: dict[str, list[Finding]] = defaultdict(list)
    for found, group in groups.items():
        names = [one.split for one in group]
        fields = {name: getattr(found, name) for name in ("source", "code", "action", "message")}
        fields["splits"] = sorted(set(filter(None, names)))
        if records := dict.fromkeys(x for one in sorted(group) for x in one.records):
            fields["records"] = [{"split": split, "source_id": id} for split, id in records]
        line = msgspec.json.encode(fields) + b"\n"
        # Each file that has a field says so, but it is one finding.
        is_repeated = len(names) > 1 and found.code != "field_ignored"
        times = max(Counter(names).values()) if is_repeated else 1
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
