"""Choosing the samples that `show` draws."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

import msgspec

from beam_tfrec import features, folder, storage
from beam_tfrec.codecs import tfrecord
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features import image
from beam_tfrec.features.feature import Record
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import Catalog


class _Id(msgspec.Struct, frozen=True, gc=False):
    split: str
    source_id: int


class _Line(msgspec.Struct, gc=False):
    """Of issues.jsonl."""

    code: str
    records: tuple[_Id, ...] = ()


class Stored(NamedTuple):
    split: str
    where: str  # its shard, and its number there
    record: Record


def _id(stored: Stored) -> _Id:
    return _Id(stored.split, int(stored.record.first("image/source_id")))


def _is_named(filename: str, pattern: str) -> bool:
    names = filename, filename.rpartition("/")[2]
    stems = [name.rpartition(".")[0] for name in names]
    return pattern in (*names, *stems) or any(fnmatchcase(name, pattern) for name in names)


def _stored(catalog: Catalog, splits: Iterable[str]) -> Iterator[Stored]:
    for split in splits:
        for path in map(catalog.path_of, catalog.splits[split].shards):
            for number, data in enumerate(tfrecord.read_file(path)):
                where = f"{path.rpartition('/')[2]}, record {number}"
                yield Stored(split, where, Record(values.parse(data), catalog))


def _matching(
    catalog: Catalog, splits: Iterable[str], class_name: str | None, filename: str | None
) -> Iterator[Stored]:
    if class_name is not None and catalog.task:
        known = {str(x.id): x.name for x in catalog.classes}
        known |= {name: name for name in known.values()}
        if class_name not in known:
            names = ", ".join(x.name for x in catalog.classes)
            raise UsageError(f"There is no class {class_name!r}. The classes are {names}.")
        class_name = known[class_name]
    for stored in _stored(catalog, splits):
        record = stored.record
        if filename is not None and not _is_named(image.filename(record), filename):
            continue
        if class_name in (None, *(name for _, name in features.classes_in(record))):
            if image.decode(record):
                yield stored


def _groups_with(catalog: Catalog, code: str) -> dict[_Id, tuple[_Id, ...]]:
    """For each record that has the finding, all the records of the first line that names it."""
    if code not in catalog.findings:
        known = ", ".join(catalog.findings) or "none"
        raise UsageError(f"{catalog.path} has no finding {code!r}. It has {known}.")
    groups: dict[_Id, tuple[_Id, ...]] = {}
    with storage.open(path := f"{catalog.path}/{folder.ISSUES}") as file:
        try:
            for line in map(msgspec.json.Decoder(_Line).decode, file):
                for id in line.records if line.code == code else ():
                    groups.setdefault(id, line.records)
        except msgspec.DecodeError as error:
            raise DatasetError(f"{path} is damaged: {error}.") from None
    if not groups:
        raise DatasetError(f"No line of {code} in {path} names a record, so none can be drawn.")
    return groups


def choose(
    catalog: Catalog,
    count: int,
    *,
    split: str | None,
    class_name: str | None,
    filename: str | None,
    finding: str | None,
) -> list[list[Stored]]:
    """The first samples that match, each alone or with the others that its finding is about."""
    if catalog.task == "table":
        raise UsageError(f"{catalog.path} is a table. `beam-tfrec inspect` prints its rows.")
    splits = [catalog.split_name(split)] if split else list(catalog.splits)
    if finding is None:
        return [[x] for x in islice(_matching(catalog, splits, class_name, filename), count)]
    groups = _groups_with(catalog, finding)
    splits = [name for name in splits if any(id.split == name for id in groups)]
    chosen: list[tuple[_Id, ...]] = []
    found = {}
    for stored in _matching(catalog, splits, class_name, filename):
        if group := groups.get(id := _id(stored)):
            found[id] = stored
            if group not in chosen:
                if chosen and sum(map(len, chosen)) + len(group) > count:
                    break
                chosen.append(group)
            if sum(map(len, chosen)) >= count or len(found) == len(groups):
                break
    for name in catalog.splits:
        wanted = {id for group in chosen for id in group if id.split == name} - found.keys()
        partners = (x for x in _stored(catalog, [name]) if _id(x) in wanted)
        found |= {_id(x): x for x in islice(partners, len(wanted))}
    return [[found[id] for id in group if id in found] for group in chosen]
