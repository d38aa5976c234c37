"""The columns of a Hugging Face dataset that have a role."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from beam_tfrec.formats.huggingface.boxes import MEANINGS, Order
from beam_tfrec.formats.huggingface.columns import Row, value_at
from beam_tfrec.formats.segmentation.layout import Masks
from beam_tfrec.formats.shared import text
from beam_tfrec.formats.shared.packed import PackedLayout, aligned
from beam_tfrec.formats.shared.shapes import Units
from beam_tfrec.model import Task


class Objects(Struct, forbid_unknown_fields=True):
    """Fields such as `objects.bbox`, each with a value an object."""

    boxes: str
    classes: str
    area: str | None = None
    crowd: str | None = None
    order: Order = "xywh"
    units: Units = "pixels"

    @property
    def fields(self) -> tuple[str | None, ...]:
        return self.boxes, self.classes, self.area, self.crowd

    def of(self, row: Row) -> Iterator[tuple[list[float], Any, float | None, bool]]:
        """Each object's four numbers, class, area, and whether it is a crowd."""
        lists = ((path and value_at(row, path)) or () for path in self.fields)
        for box, id, area, crowd in aligned(*lists):
            if len(box or ()) != 4:
                raise text.malformed(f"the box {box} does not have four numbers")
            yield (
                list(text.numbers(box, ["bbox"] * 4)),
                id,
                text.positive(area) or None,
                bool(crowd),
            )


class HuggingfaceLayout(PackedLayout, frozen=True, kw_only=True, tag="huggingface"):
    objects: Objects | None = None
    masks: Masks | None = None

    @property
    def task(self) -> Task:
        return "detection" if self.objects else "segmentation" if self.masks else super().task

    @property
    def fields(self) -> set[str]:
        """Those that have a role."""
        of_objects = self.objects.fields if self.objects else ()
        mask = self.masks.column if self.masks else None
        return set(filter(None, (self.image, self.label, mask, *of_objects)))

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if objects := self.objects:
            yield "Boxes", f"{objects.boxes}: {MEANINGS[objects.order]}, in {objects.units}"
            yield "Classes", objects.classes
        if masks := self.masks:
            yield from masks.describe()
