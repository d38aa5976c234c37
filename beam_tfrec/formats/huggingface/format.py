"""A Parquet or metadata file's rows as samples."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.huggingface import boxes, columns, detection, metadata
from beam_tfrec.formats.huggingface.columns import Row
from beam_tfrec.formats.huggingface.layout import HuggingfaceLayout
from beam_tfrec.formats.segmentation.mask_classes import MaskClasses
from beam_tfrec.formats.shared import names, packed
from beam_tfrec.formats.shared.packed import Numbering, Packed
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading
from beam_tfrec.model import Annotation, Box, File, Finding, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.storage.spills import Spill
from beam_tfrec.wording import printable

_NO_LABEL = (None, -1, "")


class Huggingface(Packed[HuggingfaceLayout]):
    layout_type, kinds = HuggingfaceLayout, ("parquet", "parq", "pq", metadata.KIND)
    looks_for = "Parquet files with a column of images, or a metadata.jsonl with boxes"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return detection.readings(tree.files(*cls.kinds), tree, options)

    def __init__(self, layout: HuggingfaceLayout, tree: Tree, options: Options) -> None:
        self._masks = layout.masks and MaskClasses(layout.masks.legend, layout, options)
        plain = dataclasses.replace(options, classes=None) if self._masks else options
        super().__init__(layout, tree, plain)
        self.given = self._masks.given if self._masks else self.given

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        yield from super().declared(tree)
        yield from self._masks.declared() if self._masks else ()

    def _with_mask(self, sample: Sample, row: Row, spill: Spill) -> Sample:
        if not (self._masks and self.layout.masks):
            return sample
        data, _ = columns.image_cell(row, self.layout.masks.column)
        if data is None:
            return packed.unannotated(sample)
        file = spill.add(data, f"{sample.source}/{self.layout.masks.column}/{sample.filename}")
        return self._masks.with_mask(sample, file, data)

    def _annotated(self, sample: Sample, row: Row, numbering: Numbering) -> Sample:
        if objects := self.layout.objects:
            if columns.value_at(row, objects.boxes) is None:
                return packed.unannotated(sample)
            found = tuple(
                Box(numbering.name(id), *boxes.edges(box, objects.order), area=area, crowd=crowd)
                for box, id, area, crowd in objects.of(row)
            )
            if objects.units == "fractions":  # the area's unit is anybody's guess
                return replace(
                    sample, boxes=tuple(replace(x, area=None) for x in found), fractions=True
                )
            return replace(sample, boxes=found)
        if not self.layout.label:
            return sample
        cell: Any = columns.value_at(row, self.layout.label)
        ids = cell if isinstance(cell, list) else [cell]
        labels = [numbering.name(id) for id in ids if id not in _NO_LABEL]
        return packed.unannotated(sample) if ids and not labels else self.labelled(sample, labels)

    def _with_image(self, sample: Sample, row: Row, spill: Spill) -> Sample | Annotation:
        data, path = columns.image_cell(row, self.layout.image)
        if data is not None:
            return replace(sample, file=spill.add(data, f"{sample.source}/{sample.filename}"))
        if path and "://" not in path:
            return Annotation(sample, names.as_path(path))  # it is paired with a listed file
        detail = f"{printable(path)} is never fetched" if path else "Its image is null"
        return flag(sample, "image_missing", detail)

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        layout, footer = self.layout, columns.read_footer(file)
        classes = layout.objects.classes if layout.objects else layout.label
        used = layout.fields
        for path in sorted(used - footer.fields.keys()):
            raise DatasetError(f"{file.name} has no column {path}, which the layout names.")
        # Other images would go unchecked, and objects' other fields out of step with their boxes.
        apart = {x.partition(".")[0] for x, y in footer.fields.items() if y.is_binary or x in used}
        others = {x.partition(".")[0] for x in footer.fields} - apart
        kept = self.kept(others)
        unread = (x for x in footer.fields.keys() - used if x.partition(".")[0] not in kept)
        yield from packed.ignored_fields(
            file.name, (x for x in unread if footer.empty.get(x) != footer.rows)
        )
        listed = packed.numbered(footer.fields[classes].class_names if classes else ())
        numbering = Numbering(listed, self.given_names(from_zero=True))
        stem, splits = names.base_name(file.name).rpartition(".")[0], self.splits.get(file.name)
        number = 0
        with self.spills.of(file, layout) as spill:
            for row in columns.read_rows(file):
                if isinstance(row, Finding):
                    yield row
                    continue
                number += 1
                name = names.base_name(names.as_path(columns.image_cell(row, layout.image)[1]))
                sample = Sample(
                    file.name,
                    f"Row {number}",
                    name or f"{stem}-{number}",
                    splits=splits or (),
                    extra={key: value for key, value in row.items() if key in kept},
                )
                try:
                    sample = self._annotated(sample, row, numbering)
                except Rejection as rejection:
                    sample = flag(sample, rejection.code, rejection.detail)
                yield self._with_image(self._with_mask(sample, row, spill), row, spill)
        yield from numbering.classes(file.name, self.task)
