"""Telling the parts of one table from versions of it, which would give its rows twice."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from beam_tfrec.formats.shared import names
from beam_tfrec.formats.table.previews import Preview, head_text
from beam_tfrec.formats.table.splits import stem, subject
from beam_tfrec.splits import split_in_name, words, words_apart

_PARTITION = re.compile(r"[^/]*=[^/]*")
_VERSION = re.compile(
    r"(?<![a-z])(?:raw|clean(?:ed)?|(?:pre)?processed|filtered|fixed|final|orig(?:inal)?|old|backup"
    r"|copy|merged|combined|all|full|v\d+|encoded|scaled|normali[sz]ed|(?:im)?balanced|augmented"
    r"|updated|modified|subset|shuffled)(?![a-z])"
)
_MONTH = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?"
)
_CLASSES = frozenset(
    {
        *("true", "false", "real", "fake", "pos", "neg", "positive", "negative", "neutral"),
        *("spam", "ham", "good", "bad", "normal", "abnormal", "benign", "malicious", "attack"),
    }
)
_TELLING_LINES, _FILES_COMPARED = 20, 32


class _Series(NamedTuple):
    """What is left of a path without its numbers and partitions."""

    folder: str
    subject: frozenset[str]
    kind: str
    versions: frozenset[str]  # as raw/, _clean and _v2 name them


def _series(path: str) -> _Series:
    folder = _PARTITION.sub("", names.folder_of(path))
    versions = _VERSION.findall(words_apart(f"{folder}/{_PARTITION.sub('', stem(path))}").lower())
    return _Series(folder, subject(path), names.kind_of(path), frozenset(versions))


def _extends_a_name(paths: Sequence[str]) -> bool:
    """As sales_2.csv and sales.parquet do that of sales.csv."""
    kinds = {(names.folder_of(path), stem(path)): names.kind_of(path) for path in paths}
    return any(
        kinds[folder := names.folder_of(path), own := stem(path)] != names.kind_of(path)
        or any((folder, own[: gap.start()]) in kinds for gap in re.finditer(r"\W|_", own))
        for path in paths
    )


def _names_a_split_twice(firsts: Sequence[str]) -> bool:
    """As a/train.csv and b/train.csv do, or train.csv and synthetic_train.csv."""
    named = [path for path in firsts if split_in_name(stem(path))]
    return len(set(map(stem, named))) < len(named) or len({not subject(x) for x in named}) > 1


def _share_rows(one: Preview, other: Preview) -> bool:
    """Rows of one or two cells, or very few rows, may be equal by chance."""
    fewer = min(len(one.lines), len(other.lines))
    return len(one.columns) > 2 and 2 * len(one.lines & other.lines) > fewer >= _TELLING_LINES


def are_named_for_kinds(tables: Sequence[Preview]) -> bool:
    """Whether the files' names tell what no cell does: wine-red and wine-white, True and Fake."""
    tables = tables[:_FILES_COMPARED]
    paths = (_PARTITION.sub("", f"{names.folder_of(x.name)}/{stem(x.name)}") for x in tables)
    found = [{x for x in words(path) if _is_telling(x)} for path in paths]
    own = [x - set.intersection(*found) for x in found]
    are_variants = bool(frozenset.intersection(*(subject(x.name) for x in tables)))
    are_symbols = all(stem(x.name).isupper() for x in tables)
    # Any other names are those of parts, such as north.csv and south.csv.
    if not (are_variants or are_symbols or all(x & _CLASSES for x in own)):
        return False
    texts = (head_text(x.file).lower() if x.dialect or x.is_json else "" for x in tables)
    return all(own) and not all(map(_is_in_most_rows, own, texts))


def _is_telling(word: str) -> bool:
    return len(word) > 2 and not _MONTH.fullmatch(word) and not split_in_name(word)


def _is_in_most_rows(wanted: set[str], text: str) -> bool:
    lines = text.splitlines()
    return 2 * sum(any(word in line for word in wanted) for line in lines) >= len(lines) > 0


def by_version(tables: Sequence[Preview]) -> list[list[Preview]]:
    """The files of each version, of tables that have the same columns."""
    groups = defaultdict(list)
    for table in tables:
        groups[_series(table.name)].append(table)
    if len(groups) > 1 and (
        len({series.versions for series in groups}) > 1
        or _extends_a_name([table.name for table in tables])
        or _names_a_split_twice([group[0].name for group in groups.values()])
    ):
        return list(groups.values())
    for one, other in combinations(tables[:_FILES_COMPARED], 2):
        if _share_rows(one, other):
            rest = [x for x in tables if x is not one and x is not other]
            return [[one, *rest], [other, *rest]]
    return [list(tables)]
