"""Whether some files make one dataset, and what to ask if they may not."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import starmap

from beam_tfrec.errors import DatasetError, QuestionError
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.table.previews import Preview
from beam_tfrec.formats.table.reading import read_runs
from beam_tfrec.formats.table.splits import stem, subject
from beam_tfrec.formats.table.versions import are_named_for_kinds, by_version
from beam_tfrec.layout import PathMap, flag_text, question, some_paths, within
from beam_tfrec.model import Finding
from beam_tfrec.options import Options
from beam_tfrec.splits import canonical_split, split_in_name
from beam_tfrec.wording import plural, printable

Splits = Mapping[str, list[Preview]]
STACK = "--combine=stack", "They are rows of one table. A column that a file lacks is empty."
_CHOICES_SHOWN = 8
_JOINED_FILES = 4
_LABEL_WORDS = frozenset(("y", "label", "labels", "target", "targets"))
TRIED_BYTES = 64 << 20


def is_chosen(name: str, globs: Sequence[str]) -> bool:
    return any(x == y or fnmatchcase(x, y) for x in names.upwards(name) for y in globs)


def _tables_flag(chosen: Sequence[Preview], every: Sequence[str]) -> str:
    def escaped(name: str) -> str:
        return re.sub(r"[*?\[]", r"[\g<0>]", name).replace(",", "?")

    own = sorted({preview.name for preview in chosen})
    start, end = (os.path.commonprefix([x[::step] for x in own])[::step] for step in (1, -1))  # noqa: RUF071
    globs = [f"{escaped(start)}*{escaped(end)}"]
    if len(own) < 4 or sorted(x for x in every if is_chosen(x, globs)) != own:
        globs = list(map(escaped, own))
    return flag_text("tables", ",".join(globs))


def by_columns(tables: Sequence[Preview]) -> list[list[Preview]]:
    groups: list[list[Preview]] = []
    for table in (x for x in tables if x.columns):
        if group := next((x for x in groups if table.has_columns_of(x[0])), None):
            group.append(table)
        else:
            groups.append([table])
    return groups


def _companions(group: list[Preview], splits: Splits) -> Iterator[Preview]:
    """In each other split, the files that go best with these."""
    first = group[0]

    def likeness(others: list[Preview]) -> tuple[int, ...]:
        name = others[0].name
        return (
            subject(name) == subject(first.name),
            -len(set(first.columns).symmetric_difference(others[0].columns)),
            names.folder_of(name) == names.folder_of(first.name),
            names.kind_of(name) == names.kind_of(first.name),
        )

    for tables in (x for x in splits.values() if first not in x):
        related = (x for x in by_columns(tables) if x[0].is_related_to(first))
        yield from max((x for own in related for x in by_version(own)), key=likeness, default=())


def in_join_order(tables: Sequence[Preview]) -> list[Preview]:
    return sorted(
        tables, key=lambda x: (-len(x.columns), bool(subject(x.name) & _LABEL_WORDS), x.name)
    )


def count_rows(tables: Sequence[Preview]) -> int | None:
    """Of the files side by side: 0 if they cannot be read so, and None if it cannot be told yet."""
    if sum(table.file.size for table in tables) > TRIED_BYTES:
        return None
    dialects = PathMap({x.name: x.dialect for x in tables if x.dialect})
    try:
        runs = read_runs([table.file for table in tables], dialects)
        return sum(run.rows.count for run in runs if not isinstance(run, Finding))
    except DatasetError as error:
        return None if isinstance(error, QuestionError) else 0


def _can_be_joined(tables: Sequence[Preview]) -> bool:
    first, *others = in_join_order(tables)
    named = (x for x in others if not x.dialect or x.dialect.header)
    if any(x.is_json or len(set(x.columns) & set(first.columns)) > 1 for x in named):
        return False
    return count_rows([first, *others]) != 0


def _labels(labels: Preview, features: Preview) -> bool:
    """A second column of its own could be a key, by which the rows are in another order."""
    is_named = bool(own := subject(labels.name) - subject(features.name)) and own <= _LABEL_WORDS
    added = labels.columns if labels.values else set(labels.columns) - set(features.columns)
    is_as_long = features.rows / 4 < labels.rows < features.rows * 4
    return is_named and len(added) == 1 and is_as_long and _can_be_joined([features, labels])


def are_features_and_labels(splits: Splits) -> bool:
    """As X_train.csv and y_train.csv are, if their rows line up. A split may lack its labels."""
    ordered = [in_join_order(tables) for tables in splits.values()]
    pairs = [tables for tables in ordered if tables[1:]]
    return (
        bool(pairs)
        and all(tables[0].has_columns_of(pairs[0][0]) for tables in ordered)
        and all(len(x) == 2 and x[1].columns == pairs[0][1].columns for x in pairs)
        and all(_labels(x[1], x[0]) for x in pairs)
    )


def _ask_which(
    doubt: str, groups: list[list[Preview]], splits: Splits, every: Sequence[str]
) -> QuestionError:
    answers = []
    several = [tables for tables in splits.values() if tables[1:]]
    if several and all(
        len(by_columns(x)) == len(x) <= _JOINED_FILES and _can_be_joined(x) for x in several
    ):
        answers.append(
            ("--combine=join", "They hold different columns of the same rows, in order.")
        )
    largest = sorted(groups, key=lambda group: -sum(x.file.size for x in group))
    for group in largest[:_CHOICES_SHOWN]:
        chosen, columns = [*group, *_companions(group, splits)], group[0].columns
        pairs = ((x, y) for own in splits.values() for x in own if x in chosen for y in own)
        chosen += [y for x, y in pairs if _labels(y, x)] if len(group) == 1 else []
        meaning = f"{plural(len(columns), 'column')}: {printable(', '.join(columns), 70)}"
        answers.append((_tables_flag(chosen, every), f"Read only that table, of {meaning}."))
    return question(doubt, dict([*answers, STACK]).items())


def check_tables(splits: Splits, every: Sequence[str], *, are_named: bool) -> None:
    """Asks unless each split is one table, and the splits are of one table too.

    Files that the user has named are not taken for versions.
    """
    firsts = []
    for split in sorted(splits, key=lambda split: split != "train"):
        tables = by_columns(splits[split])
        versions = [] if are_named else [x for table in tables for x in by_version(table)]
        if len(tables) > 1:
            groups, doubt = tables, "have different columns"
        else:
            groups, doubt = versions, "may hold the same rows"
        if len(groups) > 1:
            doubt = f"The tables of {split} ({some_paths(x[0].name for x in groups)}) {doubt}."
            raise _ask_which(doubt, versions or groups, splits, every)
        firsts += tables
    for group in firsts[1:]:
        if not group[0].is_related_to(first := firsts[0][0]):
            doubt = f"{first.name} and {group[0].name} have different columns."
            raise _ask_which(doubt, firsts, splits, every)


def file_column(splits: Splits, every: Sequence[str]) -> str | None:
    """A column for what only the files' names say. It asks if they may be forms of one table."""
    named = list(filter(are_named_for_kinds, splits.values()))
    for tables in (x for x in named if frozenset.intersection(*(subject(y.name) for y in x))):
        alone = ([x, *_companions([x], splits)] for x in tables[:_CHOICES_SHOWN])
        answers = [
            ("--file_column=file", "They are one table, and a column tells each row's file."),
            (STACK[0], "They are one table, and the names do not matter."),
            *((_tables_flag(x, every), "Read only that table.") for x in alone),
        ]
        paths = some_paths(table.name for table in tables)
        raise question(f"The names of {paths} may say something that their rows do not.", answers)
    taken = {name for tables in splits.values() for table in tables for name in table.columns}
    return next((x for x in ("file", "source_file") if named and x not in taken), None)


def _pairs_flag(name: str, pairs: Mapping[str, object], options: Options) -> str:
    """It replaces the same flag given before, and so repeats what that said."""
    given = getattr(options, name)
    every = {**(given if isinstance(given, Mapping) else {}), **pairs}
    return flag_text(name, ",".join(f"{path}={value}" for path, value in every.items()))


def check_headings(tables: Sequence[Preview], options: Options) -> None:
    """An answer names the files in doubt, unless it holds for all."""
    if not (doubt := next((table.doubt for table in tables if table.doubt), None)):
        return
    flags = list(doubt.answers.values())
    alike = [x.name for x in tables if x.doubt and list(x.doubt.answers.values()) == flags]
    is_for_all = len(alike) == sum(bool(x.dialect) for x in tables) and len(options.input) < 2

    def written(name: str, value: object) -> str:
        if is_for_all or name not in ("header", "first_row"):
            return flag_text(name, value)
        return _pairs_flag(name, dict.fromkeys(alike, value), options)

    answers = ((" ".join(starmap(written, x.items())), y) for y, x in doubt.answers.items())
    raise question(doubt.text, answers)


def ask_split(
    tables: list[Preview], placed: list[Preview], every: Sequence[str], options: Options
) -> QuestionError:
    """Of tables that have train's columns, and no split in their names."""
    homes = {above for table in placed for above in names.upwards(table.name)}
    paths = sorted({[x for x in names.upwards(y.name) if x not in homes][-1] for y in tables})
    own = {path: canonical_split(stem(path)).strip("_") or "other" for path in paths}
    answers = [
        (_tables_flag(placed, every), "Leave that out."),
        (_pairs_flag("split_of", dict.fromkeys(paths, "train"), options), "It is more of train."),
        (
            _pairs_flag("split_of", {x: y + "_" * (y == "all") for x, y in own.items()}, options),
            "It is a split.",
        ),
    ]
    return question(
        f"{some_paths(paths)}: the columns are train's, but no split is named.", answers
    )


def check_split_words(others: list[Preview], splits: Splits, options: Options) -> None:
    """Where no file is named for train, asks whether the others' names mean what they seem to.

    That of blood_test.csv may not. Nor may test.csv's, unless the others are one table by name.
    """
    named = {x.name: split for x in others if (split := split_in_name(stem(x.name)))}
    subjects = {subject(table.name) for table in others}
    if not named and (len(subjects) > 1 or not all(subjects)):
        given = within(options.split_of or ())
        named = {x.name: y for y, own in splits.items() for x in own if x.name not in given}
    if named:
        answers = [
            (dict.fromkeys(named, "train"), "The name says nothing of splits."),
            (named, f"That is the split {next(iter(named.values()))}."),
        ]
        doubt = f"The name of {some_paths(named)} may or may not give a split."
        raise question(doubt, [(_pairs_flag("split_of", x, options), y) for x, y in answers])
