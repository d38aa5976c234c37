"""An account of a dataset, at a cost that does not grow with its size."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from beam_tfrec import features, storage
from beam_tfrec.codecs import tfrecord
from beam_tfrec.codecs.example import Features, parse_any
from beam_tfrec.features import image
from beam_tfrec.features.boxes import edges_of
from beam_tfrec.features.feature import Record
from beam_tfrec.findings import Rejection
from beam_tfrec.manifest import Key, Split
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog, altered_shards

# How much is read of files that have no manifest. Past that, counts are estimated.
_MOST_RECORDS, _MOST_BYTES, _MOST_FILES = 200_000, 96 << 20, 64
_MOST_PARSED = 3000
_VALUES_SHOWN, _TEXT_SHOWN = 8, 200
_NO_EXAMPLES = "Not all are tf.train.Examples. Of a SequenceExample, only the context is shown."


def _shown(value: bytes | float | int) -> str | float | int:
    """A value that JSON can hold and a person can read."""
    if isinstance(value, float):
        return float(f"{value:.7g}") if math.isfinite(value) else str(value)
    if isinstance(value, bytes):
        with contextlib.suppress(UnicodeDecodeError):
            if len(value) <= _TEXT_SHOWN and b"\0" not in value:
                return value.decode()
        return f"<{len(value):,} bytes>"
    return value


def _preview(record: bytes) -> dict[str, list[Any]]:
    def brief(stored: Sequence[Any]) -> list[Any]:
        more = len(stored) - _VALUES_SHOWN
        return [*map(_shown, stored[:_VALUES_SHOWN]), *([f"<{more:,} more>"] if more > 0 else [])]

    return {key: brief(stored) for key, (_, stored) in values.parse(record).items()}


class _Estimate:
    """Works out from the first records of a split what a manifest would have said."""

    def __init__(self, catalog: Catalog, split: Split) -> None:
        self.catalog, self.split = catalog, split
        self.classes: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self.ids: set[tuple[int, str]] = set()
        self.records = self.parsed = self.bytes_passed = 0

    def _first_records(self) -> Iterator[bytes]:
        splits, unpacked = len(self.catalog.splits), 0
        for shard in self.split.shards[: _MOST_FILES // splits]:
            before = self.bytes_passed
            with storage.open(shard.file) as file:
                stream = tfrecord.decompressed(file)
                for record in tfrecord.read_stream(stream, shard.file):
                    if self.records >= _MOST_RECORDS / splits or unpacked >= _MOST_BYTES / splits:
                        return
                    self.records, unpacked = self.records + 1, unpacked + len(record)
                    # Gzip reads ahead, so its position cannot show that the end was reached.
                    self.bytes_passed = before + min(file.tell(), shard.size - 1)
                    yield record
            self.bytes_passed = before + shard.size

    def _add_types(self, found: Features) -> None:
        for name, (type, stored) in found.items():
            key = self.catalog.features.get(name, Key(type, "/object/" in name))
            is_list = key.is_list or len(stored) != 1
            self.catalog.features[name] = Key(type if stored else key.type, is_list)

    def _add_contents(self, record: Record) -> None:
        stored, has_boxes = image.decode(record), features.BOXES.is_in(record)
        classes = features.classes_in(record) if stored or has_boxes else []
        self.classes.update(name for _, name in classes)
        self.ids.update((id, name) for id, name in classes if id is not None)
        measures = {"objects": len(edges_of(record))} if has_boxes else {}
        with contextlib.suppress(Rejection):  # `verify` reports it
            if found := stored and stored.header():
                self.formats[found.format.lower()] += 1
                measures |= {x: getattr(found, x) for x in ("width", "height", "channels")}
        for subject, value in measures.items():
            low, high = self.split.ranges.get(subject, (value, value))
            self.split.ranges[subject] = min(low, value), max(high, value)

    def run(self) -> dict[str, Any]:
        """Fills in the split, and returns what its account has to admit."""
        most = _MOST_PARSED / len(self.catalog.splits)
        for record in self._first_records():
            if self.parsed < most:
                self.parsed += 1
                self._add_types(found := values.parse(record))
                self._add_contents(Record(found, self.catalog))
        size = self.split.size
        self.split.examples = round(self.records * size / max(1, self.bytes_passed))
        self.split.classes, self.split.image_formats = dict(self.classes), dict(self.formats)
        estimated = self.bytes_passed < size
        partial = estimated or self.parsed < self.records
        return {"estimated": estimated, "examples_read": self.parsed} if partial else {}


def _split_account(split: Split) -> dict[str, Any]:
    return {
        "examples": split.examples,
        "estimated": False,
        "shards": len(split.shards),
        "bytes": split.size,
        "classes": split.classes,
        "image_formats": split.image_formats,
        "ranges": split.ranges,
    }


def describe(catalog: Catalog, split: str | None, records: int) -> dict[str, Any]:
    """Splits, features, classes, and the first records of `split`, as JSON values."""
    ids, splits = {(x.id, x.name) for x in catalog.classes}, {}
    for name, members in catalog.splits.items():
        estimate = _Estimate(catalog, members)
        caveats = {} if catalog.task else estimate.run()
        splits[name] = _split_account(members) | caveats
        ids |= estimate.ids
    altered = {shard.file: problem for shard, problem in altered_shards(catalog, catalog.shards)}
    shown = catalog.split_name(split) if split else next(iter(catalog.splits))
    paths = (catalog.path_of(x) for x in catalog.splits[shown].shards if x.file not in altered)
    first = list(islice((x for path in paths for x in tfrecord.read_file(path)), records))
    others = [] if all(parse_any(x)[1] for x in first) else [_NO_EXAMPLES]
    return {
        "path": catalog.path,
        "task": catalog.task,
        "settings": catalog.settings,
        "splits": splits,
        "features": {
            key: msgspec.to_builtins(feature) for key, feature in sorted(catalog.features.items())
        },
        "classes": [{"id": id, "name": name} for id, name in sorted(ids)],
        "records_of": shown,
        "records": list(map(_preview, first)),
        "problems": [*altered.values(), *others],
    }
