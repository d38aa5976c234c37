"""The classes in each mask, by its dataset's legend."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.features import mask_pixels
from beam_tfrec.features.mask_pixels import IGNORE, Runs, colour_text
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.segmentation import class_files
from beam_tfrec.formats.segmentation.layout import Legend
from beam_tfrec.formats.shared import class_lists
from beam_tfrec.formats.shared.format import classes_file
from beam_tfrec.layout import Layout, question
from beam_tfrec.model import Classes, File, Mask, Sample
from beam_tfrec.options import Options
from beam_tfrec.wording import plural

_STRAY = 0.005  # the part of a mask that may have unlisted colours, with no question
_FAR = 64  # from a listed colour: more than compression explains


def _area(runs: Runs, chosen: Any) -> float:
    """The part of the mask that these values cover, less all that is as thin as an edge."""
    plane = runs.painted(chosen)
    for step in (1, 2):
        plane = plane[step:] & plane[:-step]
        plane = plane[:, step:] & plane[:, :-step]
    return float(plane.sum() / (plane.size or 1))


class MaskClasses:
    def __init__(self, legend: Legend, layout: Layout, options: Options) -> None:
        self._legend, self._by_colour = legend, legend.values == "colours"
        self._is_answered = bool(options.unlisted_values) or "unlisted_values" in layout.flags
        self._is_guessed = not (
            self._is_answered or options.mask_values or "mask_values" in layout.flags
        )
        self._is_pinned = bool(options.layout)
        self._other = legend.names.get("other")
        try:
            listed = {self._value(x): y for x, y in legend.names.items() if x != "other"}
        except ValueError as error:
            raise DatasetError(f"The layout's legend is not sound: {error}.") from None
        self._names = listed if self._by_colour or self._other else {IGNORE: ""} | listed
        file = classes_file(options)
        self.given = self._given(file) if file else None

    def _value(self, text: str) -> int:
        return int(text.removeprefix("#"), 16) if self._by_colour else int(text)

    def _text(self, value: int) -> str:
        return colour_text(value) if self._by_colour else str(value)

    def _given(self, file: File) -> Classes:
        """A list may leave out the background, and give its classes their grey levels as ids."""
        entries = [entry[:2] for entry in class_files.read(file)]
        if self._by_colour:
            listed = [name for _, name in sorted(entries)]
            implied = [x for x in self._names.values() if x == "background" and x not in listed]
            entries = list(enumerate(implied + listed))
        elif self._names.get(0) == "background" and min(entries)[0] == 1:
            entries = [(0, "background"), *entries]
        kept = (entry for entry in entries if entry[0] != IGNORE)
        return class_lists.checked(file.name, kept, "segmentation")

    def declared(self) -> Iterator[Classes]:
        ids = {name: id for id, name in reversed(self._names.items()) if name}
        if self._other:
            ids.setdefault(self._other, max(ids.values(), default=0) + 1)
        if ids and not self.given:
            in_order = dict.fromkeys(filter(None, self._legend.names.values()))
            entries = enumerate(in_order) if self._by_colour else ((ids[x], x) for x in in_order)
            yield class_lists.checked(self._legend.source or ".", entries, "segmentation")

    def _question(self, doubt: str) -> DatasetError:
        answers = [("--unlisted_values=ignore", f"Such pixels become {IGNORE}, and are ignored.")]
        if self._by_colour:
            answers += [("--unlisted_values=nearest", "They get the class of the nearest colour.")]
        return question(f"{doubt}. If that is a class, --classes takes a list with it.", answers)

    def _ask_if_white_is_new(self, sample: Sample) -> None:
        if not (self._by_colour or self._other or str(IGNORE) in self._legend.names):
            raise question(
                f"{sample.title} has only 0 and {IGNORE}, where other masks have class ids.",
                [
                    ("--mask_values=binary", "All values above 0 are one class."),
                    ("--unlisted_values=ignore", f"{IGNORE} is ignored."),
                ],
            )

    def _classes(self, sample: Sample, runs: Runs) -> tuple[Sample, dict[int, str]]:
        """The sample with any finding, and the class of each value."""
        values = runs.meant(self._by_colour).tolist()
        if self._is_guessed and not self._is_pinned and values == [0, IGNORE]:
            self._ask_if_white_is_new(sample)
        if not any(self._legend.names.values()):
            if (self._by_colour or self._is_guessed) and runs.is_blurred:
                raise mask_pixels.unreadable(f"It is blurred into {len(set(values)):,} colours")
            return sample, {x: self._names.get(x, self._text(x)) for x in values}
        classes = {x: self._names.get(x, self._other or "") for x in values}
        if self._other is not None or classes.keys() <= self._names.keys():
            return sample, classes
        counts = runs.counts() * np.isin(values, list(self._names), invert=True)
        pixels, example = plural(int(counts.sum()), "pixel"), self._text(values[counts.argmax()])
        detail = f"No class has the value of {pixels}, such as {example}"
        is_stray = self._by_colour and counts.sum() < _STRAY * runs.lengths.sum()
        if self._legend.unlisted == "nearest":
            listed = list(self._names)
            positions, distances = mask_pixels.nearest(values, listed)
            if self._is_answered or _area(runs, distances > _FAR) <= _STRAY:
                nearest = {listed[x]: self._names[listed[x]] for x in np.unique(positions)}
                return flag(sample, "mask_pixels_rounded", detail), nearest
        elif self._legend.unlisted == "ignore" or (is_stray and not _area(runs, counts > 0)):
            return flag(sample, "mask_pixels_ignored", detail), classes
        raise self._question(f"{sample.title}: {detail}")

    def with_mask(self, sample: Sample, file: File, data: bytes | None = None) -> Sample:
        """`data` is the file's content, where that is at hand."""
        mask = Mask(file, by_colour=self._by_colour)
        try:
            runs = mask_pixels.decode(file if data is None else data)
            sample, classes = self._classes(sample, runs)
        except Rejection as rejection:
            return flag(replace(sample, mask=mask), rejection.code, rejection.detail)
        mask = replace(mask, classes=tuple(classes.items()))
        return replace(sample, mask=mask, width=runs.size[0], height=runs.size[1])
