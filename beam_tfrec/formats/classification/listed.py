"""Reading the lists that name images, for their splits, their labels and their other columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from beam_tfrec.findings import finding, flag
from beam_tfrec.formats.classification import kept_columns, label_lists
from beam_tfrec.formats.classification.label_lists import Entry, LabelList
from beam_tfrec.formats.classification.layout import Column, ListLayout
from beam_tfrec.formats.shared import class_lists, names, text
from beam_tfrec.formats.shared.format import unlabelled
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import Annotation, Cells, File, Item, Sample, SplitLine, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import written_split

_Layout = TypeVar("_Layout", bound=ListLayout)


def _is_json(listed: LabelList) -> bool:
    return names.suffix(listed.source) in label_lists.JSON_KINDS


def _plain(value: Any) -> Any:
    """With a dict for each JSON object, which was read as pairs."""
    if isinstance(value, tuple):
        return {key: _plain(item) for key, item in value}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _values(listed: LabelList, kept: list[Column], content: str) -> list[dict[str, Any]]:
    """For each row. JSON's values have their types, and a CSV's are cells."""
    if not kept:
        return [{}] * len(listed.rows)
    keys = list(map(kept_columns.key_of, kept))
    if _is_json(listed):
        objects = label_lists.json_objects(content, listed.source, as_text=False)
        return [{x: _plain(objects[line - 1].get(x)) for x in keys} for line, _ in listed.rows]
    rows = zip(*map(listed.values, kept), strict=True)
    return [{key: cell or None for key, cell in zip(keys, row, strict=True)} for row in rows]


def _rows_by_image(listed: LabelList, entries: list[Entry]) -> list[list[int]]:
    """An image may have a row for each of its labels or captions, but not two single labels."""
    if listed.columns.has_labels and not listed.columns.multi_label:
        return [[row] for row in range(len(entries))]
    found = defaultdict(list)
    for row, entry in enumerate(entries):
        found[entry.path or row, entry.split].append(row)
    return list(found.values())


def _is_blank(listed: LabelList) -> bool:
    """Whether it leaves all its labels to be predicted, which is not to say that there are none."""
    columns: Sequence[Column | None] = listed.classes() or [listed.columns.label]
    return not _is_json(listed) and not any(any(listed.values(column)) for column in columns)


class ListedImages(ImageFiles[_Layout]):
    def __init__(self, layout: _Layout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        if not all(columns.has_samples for columns in layout.columns.values()):
            self.listed_folders = ("",)
        self._id_lists = {x: tree.file(x) for y in layout.columns.values() if (x := y.ids_in)}
        self.side_files |= self._id_lists.keys()
        self._folders = set(tree.folders("image"))
        self._folder_names = {name for folder in self._folders for name in folder.split("/")}

    def _own_path(self, path: str) -> str:
        """Less another machine's folders above the dataset, which may be named like its own."""
        parts = path.split("/")
        for start in range(1, len(parts) - 1):
            is_own = "/".join(parts[start:-1]) in self._folders
            if is_own and parts[start - 1] not in self._folder_names:
                return "/".join(parts[start:])
        return path

    def with_labels(self, sample: Sample, labels: list[str]) -> Sample:
        return sample

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        columns, content = self.layout.columns[file.name], text.read_text(file)
        rows = label_lists.read_rows(content, file.name, columns.separator)
        if columns.ids_in:
            rows = label_lists.with_paths(rows, text.read_text(self._id_lists[columns.ids_in]))
        listed = LabelList(file.name, rows, columns)
        wanted = self.options.keep_columns or self.layout.keep_columns
        kept = kept_columns.named(listed, wanted) if columns.has_samples else []
        classes = listed.classes()
        for column in (x for x in listed.other_columns() if x not in (*kept, *classes)):
            detail = f"The column {column} is written only with --keep_columns"
            yield finding("field_ignored", file.name, detail)
        if classes and columns.multi_label and not (self.given or self.layout.classes):
            numbered = class_lists.number_names(list(map(str, classes)), self.task)
            yield class_lists.checked(file.name, numbered, self.task)
        if columns.has_samples:
            yield from self._annotations(listed, _values(listed, kept, content))
            return
        for entry in listed.entries():
            path = self._own_path(entry.path)
            yield from (SplitLine(path, x, file.name) for x in self._splits(file.name, entry))

    def _splits(self, source: str, entry: Entry) -> tuple[str, ...]:
        named = written_split(entry.split)
        return (named,) if named else self.splits.get(source) or ()

    def _annotations(self, listed: LabelList, values: list[dict[str, Any]]) -> Iterator[Annotation]:
        columns, entries, is_json = listed.columns, list(listed.entries()), _is_json(listed)
        images = _rows_by_image(listed, entries)
        varying = {
            key
            for first, *others in images
            for row in others
            for key, value in values[row].items()
            if value != values[first][key]
        }
        grouping = kept_columns.named(listed, [self.options.group_by or ""])
        groups = listed.values(next(filter(None, grouping), None))
        is_blank = columns.has_labels and _is_blank(listed)
        # Cells past the heading are more labels, if those come last.
        has_room = columns.label is not None and columns.label == listed.heading[-1]
        for rows in images:
            entry = entries[rows[0]]
            extra = kept_columns.gathered(
                [values[x] for x in rows], varying, None if is_json else ""
            )
            cells = Cells(tuple(extra), columns.decimal, columns.thousands, rows[0] + 1)
            sample = Sample(
                listed.source,
                f"{'Entry' if is_json else 'Line'} {entry.line} ({entry.path})",
                splits=self._splits(listed.source, entry),
                group=groups[rows[0]],
                extra=extra,
                cells=cells if extra and not is_json else None,
            )
            if not has_room and any(any(listed.rows[x][1][len(listed.heading) :]) for x in rows):
                sample = flag(sample, "annotation_malformed", "It has more cells than the heading")
            elif is_blank:
                sample = unlabelled(sample)
            elif columns.has_labels:
                sample = self.with_labels(sample, [x for row in rows for x in entries[row].labels])
            yield Annotation(sample, self._own_path(entry.path))
