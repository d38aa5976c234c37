"""SegmentationObject, whose masks number an image's objects, and SegmentationClass beside it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from beam_tfrec.features import mask_pixels
from beam_tfrec.features.mask_pixels import IGNORE
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import class_lists
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.voc import xml
from beam_tfrec.formats.voc.palette import COLOURS
from beam_tfrec.model import Box, File, Sample

FOLDER = re.compile(r"(?i)(.*/|)(segmentation(class|object)\w*|trimaps)(?=/|$)")
OF_OBJECTS = re.compile(r"(?i)(.*/|)segmentationobject(?=/|$)")
STANDARD_CLASSES = (
    *("background", "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair"),
    *("cow", "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa"),
    *("train", "tvmonitor"),
)
_IDS = {colour: id for id, colour in enumerate(COLOURS)}
_LEAST_OVERLAP = 0.05  # of a box and the box around its mask, as intersection over union


def of_other_tasks(folders: Iterable[str]) -> dict[str, str]:
    """VOC's folders of masks among these, each with what would read it."""
    found = sorted({match[0] for folder in folders if (match := FOLDER.match(folder))})
    return {
        x: "It is a mask of objects, which pipelines.voc reads with --masks"
        if OF_OBJECTS.match(x)
        else "It is a mask of classes, which pipelines.segmentation reads"
        for x in found
    }


def has_standard_classes(tree: Tree) -> bool:
    """Whether the XML files show it to be VOC's own data, which has no list of classes."""
    used = {name for classes in xml.sampled_classes(tree) for name in classes}
    return len(used) > 1 and used.issubset(STANDARD_CLASSES)


def _ids(file: File, palette: Mapping[int, int] = _IDS) -> Any:
    """CVAT saves the palette's colours in place of its indexes."""
    runs = mask_pixels.decode(file)
    ids = runs.meant(by_colour=runs.kind == "colour").tolist()
    if runs.kind == "colour":
        if unknown := set(ids) - palette.keys():
            detail = f"{file.name} has #{min(unknown):06x}, a colour that stands for nothing"
            raise mask_pixels.unreadable(detail)
        ids = [palette[colour] for colour in ids]
    return runs.painted(np.array(ids, np.uint8))


def _objects(plane: Any) -> Iterator[tuple[int, Box]]:
    """Each number, with the box around its pixels. These travel as COCO's run lengths."""
    height, flat = len(plane), plane.ravel("F")
    bounds = np.concatenate(([0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]))
    numbers = flat[bounds[:-1]]
    for number in sorted(set(numbers.tolist()) - {0, IGNORE}):
        starts, ends = bounds[:-1][numbers == number], bounds[1:][numbers == number]
        counts = np.diff(np.column_stack((starts, ends)).ravel(), prepend=0, append=flat.size)
        runs = msgspec.json.encode({"size": plane.shape, "counts": counts.tolist()})
        left, right = int(starts[0]) // height, int(ends[-1] - 1) // height + 1
        rows = np.flatnonzero((plane[:, left:right] == number).any(axis=1)).tolist()
        yield number, Box("", left, rows[0], right, rows[-1] + 1, segmentation=runs)


def _overlap(one: Box, other: Box) -> float:
    width = max(0, min(one.xmax, other.xmax) - max(one.xmin, other.xmin))
    height = max(0, min(one.ymax, other.ymax) - max(one.ymin, other.ymin))
    areas = sum(abs((x.xmax - x.xmin) * (x.ymax - x.ymin)) for x in (one, other))
    return width * height / (areas - width * height)


def with_masks(sample: Sample, file: File) -> Sample:
    """Number k is the XML's k-th object, unless it plainly lies in another's box."""
    boxes = list(sample.boxes)
    for number, found in _objects(_ids(file)):
        fits = [
            0 if box.segmentation else _overlap(box, found) * (2 if position == number else 1)
            for position, box in enumerate(boxes, 1)
        ]
        if max(fits, default=0) < _LEAST_OVERLAP:
            raise Rejection("mask_invalid", f"Object {number} of {file.name} lies in no box")
        best = fits.index(max(fits))
        boxes[best] = replace(boxes[best], segmentation=found.segmentation)
    return replace(sample, boxes=tuple(boxes))


class Legend(NamedTuple):
    """What the values of SegmentationClass stand for."""

    names: Mapping[int, str] = {}
    palette: Mapping[int, int] = _IDS


def legend_of(file: File) -> Legend:
    """CVAT's labelmap.txt also has the colour of each class."""
    from beam_tfrec.formats.segmentation import class_files  # whose package imports this one

    names = dict(class_lists.read_classes(file, "detection").entries)
    ids = {name: id for id, name in names.items()}
    coloured = {
        x.colour: ids.get(x.name, 0) for x in class_files.read(file) if x.colour is not None
    }
    return Legend(names, {0: 0, COLOURS[IGNORE]: IGNORE} | coloured if coloured else _IDS)


def without_xml(file: File, of_classes: File | None, legend: Legend) -> Sample:
    """An object's class is the commonest under its pixels."""
    if of_classes is None:
        raise Rejection("mask_invalid", "No XML file or SegmentationClass gives its classes")
    objects, classes = _ids(file), _ids(of_classes, legend.palette)
    if objects.shape != classes.shape:
        raise Rejection("mask_invalid", f"{of_classes.name} has another size")
    boxes = []
    for number, box in _objects(objects):
        id = int(np.bincount(classes[objects == number]).argmax())
        if id in (0, IGNORE) or (legend.names and id not in legend.names):
            raise Rejection("class_unknown", f"Object {number} is {id} in {of_classes.name}")
        boxes.append(replace(box, name=legend.names.get(id, str(id))))
    return Sample(file.name, boxes=tuple(boxes), width=objects.shape[1], height=len(objects))
