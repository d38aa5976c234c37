"""Finding the lists that name the images, and what their columns hold."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.classification import folder_names, label_lists
from beam_tfrec.formats.classification.evidence import Images
from beam_tfrec.formats.classification.label_lists import Entry, LabelList
from beam_tfrec.formats.classification.layout import Column, Columns, Separator
from beam_tfrec.formats.shared import delimited, names, text
from beam_tfrec.formats.shared.delimited import Row, plain_name
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.model import File
from beam_tfrec.splits import split_in_name

KINDS = ("csv", "tsv", "txt", "list", *label_lists.JSON_KINDS)
_IMAGE_COLUMNS = (*delimited.FILE_COLUMNS, "name", "filepaths", "filenames", "images", "idcode")
_BOX_COLUMNS = frozenset(("xmin", "x1", "bbox", "xcenter", "encodedpixels"))
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_LISTS_A_FOLDER = 32  # more are annotations of one image each
# A longer file is a table beside a few pictures, and its start shows that.
_BYTES_READ, _BYTES_AN_IMAGE = 1 << 20, 1 << 12


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_name(column: Column, known: tuple[str, ...]) -> bool:
    return plain_name(str(column)) in known


class FoundList:
    """A list that names images. Its `columns` say all but which holds the labels."""

    def __init__(self, file: File, rows: list[Row], columns: Columns, images: Images) -> None:
        self.file, self._rows, self._images = file, rows, images
        self.columns = columns
        self.table = self.read(columns)
        if split := next(filter(self._holds_splits, self.table.other_columns()), None):
            self.columns = replace(columns, split=split)
            self.table = self.read(self.columns)
        name = names.base_name(file.name)
        in_name = split_in_name(name) or folder_names.named_split(name.rpartition(".")[0])
        folders = map(folder_names.named_split, reversed(file.name.split("/")[:-1]))
        self.split = images.split_of.get(file.name) or in_name or images.split_around(file.name)
        self.split = self.split or next(filter(None, folders), None)

    def read(self, columns: Columns) -> LabelList:
        return LabelList(self.file.name, self._rows, columns)

    def _holds_splits(self, column: Column) -> bool:
        values = set(self.table.values(column)) - {""}
        if _is_name(column, ("split", "subset")):
            return not any(map(is_number, values))
        is_other = _is_name(column, delimited.CLASS_COLUMNS) or not values
        return not is_other and all(map(folder_names.named_split, values))

    @cached_property
    def other_columns(self) -> list[Column]:
        """Those that could hold labels."""
        others = (x for x in self.table.other_columns() if not _is_name(x, ("id", "unnamed0")))
        return [
            x
            for x in others
            if label_lists.NESTED not in self.table.values(x) and any(self.table.values(x))
        ]

    @property
    def has_boxes(self) -> bool:
        if not self.columns.unnamed_columns:
            return not _BOX_COLUMNS.isdisjoint(plain_name(str(x)) for x in self.table.heading)
        return sum(all(map(is_number, self.table.values(x))) for x in self.other_columns) >= 4

    @cached_property
    def named(self) -> dict[str, int]:
        """For each sampled image that it names, the index of the row."""
        by_stem = defaultdict(list)
        for index, entry in enumerate(self.table.entries()):
            by_stem[names.stem(entry.path).lower()].append((index, entry))
        folder_splits = set(map(self._images.split_around, self._images.counts))
        found = {}
        for image in self._images.sample:
            entries = by_stem.get(names.stem(image).lower(), [])
            split = self._images.split_around(image)
            if split and self.split in folder_splits - {None, split}:
                entries = [x for x in entries if "/" in x[1].path]
            if fitting := [index for index, entry in entries if self._may_mean(entry, image)]:
                found[image] = fitting[0]
        return found

    @cached_property
    def _folder_names(self) -> set[str]:
        return set(map(names.base_name, self._images.below))

    def _may_mean(self, entry: Entry, image: str) -> bool:
        """A path may be from another machine, but not from another folder here."""
        written = set(entry.path.split("/")[-3:-1]) & self._folder_names
        return written <= set(image.split("/"))


def _content(file: File, tree: Tree, images: Images) -> str:
    most = _BYTES_READ + _BYTES_AN_IMAGE * images.counts.total()
    if file.size <= most or tree.input.is_named(file):
        return text.read_text(file)
    return text.decode(head(file, most), "replace").rpartition("\n")[0]


def _rows(content: str, source: str) -> tuple[list[Row], Separator]:
    rows = label_lists.read_rows(content, source, "standard")
    is_json = names.suffix(source) in label_lists.JSON_KINDS
    if is_json or 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows):
        return rows, "standard"
    words = label_lists.read_rows(content, source, "spaces")
    for end in (1, -1):  # a label may have spaces, but a column of numbers is no part of it
        if words[1:] and all(len(x) > 1 and is_number(x[end]) for _, x in words[1:]):
            return words, "spaces"
    return label_lists.read_rows(content, source, "gaps"), "gaps"


def _id_digits(images: Images) -> int:
    ids = [stem for stem in map(names.stem, images.sample) if stem.isdecimal()]
    lengths = set(map(len, ids))
    return lengths.pop() if len(lengths) == 1 and any(id[0] == "0" for id in ids) else 0


def _columns(rows: list[Row], separator: Separator, images: Images) -> Columns | None:
    """Which column names the images, and where the rows start. None if no column does."""
    digits = _id_digits(images)
    stems = {names.stem(image).lower() for image in images.sample}

    def stem(cell: str) -> str:
        return names.stem(label_lists.image_path(cell, digits)).lower()

    def is_heading(cells: list[str]) -> bool:
        is_known = any(_is_name(cell, _IMAGE_COLUMNS) for cell in cells)
        return (
            is_known
            and not any(map(names.is_image, cells))
            and 2 * len(list(filter(None, cells))) > width
        )

    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)
    top = rows[: delimited.TITLE_ROWS]
    heading = next((row for row in top if is_heading(row[1])), None)

    def fit(index: int) -> tuple[int, bool, bool]:
        cells = [cells[index] for _, cells in rows if index < len(cells)]
        title = heading[1][index] if heading and index < len(heading[1]) else None
        is_titled = title is not None and _is_name(title, _IMAGE_COLUMNS)
        has_files = any(map(names.is_image, cells[: delimited.TITLE_ROWS + 1]))
        # Any column of numbers holds the names of numbered images.
        is_possible = has_files or is_titled or index == 0
        matches = len(stems.intersection(map(stem, cells))) if is_possible else 0
        return matches, is_titled and has_files, has_files or is_titled

    index = max(range(width), key=fit)
    matches, _, is_evident = fit(index)
    if not matches and not is_evident:
        return None
    first = 0
    if not heading:
        cells = [cells[index] if index < len(cells) else "" for _, cells in top]
        is_row = (
            names.is_image
            if any(map(names.is_image, cells))
            else lambda x: stem(x) in stems or re.search(r"\d", x)
        )
        first = next((i for i, cell in enumerate(cells) if is_row(cell)), 0)
        heading = top[first - 1] if first and len(top[first - 1][1]) == width else None
        if heading and not is_evident and not re.search(r"(?i)id|name|file|im", heading[1][index]):
            return None  # such as the epochs of a training log
    line, cells = heading or rows[first]
    return Columns(
        image=cells[index] if heading and index < len(cells) and cells[index] else index + 1,
        separator=separator,
        first_line=line,
        unnamed_columns=0 if heading else width,
        id_digits=digits,
    )


def _files(tree: Tree) -> list[File]:
    folders = {kind: tree.folders(kind) for kind in KINDS}
    few = (
        file
        for kind in KINDS
        for file in tree.files(kind)
        if folders[kind][names.folder_of(file.name)] <= _LISTS_A_FOLDER
    )
    sides = filter(tree.input.may_annotate, tree.side_files(r"(?i).*\.txt"))
    named = (x for x in tree.files("") if tree.input.is_named(x))
    files = {x for x in (*few, *sides, *named) if x.size and names.may_be_data(x.name)}
    return sorted(files, key=lambda file: file.name)


def found_lists(tree: Tree, images: Images) -> Iterator[FoundList]:
    for file in _files(tree):
        # Only the user's word, or an image's name, shows that a file which is broken was a list.
        with suppress(*() if _has_to_be_read(file, tree, images) else (DatasetError, Rejection)):
            rows, separator = _rows(_content(file, tree, images), file.name)
            if rows and rows[0][1] and (columns := _columns(rows, separator, images)):
                found = FoundList(file, rows, columns, images)
                if found.named or tree.input.is_named(file):
                    yield found


def _has_to_be_read(file: File, tree: Tree, images: Images) -> bool:
    return tree.input.is_named(file)
