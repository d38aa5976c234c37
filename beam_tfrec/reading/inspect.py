"""An account of a dataset, at a cost that does not grow with its size."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from beam_tfrec import storage
from beam_tfrec.codecs import tfrecord
from beam_tfrec.codecs.example import Features
from beam_tfrec.findings import Rejection
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog, Feature, Split, altered_shards
from beam_tfrec.reading.scene import Scene, read_scene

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


class _Survey:
    """Works out from the first records of a split what a manifest would have said."""

    def __init__(self, catalog: Catalog, split: Split) -> None:
        self.catalog, self.split = catalog, split
        self.classes: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self.ids: set[tuple[int, str]] = set()
        self.records = self.parsed = self.bytes_passed = 0

    def _first_records(self) -> Iterator[bytes]:
        shares, unpacked = len(self.catalog.splits), 0
        for shard in self.split.shards[: _MOST_FILES // shares]:
            before = self.bytes_passed
            with storage.open(shard.path) as file:
                stream = tfrecord.decompressed(file)
                for record in tfrecord.read_stream(stream, shard.path):
                    if self.records >= _MOST_RECORDS / shares or unpacked >= _MOST_BYTES / shares:
                        return
                    self.records, unpacked = self.records + 1, unpacked + len(record)
                    # Gzip reads ahead, so its position cannot show that the end was reached.
                    self.bytes_passed = before + min(file.tell(), shard.size - 1)
                    yield record
            self.bytes_passed = before + shard.size

    def _add_types(self, features: Features) -> None:
        for key, (kind, stored) in features.items():
            feature = self.catalog.features.setdefault(key, Feature(kind, "/object/" in key))
            feature.is_list |= len(stored) != 1
            if stored:
                feature.type = kind

    def _add_scene(self, scene: Scene) -> None:
        self.classes.update(scene.classes)
        self.ids.update(zip(scene.labels, scene.classes, strict=False))
        measures = {"objects": len(scene.boxes)} if scene.of_objects else {}
        with contextlib.suppress(Rejection):  # `verify` reports it
            found = scene.header()
            self.formats[found.format.lower()] += 1
            measures |= {"width": found.width, "height": found.height, "channels": found.channels}
        for subject, value in measures.items():
            low, high = self.split.ranges.get(subject, (value, value))
            self.split.ranges[subject] = min(low, value), max(high, value)

    def run(self) -> dict[str, Any]:
        """Fills in the split, and returns what its account has to admit."""
        most = _MOST_PARSED / len(self.catalog.splits)
        for record in self._first_records():
            if self.parsed < most:
                self.parsed += 1
                features = values.parse(record)
                self._add_types(features)
                if scene := read_scene(features, self.catalog):
                    self._add_scene(scene)
        size = sum(shard.size for shard in self.split.shards)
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
        "bytes": sum(shard.size for shard in split.shards),
        "classes": split.classes,
        "image_formats": split.image_formats,
        "ranges": split.ranges,
    }


def describe(catalog: Catalog, split: str | None, records: int) -> dict[str, Any]:
    """Splits, features, classes, and the first records of `split`, as JSON values."""
    ids, splits = {(x.id, x.name) for x in catalog.classes}, {}
    for name, members in catalog.splits.items():
        survey = _Survey(catalog, members)
        caveats = {} if catalog.task else survey.run()
        splits[name] = _split_account(members) | caveats
        ids |= survey.ids
    altered = {shard.path: problem for shard, problem in altered_shards(catalog, catalog.shards)}
    shown = catalog.split_name(split) if split else next(iter(catalog.splits))
    paths = (shard.path for shard in catalog.splits[shown].shards if shard.path not in altered)
    first = list(islice((x for path in paths for x in tfrecord.read_file(path)), records))
    others = [] if all(map(values.is_example, first)) else [_NO_EXAMPLES]
    features = sorted(catalog.features.items())
    return {
        "path": catalog.path,
        "task": catalog.task,
        "settings": catalog.settings,
        "splits": splits,
        "features": {key: msgspec.to_builtins(feature) for key, feature in features},
        "classes": [{"id": id, "name": name} for id, name in sorted(ids)],
        "records_of": shown,
        "records": list(map(_preview, first)),
        "problems": [*altered.values(), *others],
    }
