"""A CSV file with one box a row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.features.validation import read_image
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.csv_boxes import box_columns, box_order
from beam_tfrec.formats.csv_boxes.box_columns import Columns
from beam_tfrec.formats.csv_boxes.box_sheet import Sheet
from beam_tfrec.formats.shared import class_lists, delimited, names, pairing, text
from beam_tfrec.formats.shared.delimited import Row
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.listing import Role, Tree
from beam_tfrec.formats.shared.places import by_name
from beam_tfrec.formats.shared.specimens import Specimens
from beam_tfrec.model import Box, Draft, File, Finding, Item, Sample, Work
from beam_tfrec.options import Options
from beam_tfrec.splits import split_of_file, written_split

_DESCRIPTIONS = r".*class-descriptions.*\.csv"
_FIFTYONE_DESCRIPTIONS = "/metadata/classes.csv"
_NUMBER = re.compile(r"-?\d+([.,]\d*)?")
_SPECIMENS = 256  # enough that some belong to each of several files
_IMAGES_MEASURED = 32


def _in_fractions(boxes: list[Box]) -> bool:
    """Whether most boxes are. Validation rejects the images whose boxes are in the other unit."""
    largest = [max(box.xmin, box.ymin, box.xmax, box.ymax) for box in boxes]
    pixels = sum(edge > 2 for edge in largest)
    fractions = sum(
        edge <= 2 and any(x % 1 for x in (box.xmin, box.ymin, box.xmax, box.ymax))
        for edge, box in zip(largest, boxes, strict=True)
    )
    return fractions > pixels or max(largest, default=2) <= 1


def _repeats_boxes(file: File, others: set[str]) -> bool:
    """Open Images' files of masks do, under their own names and under FiftyOne's."""
    if names.base_name(file.name) == "segmentations.csv":
        return file.name.removesuffix("segmentations.csv") + "detections.csv" in others
    return file.name.lower().endswith("object-segmentation.csv")


def _display_names(file: File) -> Iterator[tuple[str, str]]:
    """Open Images writes /m/01yrx for Cat. Another tool's classes.csv gives a name's number."""
    for _, cells in delimited.rows(text.read_text(file), file.name):
        id, *others = sorted(filter(None, cells), key=lambda cell: not cell.startswith("/"))
        if others and (id.startswith("/") or re.fullmatch(_DESCRIPTIONS, file.name)):
            yield id, others[0]


def _starts_as_boxes(file: File) -> bool:
    """Faults further down, or in the encoding, are left for the full reading to report."""
    content = text.decode(text.read_index_file(file), errors="replace")
    with suppress(DatasetError):  # prose need not pair its quotation marks
        for _, cells in islice(delimited.rows(content, file.name), delimited.TITLE_ROWS):
            if box_columns.by_heading(cells, {}) or box_columns.by_content(cells):
                return True
    return False


def _guess_class(source: str, heading: list[str], columns: Columns) -> list[Finding]:
    """The only column that is nothing else is the class."""
    others = box_columns.class_candidates(heading, columns)
    if len(others) > 1:
        choices = ", ".join(heading[index] for index in others)
        raise DatasetError(
            f"{source}: which of {choices} is the class? Say so with --columns=class=NAME."
        )
    if not others:
        return []
    [columns["class"]] = others
    detail = (
        f"Column {others[0] + 1} ({heading[others[0]]!r}), the only one left, was read as the class"
    )
    return [finding("column_guessed", source, detail)]


class CsvBoxes(ImageFiles):
    looks_for = "a .csv file with an image's name and a box in each row, and the images"
    annotation_names = re.compile(r"(?i).*\.(csv|tsv|txt)")
    side_names = re.compile(rf"{class_lists.OWN_LIST.pattern}|{_DESCRIPTIONS}")
    rounds = pairing.BY_NAME

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.images = Specimens(_SPECIMENS)

    def route(self, file: File, roles: set[Role], tree: Tree) -> Work | File | None:
        if f"/{file.name}".endswith(_FIFTYONE_DESCRIPTIONS):
            tree.side_files.append(file)
            return None
        routed = super().route(file, roles, tree)
        if isinstance(routed, File):
            self.images.offer(file)
        return routed

    def find_work(self, tree: Tree) -> Iterator[Item]:
        descriptions = [file for file in tree.side_files if names.suffix(file.name) == "csv"]
        self.display_names = dict(pair for file in descriptions for pair in _display_names(file))
        found = {file.name for file in tree.annotations}
        masks = [file for file in tree.annotations if _repeats_boxes(file, found)]
        sheets = [x for x in tree.annotations if x not in masks and names.suffix(x.name) != "txt"]
        self.files = sheets or tree.annotations
        for file in masks if sheets else ():
            yield finding("file_ignored", file.name, "It describes masks, and repeats their boxes")
        yield from self.own_classes(tree)
        yield from map(Work, self.files)

    def _sheet(self, file: File, findings: list[Finding]) -> Sheet | None:
        options = self.options
        asked_for = options.columns or file.path in (options.input, options.annotations)
        if names.suffix(file.name) == "txt" and not asked_for and not _starts_as_boxes(file):
            return None
        rows = list(delimited.rows(text.read_text(file), file.name))
        given = options.columns or {}
        for index, (_, cells) in enumerate(islice(rows, delimited.TITLE_ROWS)):
            if columns := box_columns.by_heading(cells, given):
                is_data = any(
                    _NUMBER.fullmatch(cells[i]) or names.is_image(cells[i])
                    for i in columns.values()
                )
                if "class" not in columns:
                    findings += _guess_class(file.name, cells, columns)
                body = [row for row in rows[index + (not is_data) :] if is_data or row[1] != cells]
                assumed = box_columns.is_order_assumed(cells, columns, given)
                return Sheet(columns, body, len(cells), order_assumed=assumed)
            if not given and (columns := box_columns.by_content(cells)):
                # Rows with a number for a class, or with no box, do not show the order.
                start = next(i for i, row in enumerate(rows) if names.is_image(row[1][0]))
                return Sheet(columns, rows[start:], len(cells), order_assumed=True)
        if len(self.files) == 1:
            first = rows[0][1] if rows else []
            raise DatasetError(
                f"{file.name} has no heading that names an image and a box; it starts with "
                f"{first[:12]}. Name or number the columns, as in {box_order.EXAMPLE}. A list "
                "of images and labels is for pipelines.classification, any other table for "
                "pipelines.table."
            )
        return None

    @cached_property
    def _boxed_classes(self) -> set[str]:
        """Those of all files. They are read again for this, so only a row with no box asks."""
        sheets = filter(None, (self._sheet(file, []) for file in self.files))
        return {name for sheet in sheets for name in sheet.boxed_classes()}

    def _background_class(self, sheet: Sheet, rows: list[Row]) -> str | None:
        """A class such as `No finding`, if the image has only rows of classes that have no box."""
        if any(sheet.has_box(row) for _, row in rows):
            return None
        named = {sheet.cell(row, "class") for _, row in rows} - {""}
        if named and self._boxed_classes and named.isdisjoint(self._boxed_classes):
            return min(named)
        return None

    def parse(self, file: File) -> Iterator[Item]:
        findings: list[Finding] = []
        sheet = self._sheet(file, findings)
        yield from findings
        if sheet is None:
            yield finding("file_ignored", file.name, "No heading names an image and a box")
            return
        sheet.refuse_doubtful_points(file.name)
        images = defaultdict(list)
        for row in sheet.rows:
            path = names.as_path(sheet.cell(row[1], "filename"))
            images[path, sheet.cell(row[1], "split")].append(row)
        drafts = [
            Draft(self._sample(file, sheet, rows, path, split), path)
            for (path, split), rows in images.items()
        ]
        boxes = [box for draft in drafts for box in draft.sample.boxes]
        fractions = _in_fractions(boxes)
        if sheet.order_assumed:
            framed = ((box, (1, 1)) for box in boxes) if fractions else self._framed(drafts)
            yield from box_order.check(file.name, sheet, boxes, framed)
        for draft in drafts:
            yield replace(draft, sample=replace(draft.sample, fractions=fractions))

    def _framed(self, drafts: list[Draft]) -> Iterator[box_order.Framed]:
        """The boxes whose image's size is declared, or can be read from a specimen."""
        specimens = defaultdict(list)
        for image in self.images.files:
            specimens[pairing.stem_key(image)].append(image)
        for sample in (draft.sample for draft in drafts if draft.sample.width):
            yield from ((box, (sample.width, sample.height)) for box in sample.boxes)
        unsized = (x for x in drafts if not x.sample.width and pairing.stem_key(x) in specimens)
        for draft in islice(unsized, _IMAGES_MEASURED):
            _, fitting = self.choose_image(draft, by_name(specimens[pairing.stem_key(draft)]))
            for image in fitting[:1]:
                with suppress(Rejection):  # validation reports it
                    size = read_image(image)[1].upright_size
                    yield from ((box, size) for box in draft.sample.boxes)

    def _sample(self, file: File, sheet: Sheet, rows: list[Row], path: str, split: str) -> Sample:
        named = written_split(split) or split_of_file(file.name)
        width, height = sheet.size(rows[0][1])
        sample = Sample(
            file.name, path, splits=(named,) if named else (), width=width, height=height
        )
        boxes = []
        for line, row in rows:
            try:
                if edges := sheet.edges(row):
                    boxes.append(self._box(sheet, row, edges))
                    if sheet.has_polygons:
                        sample = flag(sample, "box_from_polygon", f"Line {line} is a polygon")
            except Rejection as rejection:
                if not (name := self._background_class(sheet, rows)):
                    return flag(sample, rejection.code, f"Line {line}: {rejection.detail}")
                detail = f"Its class is {name!r}, which has a box in no row"
                sample = flag(sample, "class_as_background", detail)
                break
        if not width and "width" in sheet.columns:
            sample = flag(sample, "size_missing", "Its size is missing or 0")
        return replace(sample, boxes=tuple(boxes))

    def _box(self, sheet: Sheet, row: list[str], edges: tuple[float, float, float, float]) -> Box:
        name = sheet.cell(row, "class") if "class" in sheet.columns else "object"
        if not name:
            raise text.malformed("the class is missing")
        return Box(
            self.display_names.get(name, name),
            *edges,
            difficult=text.truth(sheet.cell(row, "difficult")),
            truncated=text.truth(sheet.cell(row, "truncated")),
            crowd=text.truth(sheet.cell(row, "is_crowd")),
        )
