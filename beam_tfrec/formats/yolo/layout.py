"""A YOLO dataset's layout."""

from collections.abc import Iterator
from typing import Literal

from beam_tfrec.formats.shared.image_files import ImageLayout
from beam_tfrec.formats.shared.shapes import Units
from beam_tfrec.formats.yolo.row_shape import MEANINGS
from beam_tfrec.formats.yolo.rows import Shape
from beam_tfrec.layout import some_paths

Unlabelled = Literal["background", "skip"]


class YoloLayout(ImageLayout, frozen=True, kw_only=True, tag="yolo"):
    settings: list[str] = []  # the files that gave the splits or the names
    listed_in: str | None = None  # the folder of the lists' images, whatever paths they give
    folder_classes: dict[str, str] = {}  # for folders whose labels have a list of their own
    row_class: Literal["index", "name"] = "index"
    row_shape: Shape = "center"
    keypoints: list[str] = []  # their names, where rows have them
    box_units: Units = "fractions"
    has_confidence: bool = False
    unlabelled: Unlabelled = "background"

    def paths(self) -> Iterator[str]:
        yield from (*super().paths(), *self.folder_classes.values())

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if self.listed_in is not None:
            yield "Listed images", f"by file name, in {some_paths([self.listed_in])}"
        if self.folder_classes:
            yield "Other classes", some_paths(sorted(set(self.folder_classes.values())))
        yield "Rows", f"a class's {self.row_class}, {MEANINGS[self.row_shape]}, in {self.box_units}"
        if self.keypoints:
            yield "Keypoints", f"{len(self.keypoints)} an object"
        yield "No label file", "skipped" if self.unlabelled == "skip" else "a background image"
