"""COCO: one JSON file of instances for each split."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.shared import class_lists, names, pairing, shapes, text
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.model import Box, Draft, File, Item, Sample, Work
from beam_tfrec.splits import split_of_file, written_split

_INSTANCES = re.compile(r"(?i)instances_?(.*)\.json")
_OTHER_TASKS = re.compile(r"(?i)(captions|person_keypoints|panoptic|image_info|stuff)_")
# Python writes these, though JSON has no such numbers.
_NOT_FINITE = re.compile(rb"(?<=[\s,:\[])-?(?:NaN|Infinity)(?=\s*[,\]}])")


# Fields are untyped so that one bad value rejects its image, not the file.
class _Annotation(msgspec.Struct, gc=False):
    id: Any = None
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    area: Any = None
    iscrowd: Any = 0
    segmentation: msgspec.Raw = msgspec.Raw()
    caption: Any = None
    attributes: Any = None


class _Image(msgspec.Struct, gc=False):
    id: Any = None
    file_name: Any = None
    coco_url: Any = None
    width: Any = 0
    height: Any = 0


class _Category(msgspec.Struct):
    id: int
    name: str | int

    def __post_init__(self) -> None:
        self.name = str(self.name).strip()
        if not self.name:
            raise ValueError("a category has an empty name")


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def _load(file: File) -> _Instances:
    data = text.read_index_file(file)
    if json.detect_encoding(data) != "utf-8":
        data = text.decode(data).encode()
    try:
        try:
            return msgspec.json.decode(data, type=_Instances, strict=False)
        except msgspec.DecodeError:
            data = _NOT_FINITE.sub(b"null", data)
            return msgspec.json.decode(data, type=_Instances, strict=False)
    except msgspec.ValidationError as error:
        raise Rejection(
            "not_an_annotation", f"It is not a COCO file of instances: {error}"
        ) from None
    except UnicodeDecodeError:
        raise text.malformed("The file is not UTF-8; save it as UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        byte = re.search(r"byte (\d+)", str(error))
        line = data.count(b"\n", 0, int(byte[1]) if byte else len(data)) + 1
        raise text.malformed(f"Line {line}: {error}") from None


def _id(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _outline(item: _Annotation) -> list[float]:
    """The points of all of an object's polygons; none if it has another kind of segmentation."""
    try:
        polygons = msgspec.json.decode(item.segmentation, type=list[list[float]])
    except msgspec.DecodeError:
        return []
    return [] if any(len(x) % 2 for x in polygons) else list(chain.from_iterable(polygons))


def _lacks_shape(item: _Annotation) -> bool:
    return item.bbox is None and not _outline(item)


def _classes(source: str, content: _Instances) -> Iterator[Item]:
    """The categories. Roboflow may repeat a class's name in a category that nothing uses."""
    used = {_id(annotation.category_id) for annotation in content.annotations}
    ordered = sorted(content.categories, key=lambda category: str(category.id) not in used)
    ids: dict[str, int] = {}
    for category in ordered:
        first = ids.setdefault(str(category.name), category.id)
        if first != category.id and str(category.id) in used:
            detail = f"The categories {first} and {category.id} are both called {category.name!r}"
            yield finding("class_merged", source, detail)
    if ids:
        yield class_lists.checked(source, ((id, name) for name, id in ids.items()))


class Coco(ImageFiles):
    looks_for = "COCO .json files of instances, and their images"
    annotation_names = re.compile(r"(?i).*\.json")
    rounds = pairing.BY_NAME

    def holds_samples(self, folder: str) -> bool:
        return not names.base_name(folder).startswith("panoptic_")

    def find_work(self, tree: Tree) -> Iterator[Item]:
        found = {file: names.base_name(file.name) for file in tree.annotations}
        instances = [file for file, name in found.items() if _INSTANCES.fullmatch(name)]
        likely = [file for file, name in found.items() if not _OTHER_TASKS.match(name)]
        people = [file for file, name in found.items() if name.startswith("person_keypoints_")]
        files = instances or likely or people or tree.annotations
        self.alone = len(files) == 1
        for file in set(likely) - set(files):
            yield finding("file_ignored", file.name, "Files named instances_*.json were preferred")
        yield from map(Work, files)

    def _splits(self, file: File) -> tuple[str, ...]:
        split = split_of_file(file.name)
        named = _INSTANCES.fullmatch(names.base_name(file.name))
        if not split and not self.alone and named:
            split = written_split(named[1])
        return (split,) if split else ()

    def parse(self, file: File) -> Iterator[Item]:
        blank = Sample(file.name, splits=self._splits(file))
        try:
            content = _load(file)
        except Rejection as rejection:
            if self.alone:
                hint = "A JSON object of paths and labels is for pipelines.classification."
                hint = hint if "`images`" in rejection.detail else ""
                raise DatasetError(f"{file.name}: {rejection.detail}. {hint}".strip()) from None
            is_broken = rejection.code == "annotation_malformed"
            yield flag(replace(blank, annotated=is_broken), rejection.code, rejection.detail)
            return
        if content.annotations and all(map(_lacks_shape, content.annotations)):
            holds = "captions" if content.annotations[0].caption is not None else "no boxes"
            raise DatasetError(
                f"{file.name} holds {holds}: give the instances_*.json file instead."
            )
        yield from _classes(file.name, content)
        yield from self._drafts(replace(blank, annotated=bool(content.annotations)), content)

    def _drafts(self, blank: Sample, content: _Instances) -> Iterator[Item]:
        classes = {str(category.id): str(category.name) for category in content.categories}
        objects = defaultdict(list)
        files: dict[str, dict[str, _Image]] = defaultdict(dict)
        for annotation in content.annotations:
            objects[_id(annotation.image_id)].append(annotation)
        for image in content.images:
            files[_id(image.id)][names.as_path(str(image.file_name or image.coco_url or ""))] = (
                image
            )
        for id in objects.keys() - files.keys():
            yield flag(
                blank, "image_missing", f"Objects name the image id {id}, which is not listed"
            )
        for id, images in files.items():
            for path, image in images.items():
                width, height = text.declared_size(image.width, image.height)
                sample = replace(
                    blank, where=f"Image {id} ({path})", width=width, height=height, original_id=id
                )
                try:
                    if len(images) > 1:
                        raise text.malformed(f"{len(images)} files have this id")
                    sample = self._with_boxes(sample, objects.pop(id, []), classes)
                    if not width:
                        sample = flag(sample, "size_missing", "Its size is missing or 0")
                except Rejection as rejection:
                    sample = flag(sample, rejection.code, rejection.detail)
                yield Draft(sample, path)

    def _with_boxes(
        self, sample: Sample, objects: list[_Annotation], classes: dict[str, str]
    ) -> Sample:
        boxes = []
        for item in objects:
            if not item.bbox and (outline := _outline(item)):
                xmin, ymin, xmax, ymax = shapes.around_polygon(outline)
                item.bbox = [xmin, ymin, xmax - xmin, ymax - ymin]
                sample = flag(sample, "box_from_polygon", f"Annotation {item.id} has no bbox")
            box, own = self._box(item, classes), item.attributes
            if isinstance(own, dict) and (angle := shapes.degrees(own.get("rotation"))):
                box = shapes.around_rotated(box, angle)
                detail = f"Annotation {item.id} is rotated by {angle:g} degrees"
                sample = flag(sample, "box_rotated", detail)
            boxes.append(box)
        return replace(sample, boxes=tuple(boxes))

    def _box(self, item: _Annotation, classes: dict[str, str]) -> Box:
        name = classes.get(_id(item.category_id))
        if name is None:
            raise Rejection("class_unknown", f"The category id {item.category_id} is not listed")
        if not isinstance(item.bbox, list) or len(item.bbox) != 4:
            raise text.malformed(f"The bbox of annotation {item.id} is not four numbers")
        try:
            x, y, width, height = text.numbers(item.bbox, ("x", "y", "width", "height"))
        except Rejection as rejection:
            raise text.malformed(
                f"In the bbox of annotation {item.id}, {rejection.detail}"
            ) from None
        area = text.positive(item.area) or None
        crowd = item.iscrowd != 0 and text.truth(item.iscrowd)
        mask = bytes(item.segmentation) if self.options.masks else b""
        return Box(name, x, y, x + width, y + height, crowd=crowd, area=area, mask=mask)
