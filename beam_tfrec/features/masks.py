"""A mask for each object."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from beam_tfrec.codecs import images
from beam_tfrec.codecs.example import Features
from beam_tfrec.codecs.header import check_size
from beam_tfrec.codecs.images import Notes
from beam_tfrec.features import boxes
from beam_tfrec.features.feature import (
    Feature,
    Geometry,
    Ids,
    Overlay,
    Record,
    Shape,
    Size,
    Tensors,
    View,
)
from beam_tfrec.findings import Rejection
from beam_tfrec.manifest import Key
from beam_tfrec.model import Sample

MASK = "image/object/mask"


class Masks(Feature):
    name = "masks"
    keys = {MASK: Key("bytes", True)}

    def is_on(self, sample: Sample) -> bool:
        return any(box.segmentation or box.mask for box in sample.boxes)

    def fit(self, sample: Sample, geometry: Geometry, notes: Notes) -> Sample:
        from beam_tfrec.features.outlines import draw_mask  # only masks wait for pycocotools

        check_size(*map(round, geometry.annotated))
        drawn = ((box, draw_mask(box, geometry, notes)) for box in sample.boxes)
        return replace(sample, boxes=tuple(replace(x, mask=y, segmentation=b"") for x, y in drawn))

    def encode(self, sample: Sample, ids: Ids) -> Features:
        return {MASK: ("bytes", [box.mask for box in sample.boxes])}

    def problems(self, record: Record, size: Size | None) -> Iterator[str]:
        masks, objects = record.values(MASK, "bytes"), len(boxes.edges_of(record))
        if masks and len(masks) != objects:
            yield f"its lists of edges and masks differ in length: {sorted((objects, len(masks)))}"
        for mask in masks:
            try:
                images.prove(mask, header := images.read_header(mask), [])
            except Rejection as rejection:
                yield f"a mask is not sound: {rejection.detail}"
                return
            if size and (header.width, header.height) != size:
                yield f"a mask is {header.width}x{header.height}, and the image {size[0]}x{size[1]}"

    def shapes(self, record: Record) -> Iterator[Shape]:
        classes = record.classes(*boxes.CLASS_KEYS)
        for mask, (id, name) in zip(record.values(MASK, "bytes"), classes, strict=False):
            yield Overlay(mask, name, id)

    def needs(self, shaping: Any) -> Sequence[str]:
        return (MASK,) if shaping.masks else ()

    def tensors(self, stored: Tensors, view: View) -> Tensors:
        return {"masks": view.objects(view.planes(stored[MASK]))} if view.shaping.masks else {}
