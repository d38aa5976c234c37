"""The columns of a list that are no labels: those to write, and the one to group by."""

from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.formats.classification import by_list
from beam_tfrec.formats.classification.label_lists import LabelList
from beam_tfrec.formats.classification.layout import Column, Columns, ListLayout
from beam_tfrec.formats.classification.list_columns import FoundList
from beam_tfrec.options import Options

_Layout = TypeVar("_Layout", bound=ListLayout)
ALL, NONE = ("all",), ("none",)
_ROWS_AS_EVIDENCE = 200


def key_of(column: Column) -> str:
    """As a table's column is called."""
    return column if isinstance(column, str) else f"column_{column}"


def named(table: LabelList, wanted: Sequence[str]) -> list[Column]:
    """The columns that have these names, or that `all` stands for."""
    if tuple(wanted) == ALL:
        classes = table.classes()
        found = [column for column in table.other_columns() if column not in classes]
    else:
        found = [x for x in table.heading if key_of(x) in wanted or str(x) in wanted]
    for column in (x for x in found if table.heading.count(x) > 1):
        raise DatasetError(f"{table.source} has two columns called {column}.")
    return found


def gathered(rows: list[dict[str, Any]], varying: set[str], blank: object) -> dict[str, Any]:
    """The rows of one image as one, with a list for each column that varies within some image."""
    lists = {key: [blank if x[key] is None else x[key] for x in rows] for key in varying}
    return rows[0] | lists


def _with_marks(listed: FoundList, columns: Columns, options: Options) -> Columns:
    from beam_tfrec.formats.table.dialects import decimal_mark  # only columns wait for Arrow

    cells = {cell for _, row in listed.table.rows[:_ROWS_AS_EVIDENCE] for cell in row}
    return replace(
        columns,
        decimal=options.decimal or decimal_mark(columns.separator, cells),
        thousands=options.thousands or (options.decimal and ",.".replace(options.decimal, "")),
    )


def _refuse_unknown(wanted: Sequence[str], lists: list[FoundList]) -> None:
    known = dict.fromkeys(key_of(column) for x in lists for column in x.table.heading)
    for name in wanted if tuple(wanted) not in (ALL, NONE) else ():
        if not any(named(listed.table, [name]) for listed in lists):
            has = f"has the columns {', '.join(known)}" if lists else "was not found"
            raise UsageError(f"--keep_columns: there is no column {name}. The images' list {has}.")


def completed(layout: _Layout, lists: list[FoundList], options: Options) -> _Layout:
    """Where the labels come from paths, the lists with a wanted column are read for it."""
    kept = options.keep_columns or layout.keep_columns
    grouping = [options.group_by] if options.group_by else []
    if not any(columns.has_samples for columns in layout.columns.values()):
        having = (x for x in lists if named(x.table, kept) or named(x.table, grouping))
        choice = {x: replace(x.columns, describes=True) for x in having}
        layout = by_list.with_lists(layout, by_list.without_whole(choice))
    read = [x for x in lists if x.file.name in layout.columns]
    _refuse_unknown(kept, read or lists)
    columns = dict(layout.columns)
    for listed in read:
        own = columns[listed.file.name]
        if own.one_hot:  # a column that is asked for by name is no class
            asked = named(listed.table, [*grouping, *(() if kept == ALL else kept)])
            own = replace(own, not_classes=tuple(dict.fromkeys((*own.not_classes, *asked))))
        columns[listed.file.name] = _with_marks(listed, own, options) if kept else own
    return replace(layout, columns=columns)
