"""Giving each class its id."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from beam_tfrec.engine.census import Census
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats.shared.class_lists import is_background, number_names
from beam_tfrec.model import Classes, Finding, Task
from beam_tfrec.options import Options

Ids = dict[str, int]


def _merged(lists: list[Classes], task: Task, findings: list[Finding]) -> Ids:
    """One numbering from those that the files declare."""
    entries = sorted({entry for classes in lists for entry in classes.entries})
    ids = {name: id for id, name in entries}
    source = min((classes.source for classes in lists), default="")
    if len(ids) < len(entries) or len(set(ids.values())) < len(ids):
        detail = (
            "The annotation files give the classes different ids, so they were numbered by name"
        )
        findings.append(finding("class_ids_changed", source, detail))
        return _numbered(ids, task)
    if task == "detection" and entries and entries[0][0] == 0:
        name = entries[0][1]
        if is_background(name):
            del ids[name]
        else:
            detail = f"{name!r} has the id 0, which is the background's, so all ids moved up by one"
            findings.append(finding("class_ids_changed", source, detail))
            return {name: id + 1 for name, id in ids.items()}
    return ids


def _numbered(found: Iterable[str], task: Task) -> Ids:
    names = sorted(found)
    entries = enumerate(names, 1) if task == "detection" else sorted(number_names(names, task))
    return {name: id for id, name in entries}


def _extended(ids: Ids, found: Iterable[str], task: Task) -> Ids:
    if not ids:
        return _numbered(found, task)
    missing = sorted(set(found) - ids.keys())
    return ids | {name: id for id, name in enumerate(missing, max(ids.values()) + 1)}


def _refuse_unlisted(census: Census, ids: Ids, source: str) -> None:
    unlisted = sorted(census.classes.keys() - ids.keys())
    if unlisted:
        lines = (f"  {x!r}: {census.classes[x]:,}, as in {census.first_use[x]}" for x in unlisted)
        advice = "Add them to it, or leave them out with --drop_unlisted_classes."
        raise DatasetError("\n".join((f"These classes are not in {source}:", *lines, advice)))


def class_ids(
    census: Census, given: Classes | None, options: Options, findings: list[Finding]
) -> Ids:
    """From --classes, else the dataset's own list, else the sorted names; in the order of ids."""
    if given:
        ids = _merged([given], options.task, findings)
        if not options.drop_unlisted_classes:
            _refuse_unlisted(census, ids, given.source)
    else:
        own = _merged([x for x in census.declared if not x.coarse], options.task, findings)
        if own and census.classes and own.keys().isdisjoint(census.classes):
            source = min(classes.source for classes in census.declared)
            findings.append(finding("class_list_ignored", source, "No class in use is in it"))
            own = {}
        ids = _extended(own, census.classes, options.task)
        for name in sorted(ids.keys() - own.keys()) if own else ():
            detail = f"The class {name!r} is not in the dataset's own list"
            findings.append(finding("class_added", census.first_use[name], detail))

    spellings = defaultdict(list)
    for name in sorted({*census.classes, *ids}):
        spellings[unicodedata.normalize("NFC", name).casefold()].append(name)
    for names in spellings.values():
        if len(names) > 1 and (used := [name for name in names if name in census.classes]):
            detail = f"The classes {' and '.join(map(repr, names))} differ only by case or encoding"
            rarest = min(used, key=census.classes.__getitem__)
            findings.append(finding("class_case", census.first_use[rarest], detail))
    return ids


def coarse_class_ids(census: Census, findings: list[Finding]) -> Ids:
    own = _merged([x for x in census.declared if x.coarse], "classification", findings)
    return _extended(own, census.coarse_classes, "classification") if census.coarse_classes else {}
