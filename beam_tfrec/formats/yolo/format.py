"""Reading a YOLO dataset by its layout."""

from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.features.strokes import Stroke, segmentation
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.format import classes_file
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.nearness import marks_of
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.yolo import detection, pose, rows
from beam_tfrec.formats.yolo.layout import YoloLayout
from beam_tfrec.formats.yolo.settings import Names, read_names
from beam_tfrec.formats.yolo.splits import listed_images
from beam_tfrec.layout import PathMap, Reading
from beam_tfrec.model import Annotation, Box, Classes, File, Item, Sample, SplitLine, Unpaired
from beam_tfrec.options import Options


def _class_name(row: rows.Row, listed: Names | None) -> str:
    if listed and isinstance(row.label, int) and row.label in listed.by_index:
        return listed.by_index[row.label]
    if listed is None or row.label in listed.by_index.values():
        return str(row.label)
    if isinstance(row.label, str):
        cause = "is not among the names"
    elif row.label < max(listed.by_index, default=0):
        cause = "has no name"
    else:
        cause = f"is past the {len(listed.by_index)} names"
    detail = f"Line {row.line}: class {row.label!r} {cause} in {listed.source}"
    raise Rejection("class_unknown", detail)


class Yolo(ImageFiles[YoloLayout]):
    layout_type, task, kinds, label_kind = YoloLayout, "detection", ("image", "txt"), "txt"
    reads_split_lists = has_file_each = True
    looks_for = "YOLO .txt label files and their images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return detection.detect(tree, options)

    def __init__(self, layout: YoloLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self._lists = [
            (split, path)
            for split, paths in layout.splits.items()
            for path in paths
            if names.suffix(path) in ("txt", "list")
        ]
        others = {
            x: [y for y in own if (x, y) not in self._lists] for x, own in layout.splits.items()
        }
        self.use_lists(others, layout.annotations, tree)
        self.listed_folders = ("",) if self._lists else ()
        sources = ({"": layout.classes} if layout.classes else {}) | layout.folder_classes
        self._names = {path: read_names(tree.file(path)) for path in sorted({*sources.values()})}
        self.side_files |= {*layout.settings, *self._names, *(path for _, path in self._lists)}
        if not sources and (given := classes_file(options)):
            sources, self._names = {"": given.name}, {given.name: read_names(given)}
        self._names_of = PathMap({folder: self._names[path] for folder, path in sources.items()})
        self._xml_folders = [x for x in tree.folders("xml") if x in self.annotations]
        self._input = tree.input if self._xml_folders else tree.input.without_members()

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        layout = self.layout
        yield from self.lists.lines(tree)
        yield from (listed.classes() for listed in self._names.values())
        source = next(iter(layout.annotations), "") or "."
        if not self._names and layout.row_class == "index":
            yield finding("class_names_missing", source, "No class has a name")
        if layout.row_shape == "pose" and not layout.keypoints:
            yield finding("field_ignored", source, "Rows have keypoints after their box")
        if layout.has_confidence:
            yield finding("field_ignored", source, "Rows have a sixth value, such as a confidence")
        holders = [
            {above for x in tree.folders(kind) if x in own for above in names.upwards(x)}
            for kind, own in (("image", self.images), ("txt", self.annotations))
        ]
        for split, path in self._lists:
            # A list divides the nearest folder above it that has both images and labels.
            top = next((x for x in names.upwards(path) if all(x in y for y in holders)), "")
            for image in listed_images(tree.file(path)):
                moved = f"{layout.listed_in}/{names.base_name(image)}".lstrip("/")
                yield SplitLine(
                    image if layout.listed_in is None else moved, split, path, top and f"{top}/"
                )

    def _with_boxes(self, sample: Sample, found: list[rows.Row], listed: Names | None) -> Sample:
        shape, boxes, repeats = self.layout.row_shape, {}, []
        points = tuple(self.layout.keypoints) if shape == "pose" else ()
        if sample.fractions and shape != "pose":
            found = rows.specks_as_polygons(found)
        for row in found:
            edges, name = rows.edges(row, shape), _class_name(row, listed)
            if (key := (name, *row.values)) in boxes:
                repeats.append(row.line)  # Ultralytics drops them too
            elif points:
                boxes[key] = Box(name, *edges, keypoints=pose.keypoints(row, len(points)))
            elif not rows.is_polygon(row, shape):
                boxes[key] = Box(name, *edges)
            elif self.options.masks:
                outline = Stroke("polygon", row.values, sample.fractions)
                boxes[key] = Box(name, *edges, segmentation=segmentation([outline]))
            else:
                sample = flag(sample, "box_from_polygon", f"Line {row.line} is a polygon")
                boxes[key] = Box(name, *edges)
        if repeats:
            detail = f"Line {repeats[0]} repeats an earlier row ({len(repeats):,} in all)"
            sample = flag(sample, "box_repeated", detail)
        return replace(sample, boxes=tuple(boxes.values()), keypoint_names=points)

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        sample = Sample(file.name, fractions=self.layout.box_units == "fractions")
        listed = self._names_of.get(file.name)
        try:
            sample = self._with_boxes(sample, found := list(rows.read(file)), listed)
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
        else:
            if not listed and (indexes := {x.label for x in found if isinstance(x.label, int)}):
                yield Classes("", tuple((index + 1, str(index)) for index in sorted(indexes)))
        yield Annotation(sample, names.base_name(file.name))

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        alone = replace(sample, findings=(), annotated=False)
        return flag(alone, "label_without_image", "No image has its name")

    def _has_xml(self, image: File) -> bool:
        """labelImg saves in whichever format its button shows."""
        marks, stem = marks_of(names.folder_of(image.name)), names.stem(image.name)
        near = [x for x in self._xml_folders if marks_of(x) == marks] or self._xml_folders[:1]
        return any(self._input.find(f"{folder}/{stem}.xml".lstrip("/")) for folder in near)

    def without_annotation(self, image: File) -> Sample:
        sample = Sample(image.name, file=image, annotated=False)
        if self.layout.unlabelled == "skip":
            return flag(sample, "annotation_missing", "The image has no label file")
        if self._has_xml(image):
            return flag(sample, "annotation_missing", "Its labels are in XML, for pipelines.voc")
        return flag(sample, "label_file_missing", "The image has no label file")
