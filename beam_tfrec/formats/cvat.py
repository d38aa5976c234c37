"""CVAT for images: one XML file with the shapes and tags of many images."""

import io
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

from lxml import etree

from beam_tfrec.errors import DatasetError
from beam_tfrec.features.keypoints import HIDDEN, VISIBLE
from beam_tfrec.features.strokes import Stroke
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import class_lists, figures, index_files, names, shapes, text
from beam_tfrec.formats.shared.figures import Figure, Point
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.format import Role
from beam_tfrec.formats.shared.image_files import no_images
from beam_tfrec.formats.shared.labelling_tools import Drawing, LabellingTool, ToolLayout, content_of
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import Reading
from beam_tfrec.model import Annotation, File, Finding, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import written_split

Element = Any
_CUBOID = [
    f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"
]
_AREAS = ("rectangle", "polygon", "polyline", "ellipse", "mask", "cuboid", "skeleton")
# For each content, the types of the labels that are its classes.
_CLASS_TYPES = {
    "objects": ("", "any", *_AREAS),
    "poses": (),
    "dots": ("", "any", "points"),
    **dict.fromkeys(("label", "labels"), ("", "any", "tag")),
}


class CvatLayout(ToolLayout, frozen=True, kw_only=True, tag="cvat"):
    pass


def _is_cvat(file: File) -> bool | None:
    start = head(file)
    has_images = b"<image " in start or b"<meta>" in start
    return (b"<annotations" in start and has_images and b"<track " not in start) or None


def _elements(file: File) -> Iterator[Element]:
    """<meta>, then each <image>. Each is freed once the next is asked for."""
    data = io.BytesIO(text.read_index_file(file).lstrip())
    events = etree.iterparse(
        data, tag=("meta", "image", "track"), resolve_entities=False, remove_comments=True
    )
    try:
        for _, element in events:
            if element.tag == "track":
                raise DatasetError(
                    f"{file.name} is CVAT's format for video, which is not read: "
                    "export CVAT for images."
                )
            yield element
            element.clear()
    except etree.XMLSyntaxError as error:
        raise DatasetError(f"{file.name}: The XML is malformed: {error.msg}.") from None


def _numbers(shape: Element, *keys: str) -> list[float]:
    return text.numbers(list(map(shape.get, keys)), keys)


def _points(shape: Element) -> list[float]:
    values = shape.get("points", "").strip("; ").replace(";", ",").split(",")
    if len(values) % 2:
        raise text.malformed("`points` is not a list of x and y")
    return text.numbers(values, repeat("a coordinate"))


def _keypoints(shape: Element) -> list[Point]:
    values, visibility = _points(shape), HIDDEN if text.truth(shape.get("occluded")) else VISIBLE
    return list(zip(values[::2], values[1::2], repeat(visibility)))


def _label(shape: Element) -> str:
    if label := str(shape.get("label", "")).strip():
        return label
    raise text.malformed("it has no label")


def _stroke(shape: Element, angle: float) -> Stroke | None:
    """None for a shape that has no area."""
    if shape.tag == "mask":
        box = _numbers(shape, "left", "top", "width", "height")
        runs = list(map(int, text.numbers(shape.get("rle", "").split(","), repeat("a run"))))
        return Stroke("patch", list(shapes.edges(box, "corner_and_size")), runs=runs)
    if shape.tag == "polyline":
        return Stroke("line", _points(shape))
    if shape.tag == "box":
        points = figures.rectangle(*_numbers(shape, "xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "ellipse":
        points = figures.ellipse(*_numbers(shape, "cx", "cy", "rx", "ry"))
    elif shape.tag != "polygon" or len(points := _points(shape)) < 6:
        return None
    return Stroke("polygon", figures.turned(points, angle) if angle else points)


def _figure(shape: Element) -> Figure:
    group, angle = shape.get("group_id", "").lstrip("0"), shapes.degrees(shape.get("rotation"))
    figure = Figure(_label(shape), group)
    if shape.tag == "skeleton":
        shown = (x for x in shape.iterfind("points") if not text.truth(x.get("outside")))
        keypoints = {_label(x): _keypoints(x)[0] for x in shown}
        points = [value for point in keypoints.values() for value in point[:2]]
        return (
            figure._replace(edges=shapes.around_polygon(points), keypoints=keypoints)
            if points
            else figure
        )
    if shape.tag == "points":
        return figures.of_points(figure, _keypoints(shape))
    if shape.tag == "cuboid":
        return figure._replace(edges=shapes.around_polygon(_numbers(shape, *_CUBOID)))
    if stroke := _stroke(shape, angle):
        return figure._replace(edges=shapes.around_polygon(stroke.points), stroke=stroke)
    return figure


def _other_fields(shape: Element) -> Iterator[str]:
    for attribute in shape.iter("attribute"):
        yield f"Shapes or tags have the attribute {attribute.get('name')!r}"
    if shape.tag != "points" and text.truth(shape.get("occluded")):
        yield "Shapes have the field 'occluded'"
    if shape.tag == "cuboid":
        yield "Cuboids have corners besides their box"


def _as_grouped(drawn: list[tuple[Element, Figure]]) -> Iterator[Figure]:
    """A box frames the outlines of its group. Several boxes or skeletons are as many objects."""
    counts = Counter((shape.tag, x.label, x.group) for shape, x in drawn)
    outlined = {(x.label, x.group) for shape, x in drawn if x.stroke and shape.tag != "box"}
    for shape, figure in drawn:
        key = figure.label, figure.group
        if shape.tag in ("box", "skeleton") and counts[shape.tag, *key] > 1:
            yield figure._replace(group="")
        elif shape.tag == "box" and figure.group and key in outlined:
            yield figure._replace(stroke=None)
        else:
            yield figure


def _drawing(image: Element) -> Drawing:
    drawn, tags, fields = [], set(), set[str]()
    for shape in image.iterchildren(etree.Element):
        try:
            if shape.tag == "tag":
                tags.add(_label(shape))
            else:
                drawn.append((shape, _figure(shape)))
        except Rejection as rejection:
            raise text.malformed(f"Line {shape.sourceline}: {rejection.detail}") from None
        fields.update(_other_fields(shape))
    return Drawing(list(_as_grouped(drawn)), sorted(tags), fields)


def _drawings(files: list[File]) -> Iterator[Drawing]:
    for element in (x for file in files for x in _elements(file) if x.tag == "image"):
        with suppress(Rejection):
            yield _drawing(element)


def _declared(meta: Element) -> Iterator[tuple[str, str]]:
    """Each label with its type. Nothing else is taken from <meta>, which names people."""
    for label in meta.iterfind(".//labels/label"):
        if name := label.findtext("name", "").strip():
            yield name, "keypoint" if label.findtext("parent") else label.findtext("type", "")


class Cvat(LabellingTool[CvatLayout]):
    layout_type, kinds = CvatLayout, ("image", "xml")
    reads_split_lists = True
    looks_for = "the .xml files of CVAT for images, and their images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        every = tree.files("xml")
        if not options.format and not index_files.may_hold(every, _is_cvat):
            return []
        if not (files := list(index_files.examine(every, _is_cvat))):
            return []
        content = content_of(_drawings(files))
        if not (images := tree.folders("image")):
            raise no_images(tree)
        # Of a folder with a file for each image, only some are known.
        known, counts = Counter(names.folder_of(x.name) for x in every), tree.folders("xml")
        own = Counter(names.folder_of(x.name) for x in files)
        whole = {x for x in own if counts[x] > known[x] == own[x]}
        single = [x.name for x in files if names.folder_of(x.name) not in whole]
        layout = CvatLayout(
            images=tops(images),
            annotations=sorted({*single, *whole}),
            splits=index_files.with_image_folders(index_files.splits_of(single), images),
            content=content,
        )
        return [Reading(layout)]

    def role(self, file: File, kind: str) -> Role | None:
        return super().role(file, kind) if kind in self.kinds else None

    def _annotation(
        self, file: File, image: Element, points: list[str]
    ) -> tuple[Annotation, set[Finding]]:
        path, subset = names.as_path(image.get("name", "")), image.get("subset", "").strip()
        split = subset.lower() != "default" and written_split(subset)
        width, height = text.declared_size(image.get("width"), image.get("height"))
        splits = (split,) if split else self.splits.get(file.name) or ()
        sample = Sample(file.name, f"Image {path}", splits=splits, width=width, height=height)
        fields = set()
        try:
            sample = self.annotated(sample, drawing := _drawing(image), points)
            fields = self.ignored_fields(drawing)
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
        for box in image.iterfind("box[@rotation]"):
            if angle := shapes.degrees(box.get("rotation")):
                detail = f"Line {box.sourceline}: the box is rotated by {angle:g} degrees"
                sample = flag(sample, "box_rotated", detail)
        # A project's export has a folder for each subset.
        return Annotation(sample, f"{subset}/{path}".lstrip("/")), fields

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        points: list[str] = []
        fields: set[Finding] = set()
        for element in _elements(file):
            if element.tag == "image":
                annotation, own = self._annotation(file, element, points)
                fields |= own
                yield annotation
                continue
            labels = list(_declared(element))
            points = list(dict.fromkeys(name for name, type in labels if type == "keypoint"))
            types = _CLASS_TYPES[self.layout.content]
            if listed := list(dict.fromkeys(name for name, type in labels if type in types)):
                entries = class_lists.number_names(listed, self.task)
                yield class_lists.checked(file.name, entries, self.task)
        yield from sorted(fields)
