"""The keys of another tool's records that have a role."""

from collections.abc import Iterator

from beam_tfrec.formats.shared.packed import PackedLayout
from beam_tfrec.formats.shared.shapes import Units
from beam_tfrec.model import Task


class TfrecordLayout(PackedLayout, frozen=True, kw_only=True, tag="tfrecord"):
    box_units: Units | None = None  # None: they have no boxes
    mask: str | None = None  # the key of a PNG of class ids
    binary_masks: bool = False  # whether 255 is the foreground, and not ignored

    @property
    def task(self) -> Task:
        return "segmentation" if self.mask else "detection" if self.box_units else super().task

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if self.box_units:
            yield "Boxes", f"in {self.box_units}"
        if self.mask:
            yield "Masks", f"{self.mask}, of {'0 and 255' if self.binary_masks else 'class ids'}"
