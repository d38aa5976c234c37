"""A CSV file with one box a row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.csv_boxes import columns, detection
from beam_tfrec.formats.csv_boxes.table import Table, TableLayout, read_table
from beam_tfrec.formats.shared import delimited, index_files, names, shapes, text
from beam_tfrec.formats.shared.delimited import Row
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.format import own_class_list
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout, no_images
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, some_paths
from beam_tfrec.model import Annotation, Box, File, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import written_split

_DESCRIPTIONS = r".*class-descriptions.*\.csv"
_FIFTYONE_DESCRIPTIONS = "/metadata/classes.csv"


class CsvBoxesLayout(ImageLayout, frozen=True, kw_only=True, tag="csv_boxes"):
    tables: dict[str, TableLayout] = {}  # for each of the annotation files
    class_descriptions: list[str] = []  # Open Images' names for its classes' codes

    def __post_init__(self) -> None:
        if lacking := set(self.annotations) - self.tables.keys():
            raise ValueError(f"`tables` says nothing of {min(lacking)}")

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        files = defaultdict(list)
        for path in self.annotations:
            files[self.tables[path].describe()].append(path)
        for words, paths in files.items():
            yield "Columns", words if len(files) == 1 else f"{words} ({some_paths(paths)})"


def _repeats_boxes(name: str, others: set[str]) -> bool:
    """Open Images' files of masks do, under their own names and under FiftyOne's."""
    if names.base_name(name) == "segmentations.csv":
        return name.removesuffix("segmentations.csv") + "detections.csv" in others
    return name.lower().endswith("object-segmentation.csv") and len(others) > 1


def _descriptions(tree: Tree) -> Iterator[str]:
    for file in tree.side_files(rf"{_DESCRIPTIONS}|classes\.csv"):
        if re.fullmatch(_DESCRIPTIONS, file.name) or f"/{file.name}".endswith(
            _FIFTYONE_DESCRIPTIONS
        ):
            yield file.name


def _display_names(file: File) -> Iterator[tuple[str, str]]:
    """Open Images writes /m/01yrx for Cat. Another tool's classes.csv gives a name's number."""
    for _, cells in delimited.rows(text.read_text(file), file.name):
        id, *others = sorted(filter(None, cells), key=lambda cell: not cell.startswith("/"))
        if others and (id.startswith("/") or re.fullmatch(_DESCRIPTIONS, file.name)):
            yield id, others[0]


def _find_tables(tree: Tree, options: Options) -> dict[File, TableLayout]:
    """Text files count only if no .csv or .tsv has boxes, and odd columns if no file has plain."""
    given = options.columns or {}
    for files in (tree.files("csv", "tsv"), tree.files("txt")):
        if options.format or index_files.may_hold(files, lambda x: detection.glance(x, given)):
            if found := index_files.examine(files, lambda x: detection.glance(x, given)):
                others = [file for file in files if given and file not in found]
                unguided = index_files.examine(others, lambda x: detection.glance(x, {}))
                found |= {file: x for file, x in unguided.items() if x.has_heading}
                return {k: x for k, x in found.items() if detection.is_plain(x, given)} or found
    return {}


def _has_evidence(file: File, layout: TableLayout, tree: Tree) -> bool:
    """Any table may have an `id`, an `x` and a `width`, and one-hot labels are four numbers too."""
    table = detection.first_rows(file, layout)
    listed = {names.as_path(table.cell(row, "filename")) for _, row in table.rows}
    stems = {names.stem(image.name) for image in tree.files("image")}
    is_large = len(tree.files("image")) < tree.kinds()["image"] and layout.has_heading
    names_images = any(names.is_image(x) or names.stem(x) in stems for x in listed) or is_large
    return names_images and (layout.has_heading or "class" in layout.columns)


def _no_heading(file: File) -> DatasetError:
    return DatasetError(
        f"{file.name} has no heading that names an image and a box. Name or number the columns, "
        "as in --columns=filename=1,class=2,xmin=3,ymin=4,xmax=5,ymax=6."
    )


class CsvBoxes(ImageFiles[CsvBoxesLayout]):
    layout_type, task, kinds = CsvBoxesLayout, "detection", ("image", "csv", "tsv")
    reads_split_lists = True
    looks_for = "a .csv file with an image's name and a box in each row, and the images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        found = _find_tables(tree, options)
        if not options.format and not options.columns:
            if not any(_has_evidence(file, layout, tree) for file, layout in found.items()):
                return []
        if not found:
            for file in tree.files("csv", "tsv") if options.format else ():
                if options.columns or detection.may_have_boxes(file):
                    raise _no_heading(file)
            return []
        if not (images := tree.folders("image")):
            raise no_images(tree)
        every = {file.name for file in found}
        masks = sorted(name for name in every if _repeats_boxes(name, every))
        files = sorted((x for x in found if x.name not in masks), key=lambda file: file.name)
        tables = {x.name: detection.settle(x, found[x], tree, options) for x in files}
        used = {x.cell(row, "class") for x in tables.values() for _, row in x.rows}
        layout = CsvBoxesLayout(
            images=tops(images),
            annotations=list(tables),
            splits=index_files.with_image_folders(index_files.splits_of(tables), images),
            classes=own_class_list(tree, options, used, cls.task, found),
            ignored=dict.fromkeys(masks, "It describes masks, and repeats their boxes"),
            tables={name: table.layout for name, table in tables.items()},
            class_descriptions=list(_descriptions(tree)),
        )
        return [Reading(layout)]

    def __init__(self, layout: CsvBoxesLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self.side_files.update(layout.class_descriptions)
        descriptions = map(tree.file, layout.class_descriptions)
        self._display_names = dict(pair for file in descriptions for pair in _display_names(file))
        self._files = list(map(tree.file, layout.annotations))

    def _table(self, file: File) -> Table:
        return read_table(file.name, text.read_text(file), self.layout.tables[file.name])

    @cached_property
    def _boxed_classes(self) -> set[str]:
        """Those of all files. They are read again for this, so only a row with no box asks."""
        tables = map(self._table, self._files)
        return {x.cell(row, "class") for x in tables for _, row in x.rows if x.has_box(row)}

    def _background_class(self, table: Table, rows: list[Row]) -> str | None:
        """A class such as `No finding`, if the image has only rows of classes that have no box."""
        if any(table.has_box(row) for _, row in rows):
            return None
        named = {table.cell(row, "class") for _, row in rows} - {""}
        if named and self._boxed_classes and named.isdisjoint(self._boxed_classes):
            return min(named)
        return None

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        table = self._table(file)
        if not table.layout.decimal:
            text.decimal_mark(table.number_cells(), file.name)  # it asks, if later rows need one
        images = defaultdict(list)
        for row in table.rows:
            path = names.as_path(table.cell(row[1], "filename"))
            images[path, table.cell(row[1], "split")].append(row)
        samples = [self._sample(table, rows, *key) for key, rows in images.items()]
        units = shapes.units_of((x.xmin, x.ymin, x.xmax, x.ymax) for y in samples for x in y.boxes)
        if units and units != table.layout.box_units and "box_units" not in self.layout.flags:
            raise shapes.other_units(file.name, units)
        for name in table.other_columns():
            yield finding("field_ignored", file.name, f"The column {name!r} is not read")
        yield from (Annotation(sample, sample.where) for sample in samples)

    def _sample(self, table: Table, rows: list[Row], path: str, split: str) -> Sample:
        named = split != columns.UNASSIGNED and written_split(split)
        width, height = table.size(rows[0][1])
        sample = Sample(
            table.source,
            path,
            splits=(named,) if named else self.splits.get(table.source) or (),
            fractions=table.layout.box_units == "fractions",
            width=width,
            height=height,
        )
        boxes: list[Box] = []
        for line, row in rows:
            try:
                boxes += (found := [self._box(table, row, *box) for box in table.boxes(row)])
                if found and table.has_polygons:
                    sample = flag(sample, "box_from_polygon", f"Line {line} is a polygon")
            except Rejection as rejection:
                if not (name := self._background_class(table, rows)):
                    return flag(sample, rejection.code, f"Line {line}: {rejection.detail}")
                detail = f"Its class is {name!r}, which has a box in no row"
                sample = flag(sample, "class_as_background", detail)
                break
        if not width and "width" in table.columns:
            sample = flag(sample, "size_missing", "Its size is missing or 0")
        return replace(sample, boxes=tuple(boxes))

    def _box(self, table: Table, row: list[str], name: str, edges: shapes.Edges) -> Box:
        if not name:
            raise text.malformed("the class is missing")
        box = Box(self._display_names.get(name, name), *edges)
        return replace(box, **table.flags(row)) if table.has_flags else box
