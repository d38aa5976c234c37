"""LabelMe: one JSON file of shapes and flags for each image."""

import base64
import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_tfrec import limits, storage
from beam_tfrec.codecs import png
from beam_tfrec.features.keypoints import VISIBLE
from beam_tfrec.features.strokes import Stroke
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import class_lists, figures, index_files, names, shapes, text
from beam_tfrec.formats.shared.figures import Figure
from beam_tfrec.formats.shared.folders import splits_of_pairs, tops
from beam_tfrec.formats.shared.format import own_class_list
from beam_tfrec.formats.shared.labelling_tools import (
    Drawing,
    LabellingTool,
    ToolLayout,
    content_of,
    task_of,
)
from beam_tfrec.formats.shared.nearness import Candidates
from beam_tfrec.formats.shared.plausibility import some_names
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import Reading, flag_text, question
from beam_tfrec.model import Annotation, Classes, File, Item, Sample, Unpaired
from beam_tfrec.options import Options

Json = dict[str, Any]
_NO_CLASSES = ("__ignore__", "_background_")
_NUMBER = re.compile(r"(?<=[^\W\d_])[ _-]?\d+$")
_OWN_KEY = re.compile(r'"(shapes|imagePath|imageData)"\s*:')
_LOOKS = {"lineColor", "fillColor", "line_color", "fill_color"}
_READ = {"version", "flags", "shapes", "imagePath", "imageData", "imageHeight", "imageWidth"}
_READ_OF_SHAPE = {"label", "points", "group_id", "shape_type", "mask"}
_FILES_AS_EVIDENCE = 24


class LabelmeLayout(ToolLayout, frozen=True, kw_only=True, tag="labelme"):
    pass


def _load(file: File) -> Json:
    if file.size > limits.IMAGE_BYTES:  # it may hold its image
        detail = f"The file has {file.size:,} bytes; the limit is {limits.IMAGE_BYTES:,}"
        raise Rejection("annotation_too_large", detail)
    try:
        content = msgspec.json.decode(text.decode(storage.read(file)))
    except (msgspec.DecodeError, RecursionError) as error:
        raise text.malformed(str(error)) from None
    if not isinstance(content, dict) or not isinstance(content.get("shapes"), list):
        raise Rejection("not_an_annotation", "It has no list of `shapes`")
    return content


def _base64(value: Any, key: str) -> bytes:
    try:
        return base64.b64decode(value.rpartition(",")[2])  # some tools write a data URL
    except (ValueError, AttributeError):
        raise text.malformed(f"`{key}` is not base64") from None


def _stroke(shape: Json, kind: str, points: list[float]) -> Stroke | None:
    """None for a shape of too few points to have an area."""
    if len(points) == 4 and kind == "rectangle":
        return Stroke("rimmed", figures.rectangle(*shapes.around_polygon(points)))
    if len(points) == 4 and kind == "circle":
        radius = math.dist(points[:2], points[2:])
        return Stroke("rimmed", figures.ellipse(points[0], points[1], radius, radius))
    if len(points) == 4 and kind == "mask":
        left, top, right, bottom = map(int, shapes.around_polygon(points))
        corners = [left, top, right + 1.0, bottom + 1.0]
        return Stroke("patch", corners, png=_base64(shape.get("mask"), "mask"))
    if kind in ("line", "linestrip"):
        return Stroke("line", points) if len(points) >= 4 else None
    return Stroke("rimmed", points) if len(points) >= 6 else None


def _figure(shape: Any) -> Figure:
    pairs = shape.get("points") if isinstance(shape, dict) else None
    if not isinstance(pairs, list) or not all(isinstance(x, list) and len(x) == 2 for x in pairs):
        raise text.malformed("`points` is not a list of x and y")
    label, group = (
        str("" if (x := shape.get(key)) is None else x).strip() for key in ("label", "group_id")
    )
    if not label:
        raise text.malformed("it has no `label`")
    points = text.numbers([value for pair in pairs for value in pair], repeat("a coordinate"))
    figure, kind = Figure(label, group, is_hole=label in _NO_CLASSES), shape.get("shape_type")
    if kind in ("point", "points"):
        return figures.of_points(figure, list(zip(points[::2], points[1::2], repeat(VISIBLE))))
    if stroke := _stroke(shape, kind or "polygon", points):
        return figure._replace(edges=shapes.around_polygon(stroke.points), stroke=stroke)
    return figure


def _other_keys(content: Json, read: set[str]) -> Iterator[str]:
    for key in content.keys() - read - _LOOKS:
        if any(value.values()) if isinstance(value := content[key], dict) else value:
            yield key


def _drawing(content: Json) -> Drawing:
    found, fields = [], {f"Files have the field {x!r}" for x in _other_keys(content, _READ)}
    for number, shape in enumerate(content["shapes"], 1):
        try:
            found.append(figure := _figure(shape))
        except Rejection as rejection:
            raise text.malformed(f"Shape {number}: {rejection.detail}") from None
        fields.update(f"Shapes have the field {x!r}" for x in _other_keys(shape, _READ_OF_SHAPE))
        if figure.is_hole:
            fields.add(f"Shapes are labelled {figure.label}, which is no class")
    flags = content["flags"] if isinstance(content.get("flags"), dict) else {}
    tags = {name.strip() for name, value in flags.items() if text.truth(value)}
    return Drawing(found, sorted(tags.difference(_NO_CLASSES, [""])), fields)


def _evidence(file: File) -> Drawing | None:
    """None unless the file is LabelMe's, and sound."""
    start = head(file, 4096)
    if _OWN_KEY.search(start.decode(json.detect_encoding(start), "replace")):
        with suppress(Rejection):
            drawing = _drawing(content := _load(file))
            return drawing if drawing.figures or "imagePath" in content else None
    return None


def _some(files: list[File]) -> list[File]:
    return index_files.spread(files, _FILES_AS_EVIDENCE)


def _ask_if_numbered(drawings: Collection[Drawing], files: list[File]) -> None:
    """LabelMe once had no groups, so many people still number the objects: `cat1`, `cat2`."""
    each = [[x.label for x in drawing.figures if not x.is_hole] for drawing in drawings]
    numbered = [[x for x in labels if _NUMBER.search(x)] for labels in each]
    has_several = any(len({_NUMBER.sub("", x) for x in own}) < len({*own}) for own in numbered)
    count, distinct = sum(map(len, numbered)), sum(len({*own}) for own in numbered)
    if has_several and 2 * count > sum(map(len, each)) and distinct > 0.9 * count:
        labels = {y.label for x in filter(None, map(_evidence, files)) for y in x.figures}
        merged = {x: _NUMBER.sub("", x) for x in sorted(labels) if _NUMBER.search(x)}
        renames = flag_text("rename_classes", ",".join(map("=".join, merged.items())))
        raise question(
            f"Labels such as {some_names(merged)} may number the objects of one class.",
            [
                (renames, "They do."),
                ("python -m pipelines.labelme", "Each is a class."),
            ],
        )


def _only_classes(listed: Classes) -> Classes:
    """LabelMe's own lists begin with the labels that are none."""
    kept = [name for _, name in listed.entries if name not in _NO_CLASSES]
    if len(kept) == len(listed.entries):
        return listed
    return replace(listed, entries=tuple(enumerate(kept, int(listed.of == "boxes"))))


def _image_path(file: File, written: str) -> str:
    """Only the file's name, if its path leaves the input: that may hold a person's name."""
    written = written.strip().replace("\\", "/")
    path = posixpath.normpath(posixpath.join(names.folder_of(file.name), written))
    is_near = "/" in written and ":" not in written and not path.startswith(("/", ".."))
    return path if is_near and written.count("/") <= 2 else names.base_name(written)


class Labelme(LabellingTool[LabelmeLayout]):
    layout_type, kinds, label_kind, covering = LabelmeLayout, ("image", "json"), "json", True
    reads_split_lists = has_file_each = True
    looks_for = "LabelMe .json files"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        every = tree.files("json")
        sampled = index_files.examine(_some(every), _evidence)
        if not sampled and not options.format:
            return []
        by_folder = defaultdict(list)
        for file in every:
            by_folder[names.folder_of(file.name)].append(file)
        annotated = [x for x, own in by_folder.items() if any(map(_evidence, _some(own)))]
        if not annotated:
            return []
        files = [file for folder in annotated for file in by_folder[folder]]
        content = content_of(chain(sampled.values(), filter(None, map(_evidence, files))))
        if content == "objects" and not (options.format or options.rename_classes):
            _ask_if_numbered(sampled.values(), files)
        images = tree.folders("image")
        used = {name for x in sampled.values() for name in (*x.tags, *(y.label for y in x.figures))}
        classes = own_class_list(tree, options, used, task_of(content))
        layout = LabelmeLayout(
            images=tops(images),
            annotations=tops(annotated, by_folder.keys() - annotated),
            splits=splits_of_pairs(annotated, images),
            classes=None if content == "poses" else classes,
            content=content,
        )
        return [Reading(layout, images=len(files))]

    def __init__(self, layout: LabelmeLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self.given = self.given and _only_classes(self.given)
        self._spills = tree.input.spills
        self.use_lists(layout.splits, tree.folders("json"), tree)

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        yield from self.lists.lines(tree)
        if self.layout.classes and not self.given:
            yield _only_classes(class_lists.read_classes(tree.file(self.layout.classes), self.task))

    def _with_image(self, sample: Sample, file: File, data: bytes) -> Sample:
        suffix = "png" if data.startswith(png.SIGNATURE) else "jpg"
        with self._spills.of(file) as spill:
            image = spill.add(data, f"{file.name.rpartition('.')[0]}.{suffix}")
        return replace(sample, file=image, filename=self.filename(image))

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        own, written = names.base_name(file.name).rpartition(".")[0], ""
        sample = Sample(file.name)
        try:
            content = _load(file)
            written = _image_path(file, str(content.get("imagePath") or ""))
            width, height = text.declared_size(
                content.get("imageWidth"), content.get("imageHeight")
            )
            sample = replace(sample, width=width, height=height)
            if content.get("imageData"):
                sample = self._with_image(sample, file, _base64(content["imageData"], "imageData"))
            sample = self.annotated(sample, drawing := _drawing(content))
            yield from sorted(self.ignored_fields(drawing))
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
            if rejection.code == "not_an_annotation":
                yield replace(sample, annotated=False)
                return
        if names.stem(written) == names.stem(own):
            yield Annotation(sample, written)
        else:  # the files were renamed since
            is_other = not sample.file and names.stem(written).lower() != names.stem(own).lower()
            yield Annotation(sample, own, names.base_name(written) * is_other)

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        sample, best = super().choose_image(annotation, images)
        if annotation.sample.file:  # it holds its image, and the file of that name is a copy
            return annotation.sample, sorted(best, key=lambda file: file.name)[:1]
        if (other := annotation.other_image) and not best:
            detail = f"No image has its name, but `imagePath` names {other.name}"
            return flag(sample, "image_borrowed", detail), [other]
        if best and annotation.other_name:
            sample = flag(sample, "filename_ignored", f"`imagePath` is {annotation.other_name}")
        return sample, best

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        return sample if sample.file else super().without_image(sample, image_path, elsewhere)
