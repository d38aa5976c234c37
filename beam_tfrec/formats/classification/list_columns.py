"""Finding the lists that name the images, and what their columns hold."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache, cached_property
from string import digits

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.classification import folder_names, label_lists
from beam_tfrec.formats.classification.evidence import Images
from beam_tfrec.formats.classification.label_lists import NESTED, Entry, LabelList
from beam_tfrec.formats.classification.layout import Column, Columns
from beam_tfrec.formats.classification.split_codes import is_named_for_codes, split_codes
from beam_tfrec.formats.shared import delimited, names, text
from beam_tfrec.formats.shared.delimited import Row, plain_name
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import flag_text
from beam_tfrec.model import File
from beam_tfrec.splits import split_in_name, split_of_folders
from beam_tfrec.storage import blobs

_KINDS = ("csv", "tsv", "txt", "list", *label_lists.JSON_KINDS)
_IMAGE_COLUMNS = (*delimited.FILE_COLUMNS, "name", "filepaths", "filenames", "images", "idcode")
_BOX_COLUMN = re.compile(r".*(xmin|bbox|xcent|cent(er|re)x).*|x1|cx|encodedpixels")
_ID_COLUMN = re.compile(r"(?i)id|name|file|im")
# What is recorded about a file, and is no label beside another column.
_BOOKKEEPING = re.compile(
    r"index|idx|no|k?fold|width|height|channels|format|url|source|licen[cs]e|date|timestamp"
    r"|filesize|(cre|upd)atedat|annot(ator|ationid)|leadtime|" + "|".join(_IMAGE_COLUMNS)
)
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_MARKS = {"0", "1", "0.0", "1.0", "", "true", "false"}, {"-1", "1"}  # the second are CelebA's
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
        self._entries: dict[Columns, list[Entry]] = {}
        self.table = LabelList(file.name, rows, columns)
        split = next(filter(self._holds_splits, self.table.other_columns()), None)
        self.columns = self.table.columns = replace(columns, split=split)
        for column in () if split else self.table.other_columns():
            if codes := tuple(split_codes(self.table, column).items()):
                coded = replace(columns, split=column, split_codes=codes)
                self.columns = self.table.columns = coded
                break
        name = names.base_name(file.name)
        in_name = split_in_name(name) or folder_names.named_split(name.rpartition(".")[0])
        around = images.split_around(file.name) or split_of_folders(names.folder_of(file.name))
        self.flag = flag_text("annotations", blobs.title(file.path))  # that chooses it
        self.is_roboflows = name == "_classes.csv"  # a column for each class, even if there is one
        self.split = images.split_of.get(file.name) or in_name or around

    def entries(self, columns: Columns) -> list[Entry]:
        if columns not in self._entries:  # only the latest are kept
            table = LabelList(self.file.name, self._rows, columns)
            self._entries = {columns: list(table.entries())}
        return self._entries[columns]

    def _holds_splits(self, column: Column) -> bool:
        values = set(self.table.values(column)) - {""}
        if _is_name(column, ("split", "subset")):
            return not any(map(is_number, values))
        is_other = _is_name(column, (*delimited.CLASS_COLUMNS, "caption")) or not values
        return not is_other and all(map(folder_names.named_split, values))

    @cached_property
    def other_columns(self) -> list[Column]:
        """Those that could hold labels."""
        others = (x for x in self.table.other_columns() if not _is_name(x, ("id", "unnamed0")))
        return [x for x in others if any(cells := self.table.values(x)) and NESTED not in cells]

    @cached_property
    def telling_columns(self) -> list[Column]:
        """Those of the other columns that vary, and are about more than the file."""
        others = (x for x in self.other_columns if len(set(self.table.values(x))) > 1)
        return [
            x for x in others if x in self.marks or not _BOOKKEEPING.fullmatch(plain_name(str(x)))
        ]

    @cached_property
    def has_nested(self) -> bool:
        return any(NESTED in cells for _, cells in self.table.rows)

    @cached_property
    def marks(self) -> list[Column]:
        """Those of the other columns that say only yes or no."""
        others = self.table.other_columns() if self.is_roboflows else self.other_columns
        found = {x: set(map(str.lower, set(self.table.values(x)))) for x in others}
        return [x for x, values in found.items() if any(values <= marks for marks in _MARKS)]

    @cached_property
    def has_boxes(self) -> bool:
        if not self.columns.unnamed_columns:
            heading = {plain_name(str(column)) for column in self.table.heading}
            is_sized = heading >= {"x", "y"} and not heading.isdisjoint(("w", "width"))
            return is_sized or any(map(_BOX_COLUMN.fullmatch, heading))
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
                # Names may repeat in each class's folder, and a cell then tells which is meant.
                folder = names.base_name(names.folder_of(image))
                found[image] = max(fitting, key=lambda index: folder in self.table.rows[index][1])
        return found

    @cached_property
    def _folder_names(self) -> set[str]:
        return set(map(names.base_name, self._images.below))

    def _may_mean(self, entry: Entry, image: str) -> bool:
        """A path may be from another machine, but not from another folder here."""
        written = set(entry.path.split("/")[-3:-1]) & self._folder_names
        return written <= set(image.split("/"))


def _content(file: File, most: int) -> str:
    if file.size <= most:
        return text.read_text(file)
    return head(file, most).decode(errors="replace").rpartition("\n")[0]


def _rows(content: str, source: str) -> tuple[list[Row], str]:
    is_json = names.suffix(source) in label_lists.JSON_KINDS
    separator = "," if is_json else delimited.separator_of(content)
    rows = label_lists.read_rows(content, source, separator)
    if is_json or 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows):
        return rows, separator
    words = label_lists.read_rows(content, source, "spaces")
    for end in (1, -1):  # a label may have spaces, but a column of numbers is no part of it
        if words[1:] and all(len(x) > 1 and is_number(x[end]) for _, x in words[1:]):
            return words, "spaces"
    return label_lists.read_rows(content, source, "gaps"), "gaps"


def _with_ids(columns: Columns, rows: list[Row], images: Images) -> Columns:
    """Numbered files may lack their zeros in a list, and a prefix that they all have."""
    stems = list(map(names.stem, images.sample))
    prefixes = {stem.rstrip(digits) for stem in stems}
    prefix = prefixes.pop() if len(prefixes) == 1 and len(rows) <= images.counts.total() + 1 else ""
    ids = [id for stem in stems if (id := stem.removeprefix(prefix)).isdecimal()]
    is_padded = len(set(map(len, ids))) == 1 and any(id[0] == "0" for id in ids)
    return replace(columns, id_prefix=prefix, id_digits=len(ids[0]) * is_padded if ids else 0)


def _cells(rows: list[Row], index: int) -> list[str]:
    return [cells[index] if index < len(cells) else "" for _, cells in rows]


def _is_heading(cells: list[str], width: int) -> bool:
    is_known = any(_is_name(cell, _IMAGE_COLUMNS) for cell in cells)
    return is_known and not any(map(names.is_image, cells)) and len(cells) >= width


def _columns(rows: list[Row], separator: str, images: Images) -> Columns | None:
    """Which column names the images, and where the rows start. None if no column does."""
    columns = _with_ids(Columns(image=1, separator=separator), rows, images)
    [(width, _)] = Counter(len(cells) for _, cells in rows).most_common(1)
    top = rows[: delimited.TITLE_ROWS + 1]
    found = delimited.find_heading(rows, lambda cells: _is_heading(cells, width) or None)
    heading = found[0] if found else None
    titled = {i for i in range(width) if heading and _is_name(heading[1][i], _IMAGE_COLUMNS)}
    with_files = {i for i in range(width) if any(map(names.is_image, _cells(top, i)))}

    worded = {stem for stem in images.stems if not is_number(stem)}
    half = max(1, len(images.stems) / 2)  # one word may be an image's name by chance
    with_ids = {i for i in range(width) if len(worded & {*_cells(rows, i)}) > half}

    def sampled(cells: list[str]) -> set[str]:
        return images.stems.intersection(names.stem(columns.image_path(x)).lower() for x in cells)

    @cache
    def fit(index: int) -> tuple[int, bool, bool]:
        cells = _cells(rows, index)
        return len(sampled(cells)), index in with_files, "/" in cells[-1]

    # Not any column: one of numbers holds the names of numbered images by chance.
    index = max(sorted({0} | titled | with_files | with_ids), key=fit)
    # Of several views of each scene the first is the main one, whichever the sample has most of.
    alike = (
        x for x in with_files if 2 * fit(x)[0] > fit(index)[0] and fit(x)[1:] == fit(index)[1:]
    )
    index = min(alike, key=lambda x: (x not in titled, x), default=index)
    if index not in titled | with_files and not fit(index)[0]:
        return None
    first = 0
    if not heading:
        are_full = [len(cells) == width and bool(cells[-1]) for _, cells in top]  # unlike a title
        are_rows = [
            names.is_image(cell)
            if index in with_files
            else sampled([cell]) or (is_full and re.search(r"\d", cell))
            for cell, is_full in zip(_cells(top, index), are_full, strict=True)
        ]
        first = next((i for i, is_row in enumerate(are_rows) if is_row), 0)
        heading = top[first - 1] if first and are_full[first - 1] else None
        if (
            heading
            and index not in with_files | with_ids
            and not _ID_COLUMN.search(heading[1][index])
        ):
            return None  # such as the epochs of a training log
    line, cells = heading or rows[first]
    return replace(
        columns,
        image=(heading and cells[index]) or index + 1,
        first_line=line,
        unnamed_columns=0 if heading else width,
        id_prefix=columns.id_prefix * _cells(rows, index)[-1].isdecimal(),
    )


def _files(tree: Tree, images: Images) -> list[File]:
    """Those that may be lists, and not each the annotation of one image."""
    folders = {kind: tree.folders(kind) for kind in _KINDS}
    few = (
        file
        for kind in _KINDS
        for file in tree.files(kind)
        if folders[kind][names.folder_of(file.name)] <= _LISTS_A_FOLDER
    )
    sides = filter(tree.input.may_annotate, tree.side_files(r"(?i).*\.txt"))
    files = {x for x in (*few, *sides) if names.may_be_data(x.name)}
    namesakes = {file for file in files if images.has_namesake(file.name)}
    if 2 * len(namesakes) <= len(images.stems):  # numbered lists, beside numbered images
        namesakes = {file for file in namesakes if names.suffix(file.name) != "csv"}
    files = {file for file in files - namesakes if file.size}
    files.update(filter(tree.input.is_named, tree.files("", "dat", "data", *_KINDS)))
    return sorted(files, key=lambda file: file.name)


def about_images(lists: list[FoundList], images: Images) -> list[FoundList]:
    """Less the long tables, whose ids hold the names of a few numbered plots by chance."""
    return [listed for listed in lists if len(listed.table.rows) <= 2 * images.counts.total()]


def _by_ids(file: File, others: list[File], images: Images) -> FoundList | None:
    """A list of splits, whose first column has the ids that another list gives the images."""
    rows = label_lists.read_rows(text.read_text(file), file.name, "spaces")
    for other in (x for x in others if names.folder_of(x.name) == names.folder_of(file.name)):
        named = label_lists.with_paths(rows, text.read_text(other))
        if all(names.is_image(cells[0]) for _, cells in named) and named != rows:
            columns = Columns(image=1, separator="spaces", unnamed_columns=2, ids_in=other.name)
            found = FoundList(file, named, columns, images)
            return found if found.named and found.columns.split else None
    return None


def found_lists(tree: Tree, images: Images) -> tuple[list[FoundList], list[DatasetError]]:
    """The lists; and the errors of files that mention images, but cannot be read."""
    lists, errors = [], []
    most = _BYTES_READ + _BYTES_AN_IMAGE * images.counts.total()
    files = _files(tree, images)
    for file in files:
        is_named = tree.input.is_named(file)
        try:
            rows, separator = _rows(_content(file, file.size if is_named else most), file.name)
        except DatasetError as error:
            start = head(file).decode(errors="replace").lower()
            if is_named or (file.size <= most and any(f"{x}." in start for x in images.stems)):
                errors.append(error)
            continue
        if rows and rows[0][1] and (columns := _columns(rows, separator, images)):
            found = FoundList(file, rows, columns, images)
            if found.named or is_named:
                lists.append(found)
    texts = [x for x in files if names.suffix(x.name) == "txt" and x.size <= most]
    for file in (x for x in texts if is_named_for_codes(x.name)):
        with suppress(DatasetError):
            if found_by_ids := _by_ids(file, texts, images):
                lists = [*(x for x in lists if x.file != file), found_by_ids]
    return lists, errors
