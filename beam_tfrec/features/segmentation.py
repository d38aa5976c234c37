"""A class for each pixel, stored as an 8-bit grey PNG of class ids."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from beam_tfrec.codecs import png
from beam_tfrec.codecs.example import Features
from beam_tfrec.codecs.images import Notes
from beam_tfrec.features import image, mask_pixels
from beam_tfrec.features.feature import (
    Caption,
    Feature,
    Geometry,
    Ids,
    Measures,
    Overlay,
    Record,
    Shape,
    Size,
    Tensors,
    View,
)
from beam_tfrec.features.mask_pixels import IGNORE
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.manifest import Key
from beam_tfrec.model import Image, Mask, Sample

ENCODED, FORMAT = "image/segmentation/class/encoded", "image/segmentation/class/format"
CLASS_KEYS = ID, NAME = "image/segmentation/class/label", "image/segmentation/class/text"
_DEPTH_AND_COLOUR, _EIGHT_BIT_GREY = slice(24, 26), b"\x08\x00"  # in a PNG's header


def with_names(mask: Mask | None, new_name: Callable[[str], str]) -> Mask | None:
    """The mask with its classes renamed. One that gets no name is ignored."""
    return mask and replace(mask, classes=tuple((x, y and new_name(y)) for x, y in mask.classes))


class Segmentation(Feature):
    name, class_keys, last_id = "segmentation", CLASS_KEYS, IGNORE - 1
    keys = {
        **dict.fromkeys((ENCODED, FORMAT), Key("bytes", False)),
        ID: Key("int64", True),
        NAME: Key("bytes", True),
    }

    def is_on(self, sample: Sample) -> bool:
        return sample.mask is not None

    def class_names(self, sample: Sample) -> Sequence[str]:
        return sorted({name for _, name in sample.mask.classes if name}) if sample.mask else ()

    def keep_classes(self, sample: Sample, listed: Container[str]) -> Sample:
        for name in self.class_names(sample):
            if name not in listed:
                sample = flag(sample, "mask_class_dropped", f"The class {name!r} is not listed")
        return replace(sample, mask=with_names(sample.mask, lambda x: x if x in listed else ""))

    def fit(self, sample: Sample, geometry: Geometry, notes: Notes) -> Sample:
        """Each pixel then holds a position in `classes`. Without a mask, all are ignored."""
        if mask := sample.mask:
            runs = mask_pixels.of_mask(mask)
            if not image.same_shape(geometry.annotated, runs.size):
                sizes = (f"{x:g}x{y:g}" for x, y in (runs.size, geometry.annotated))
                raise Rejection("size_mismatch", "The mask is {}, and its image {}".format(*sizes))
            values, of_values = zip(*mask.classes, strict=True)
            names = sorted(set(of_values))
            if len(names) > IGNORE + 1:
                raise mask_pixels.unreadable(f"It has {len(names):,} classes")
            paint = np.array([names.index(name) for name in of_values], np.uint8)
            if (found := tuple(runs.meant(mask.by_colour).tolist())) != values:
                paint = paint[mask_pixels.nearest(found, values)[0]]
            plane = mask_pixels.resized(runs.painted(paint), geometry.stored)
            if runs.size == geometry.stored:
                counts = np.bincount(paint, runs.counts(), len(names))
            else:
                counts = np.bincount(plane.ravel(), minlength=len(names))
        else:
            plane = np.zeros(geometry.stored[::-1], np.uint8)
            names, counts = [""], np.array([plane.size])
        fitted = Mask(
            image=Image(plane.tobytes(), "raw", *geometry.stored, 1),
            classes=tuple((x, name) for x, name in enumerate(names) if counts[x]),
            pixels=tuple(int(count) for count in counts if count),
        )
        return replace(sample, mask=fitted)

    def encode(self, sample: Sample, ids: Ids) -> Features:
        assert sample.mask is not None
        plane, table = sample.mask.image, bytearray(256)
        assert plane is not None, "validation loads the mask"
        for position, name in sample.mask.classes:
            table[position] = ids[name] if name else IGNORE
        array = np.frombuffer(plane.data.translate(table), np.uint8).reshape(plane.height, -1)
        names = sorted(self.class_names(sample), key=ids.__getitem__)
        return {
            ENCODED: ("bytes", [png.encode(array, is_mask=True)]),
            FORMAT: ("bytes", [b"png"]),
            ID: ("int64", [ids[name] for name in names]),
            NAME: ("bytes", [name.encode() for name in names]),
        }

    def measure(self, sample: Sample, measures: Measures) -> None:
        assert sample.mask is not None
        names = (name for _, name in sample.mask.classes)
        measures["pixels"].append(Counter(dict(zip(names, sample.mask.pixels, strict=True))))

    def problems(self, record: Record, size: Size | None) -> Iterator[str]:
        data = record.first(ENCODED)
        if record.is_foreign and not data:  # as in DeepLab's test split
            return
        try:
            runs = mask_pixels.decode(data)
        except Rejection as rejection:
            yield f"its mask is not sound: {rejection.detail}"
            return
        if not data.startswith(png.SIGNATURE) or data[_DEPTH_AND_COLOUR] != _EIGHT_BIT_GREY:
            yield "its mask is not an 8-bit grey PNG, so TensorFlow may decode other ids"
        elif ID in record and {*runs.values.tolist()} - {IGNORE} != {*record.values(ID, "int64")}:
            yield "its mask does not hold the classes that it lists"
        if size and runs.size != size:
            yield f"its mask is {runs.size[0]}x{runs.size[1]}, and the image {size[0]}x{size[1]}"

    def shapes(self, record: Record) -> Iterator[Shape]:
        try:
            runs = mask_pixels.decode(record.first(ENCODED))
        except Rejection:
            return
        names = dict(self.classes(record))
        for id in runs.values[runs.values < IGNORE].tolist():
            name = names.get(id, str(id))
            if name.strip("_#0").lower() not in ("", "background"):
                area = runs.painted((runs.values == id).view(np.uint8))
                yield from (Overlay(png.encode(area, is_mask=True), name, id), Caption(name, id))

    def needs(self, shaping: Any) -> Sequence[str]:
        return (ENCODED,)

    def tensors(self, stored: Tensors, view: View) -> Tensors:
        return {"mask": view.class_plane(self, stored[ENCODED])}
