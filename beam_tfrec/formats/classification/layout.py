"""Where an image's class comes from: its folder, its name or a list."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.image_files import ImageLayout
from beam_tfrec.layout import some_paths

Column = str | int  # its name, or its number from 1
# "gaps" are spaces too, but a single one after the first is part of the label.
SPACED = ("spaces", "gaps")


class Columns(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How one list is read. With no labels, it gives only splits, unless it `describes`."""

    image: Column
    label: Column | None = None
    one_hot: bool = False  # each other column is a class
    not_classes: tuple[Column, ...] = ()  # the exceptions to `one_hot`
    multi_label: bool = False
    tag_separator: str | None = None  # between the labels in one cell
    describes: bool = False  # it has columns to keep, or to group by
    split: Column | None = None
    split_codes: tuple[tuple[str, str], ...] = ()  # cells there, in lower case, with their splits
    ids_in: str | None = None  # a list of ids and paths, if `image` holds those ids
    separator: str = ","  # a character, or one of SPACED
    first_line: int = 1  # the heading's, or else the first row's
    unnamed_columns: int = 0  # how many there are, if there is no heading
    id_digits: int = 0  # a spreadsheet saves the id of 007.png as 7
    id_prefix: str = ""  # of every file's name, and of no id
    decimal: Literal[".", ","] = "."  # in the columns that are kept
    thousands: Literal[".", ",", "none"] | None = None

    def __post_init__(self) -> None:
        if len(self.separator) != 1 and self.separator not in SPACED:
            raise ValueError(f"`separator` has to be one character, {' or '.join(SPACED)}")

    @property
    def has_labels(self) -> bool:
        return self.one_hot or self.label is not None

    @property
    def has_samples(self) -> bool:
        return self.has_labels or self.describes

    @property
    def source(self) -> str:
        source = "a column for each class" if self.one_hot else f"column {self.label}"
        return f"{source}, cut at {self.tag_separator!r}" if self.tag_separator else source

    @property
    def split_source(self) -> str:
        codes = ", ".join(f"{code} is {split}" for code, split in self.split_codes)
        return f"column {self.split}" + f" ({codes})" * bool(codes)

    def describe(self) -> str:
        return self.source + ", any number an image" * self.multi_label

    def image_path(self, cell: str) -> str:
        return (
            self.id_prefix + cell.zfill(self.id_digits) if cell.isdecimal() else names.as_path(cell)
        )


class ListLayout(ImageLayout, frozen=True, kw_only=True):
    """Images, and any lists that name them."""

    columns: dict[str, Columns] = {}  # for each of `annotations`
    keep_columns: tuple[str, ...] = ()  # unless --keep_columns is given

    def __post_init__(self) -> None:
        if self.columns.keys() != set(self.annotations):
            raise ValueError("`columns` and `annotations` have to name the same lists")

    def paths(self) -> Iterator[str]:
        yield from super().paths()
        yield from (x.ids_in for x in self.columns.values() if x.ids_in)

    def describe(self) -> Iterator[tuple[str, str]]:
        lines = dict(super().describe())
        if columns := sorted({x.split_source for x in self.columns.values() if x.split}):
            lines["Splits"] = "; ".join(columns + [lines["Splits"]] * bool(self.splits))
        yield from lines.items()


class ClassificationLayout(ListLayout, frozen=True, kw_only=True, tag="classification"):
    """A split may be a glob: */train for folders inside the classes', or train_* for files."""

    class_folders: list[str] = []  # globs
    label_pattern: str | None = None  # for images outside those
    class_names: dict[str, str] = {}  # for the labels that stand for another name
    unlabelled: list[str] = []  # folders whose images have no class unless a list gives one

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            re.compile(self.label_pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"`label_pattern` is no regular expression ({error})") from None

    def paths(self) -> Iterator[str]:
        return (path for path in super().paths() if "*" not in path)

    def describe(self) -> Iterator[tuple[str, str]]:
        sources = [f"the folders {some_paths(self.class_folders)}"] if self.class_folders else []
        if self.label_pattern:
            sources += ["file names" if sources else f"file names, by {self.label_pattern}"]
        sources += sorted({x.describe() for x in self.columns.values() if x.has_labels})
        yield "Labels", "; ".join(sources)
        if self.class_names:
            yield "Renamed", some_paths(f"{x} to {y}" for x, y in self.class_names.items())
        yield from super().describe()
        if self.unlabelled:
            yield "Unlabelled", some_paths(self.unlabelled)


def matching_folder(folder: str, globs: Iterable[str]) -> str | None:
    """The innermost folder, at or above this one, that a glob matches."""
    parts = folder.split("/") if folder else []
    depths = (
        len(pattern)
        for pattern in (glob.strip("/").split("/") for glob in globs)
        if len(pattern) <= len(parts)
        and all(x == y or fnmatchcase(x, y) for x, y in zip(parts, pattern, strict=False))
    )
    return "/".join(parts[: max(depths, default=0)]) or None


def label_in_name(path: str, pattern: str) -> str | None:
    match = re.search(pattern, path if "/" in pattern else names.base_name(path))
    return match and (match.groupdict().get("label") or next(filter(None, match.groups()), None))
