"""Which files are masks, whose they are, and what their values mean."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

from msgspec import Struct

from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.image_files import ImageLayout
from beam_tfrec.layout import some_paths

Values = Literal["ids", "colours"]
Unlisted = Literal["ask", "ignore", "nearest"]


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    return re.compile("(.+)".join(map(re.escape, pattern.split("*", 1))), re.IGNORECASE)


def key_of(path: str, pattern: str) -> str | None:
    """What stands for the `*`, if the file's name fits a pattern such as `*_mask.png`."""
    match = _expression(pattern).fullmatch(f"{names.stem(path)}.{names.suffix(path)}")
    return match[match.lastindex or 0] if match else None


class Legend(Struct, frozen=True, forbid_unknown_fields=True):
    values: Values
    # Each value's class, or "" to ignore it. With none, each value is a class of that name.
    names: dict[str, str]
    unlisted: Unlisted = "ask"
    source: str | None = None  # the dataset's own list

    def describe(self) -> str:
        some = some_paths(f"{value} is {name or 'ignored'}" for value, name in self.names.items())
        return f"{self.values}: {some if any(self.names.values()) else 'each is a class'}"


class Masks(Struct, forbid_unknown_fields=True):
    """Those that are packed with their images."""

    column: str
    legend: Legend

    def describe(self) -> Iterator[tuple[str, str]]:
        yield "Masks", self.column
        yield "Values", self.legend.describe()


class MaskFiles(Struct, frozen=True, forbid_unknown_fields=True):
    folders: list[str]
    names: str = "*.png"
    image_names: str = "*"  # without an extension


class SegmentationLayout(ImageLayout, frozen=True, kw_only=True, tag="segmentation"):
    masks: list[MaskFiles] = []
    values: Values = "ids"
    legend: dict[str, str] = {}
    unlisted: Unlisted = "ask"

    @property
    def meaning(self) -> Legend:
        return Legend(self.values, self.legend, self.unlisted, self.classes)

    def paths(self) -> Iterator[str]:
        yield from super().paths()
        yield from (folder for files in self.masks for folder in files.folders)

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        found = (f"{x.names} in {some_paths(x.folders)}" for x in self.masks)
        yield "Masks", "; ".join(found)
        yield "Values", self.meaning.describe()
