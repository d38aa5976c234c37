"""Another tool's records as samples."""

from collections.abc import Callable, Iterator
from functools import partial

import google_crc32c
import numpy as np
from msgspec.structs import replace

from beam_tfrec import features
from beam_tfrec.codecs import png
from beam_tfrec.features import boxes, image, mask_pixels, segmentation
from beam_tfrec.features.feature import Record
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import names, packed
from beam_tfrec.formats.shared.packed import Numbering, Packed
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.tfrecord import detection, records
from beam_tfrec.formats.tfrecord.detection import LABEL, LABEL_TEXT
from beam_tfrec.formats.tfrecord.layout import TfrecordLayout
from beam_tfrec.formats.tfrecord.records import Stored
from beam_tfrec.layout import Reading
from beam_tfrec.model import File, Item, Mask, Sample
from beam_tfrec.options import Options
from beam_tfrec.storage.blobs import Blob, title
from beam_tfrec.storage.spills import Spill

_OF_IMAGE = frozenset(
    (spelling, key.type)
    for name, key in image.keys("raw", has_original_ids=True).items()
    for spelling in records.spellings(name)[: 1 if name == "image/encoded" else None]
)
_OF_FEATURES = frozenset(key for feature in features.ALL for key in feature.keys)
_OF_OBJECTS = boxes.OF_OBJECTS, "objects/"


def _image_bytes(record: Record) -> bytes:
    """Bare pixels become a PNG."""
    stored = image.decode(record)
    if stored is None or not stored.data:
        raise Rejection("image_missing", "It has no image")
    if not stored.is_raw:
        return stored.data
    header = stored.header()
    return png.encode(np.frombuffer(stored.data, np.uint8).reshape(header.height, header.width, -1))


def _kept(name: str, stored: Stored, file: File, spill: Spill, data: bytes) -> File:
    """An image as a range of its file if it lies there as it is, and else spilled."""
    if stored.start is None or (offset := stored.data.find(data)) < 0:
        return spill.add(data, name)
    size, shown = len(data), f"{title(file.path)}/{names.base_name(name)}".replace("\0", "")
    blob = Blob(file.path, file.version, stored.start + offset, size, size, shown)
    return File(blob.path, name, size, file.version, google_crc32c.value(data))


class Tfrecord(Packed[TfrecordLayout]):
    layout_type, kinds = TfrecordLayout, ("tfrecord",)
    looks_for = "TFRecord files of images, other than a dataset that beam-tfrec wrote"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return detection.readings(tree.files(*cls.kinds), tree, options)

    def __init__(self, layout: TfrecordLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        own = tree.file(layout.classes) if layout.classes else None
        self._listed = detection.class_names(own, self.task) if own else {}
        self._read = {layout.image, layout.label, layout.mask, segmentation.FORMAT}
        if layout.box_units:
            self._read.update(*map(records.spellings, records.OBJECT_KEYS))
        if layout.label == LABEL:
            self._read.add(LABEL_TEXT)

    def _mask(self, data: bytes, file: File, numbering: Numbering) -> Mask:
        if not data.startswith(png.SIGNATURE):
            raise mask_pixels.unreadable("It is no PNG")
        values = mask_pixels.decode(data).meant(False).tolist()
        ids = {0: 0, 255: 1} if self.layout.binary_masks else {x: x for x in range(255)}
        if odd := set(values) - {*ids, mask_pixels.IGNORE}:
            raise mask_pixels.unreadable(f"It has the value {min(odd)}")
        classes = ((x, numbering.name(ids[x]) if x in ids else "") for x in sorted(set(values)))
        return Mask(file, classes=tuple(classes))

    def _labels(self, record: Record, numbering: Numbering) -> list[str]:
        type, values = record.features.get(self.layout.label or "", ("int64", ()))
        if type != "int64":
            return [records.as_text(x) if type == "bytes" else f"{x:g}" for x in values if x != b""]
        texts = record.values(LABEL_TEXT, "bytes") if self.layout.label == LABEL else ()
        pairs = packed.aligned(values, texts)
        return [numbering.name(id, records.as_text(name)) for id, name in pairs if id != -1]

    def _sample(
        self, sample: Sample, record: Record, numbering: Numbering, keep: Callable[[bytes], File]
    ) -> Sample:
        layout = self.layout
        sample = replace(sample, file=keep(_image_bytes(record)))
        if layout.box_units and boxes.EDGES[0] not in record and record.values(LABEL, "int64"):
            return packed.unannotated(sample)  # a labelled image is no background
        if layout.box_units:
            width, height = (
                next(iter(record.values(f"image/{x}", "int64")), 0) for x in ("width", "height")
            )
            fractions = layout.box_units == "fractions"
            found = records.objects(record, numbering)
            return replace(
                sample, width=max(width, 0), height=max(height, 0), fractions=fractions, **found
            )
        if layout.mask and (data := record.first(layout.mask)):
            return replace(sample, mask=self._mask(data, keep(data), numbering))
        if layout.mask:
            return packed.unannotated(sample)
        return self.labelled(sample, self._labels(record, numbering)) if layout.label else sample

    def _extra(self, record: Record, ignored: set[str]) -> dict[str, object]:
        """Other images would go unchecked, and objects' other values out of step with the boxes."""
        typed = ((key, type) for key, (type, _) in record.features.items())
        others = {x[0] for x in typed if x not in _OF_IMAGE and x[0] not in self._read}
        if not others:
            return {}
        kept = {x for x in self.kept(others) - _OF_FEATURES if not x.startswith(_OF_OBJECTS)}
        kept -= {*detection.image_keys(record)}
        ignored |= {key for key in others - kept if record.features[key][1]}
        lists = ((key, list(record.features[key][1])) for key in sorted(kept))
        return {key: values[0] if len(values) == 1 else values for key, values in lists if values}

    def parse(self, file: File) -> Iterator[Item]:
        from_zero = self.task != "detection"
        numbering = Numbering(self._listed, self.given_names(from_zero=from_zero))
        stem, splits = names.base_name(file.name), self.splits.get(file.name) or ()
        ignored: set[str] = set()
        ids = {""}  # one that repeats tells no image apart
        with self.spills.of(file, self.layout) as spill:
            for number, stored in enumerate(records.read(file)):
                record = records.as_record(stored.features, self.layout.image)
                name = image.filename(record) or f"{stem}-{number}"
                id = records.as_text(record.first("image/source_id"))
                sample = Sample(
                    file.name,
                    f"Record {number}",
                    name,
                    splits=splits,
                    original_id=None if id in ids else id,
                    extra=self._extra(record, ignored),
                )
                ids.add(id)
                keep = partial(_kept, f"{file.name}/{names.base_name(name)}", stored, file, spill)
                try:
                    yield self._sample(sample, record, numbering, keep)
                except Rejection as rejection:
                    yield flag(sample, rejection.code, rejection.detail)
        yield from packed.ignored_fields(file.name, ignored)
        yield from numbering.classes(file.name, self.task)
