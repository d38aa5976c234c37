"""What some masks hold, and what their values look like."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from beam_tfrec.features import mask_pixels
from beam_tfrec.features.mask_pixels import GREY, IGNORE
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.voc.palette import COLOURS as VOC_COLOURS
from beam_tfrec.model import File

BLACK, WHITE = 0, 0xFFFFFF
_VALUES_KEPT = 256  # of one mask: the commonest
_STEP_OF_LEVELS = 25  # greys that lie so far apart were chosen to be seen, and are no ids
_RARE = 0.002  # of all pixels
_NOISE = 32  # how far compression moves a colour
_MASKS_OF_OBJECTS = 8
_SPECK = 16  # in pixels, in all masks together
_GROUND = 0.85  # of the masks' borders
_RUN_OF_AN_EDGE = 2  # in pixels
_TWINS, _BRIGHT = 6, 64  # colours so near each other look the same; ids are mostly darker
_FEW_COLOURS, _MANY_COLOURS = 8, 64


class Evidence:
    """What some masks hold."""

    def __init__(self, first: str, masks: Iterable[File | bytes]) -> None:
        self.first = first  # as a message calls it
        self.kinds: set[str] = set()
        self.colours: Counter[int] = Counter()  # in pixels
        self.runs: Counter[int] = Counter()  # of each colour
        self.short_runs: Counter[int] = Counter()
        self.steps: Counter[int] = Counter()  # short runs between a darker and a brighter one
        self.white_borders: list[float] = []  # the part of each mask's that is white
        self.palette: set[tuple[int, int]] = set()  # each id with its colour
        self.ids_of_each: list[set[int]] = []
        self.colours_of_each: list[set[int]] = []  # less black
        self.is_blurred = False  # by compression or smooth scaling
        for mask in masks:
            with suppress(Rejection):
                self._add(mask_pixels.decode(mask))
        self.ids = set[int]().union(*self.ids_of_each)

    def _add(self, runs: mask_pixels.Runs) -> None:
        kept = runs.counts().argsort(kind="stable")[-_VALUES_KEPT:]
        ids, colours = runs.values[kept].tolist(), runs.colours[kept].tolist()
        self.kinds.add(runs.kind)
        is_short = runs.lengths <= _RUN_OF_AN_EDGE
        slopes = np.sign(np.diff(mask_pixels.channels(runs.colours).sum(axis=1)[runs.which]))
        is_step = is_short & (np.append(0, slopes) * np.append(slopes, 0) > 0)
        counters = self.colours, self.runs, self.short_runs, self.steps
        for counter, weights in zip(counters, (runs.lengths, None, is_short, is_step), strict=True):
            sums = np.bincount(runs.which, weights)[kept].astype(np.int64)
            counter.update(dict(zip(colours, sums.tolist(), strict=True)))
        border = runs.colours[runs.which[_runs_on_border(runs)]]
        self.white_borders.append((mask_pixels.channels(border).min(axis=1) > 255 - _NOISE).mean())
        self.palette.update(zip(ids, colours, strict=True))
        self.ids_of_each.append(set(ids))
        self.colours_of_each.append(set(colours) - {BLACK})
        self.is_blurred |= runs.is_blurred

    def near(self, colours: list[int]) -> float:
        """The part of all pixels that has about one of these colours."""
        distances = mask_pixels.nearest(list(self.colours), colours)[1]
        pixels = zip(self.colours.values(), distances, strict=True)
        return sum(n for n, distance in pixels if distance < _NOISE) / (self.colours.total() or 1)

    @property
    def has_voc_palette(self) -> bool:
        return self.kinds == {"palette"} and all(VOC_COLOURS[x] == y for x, y in self.palette)

    @property
    def may_be_ids(self) -> bool:
        """A palette's index counts only if every file gives it the same colour."""
        is_one_palette = len(self.palette) == len(self.ids) == len(self.colours)
        return self.kinds == {"grey"} or (self.kinds == {"palette"} and is_one_palette)

    @property
    def white(self) -> int:
        """The colour of 255, in whatever palette, where 0 is black and there is nothing else."""
        is_alone = self.ids == {0, IGNORE} and self.may_be_ids and (0, BLACK) in self.palette
        return dict(self.palette)[IGNORE] if is_alone else WHITE

    @property
    def is_binary(self) -> bool:
        if self.is_blurred:
            has_white = any(mask_pixels.channels(list(self.colours)).min(axis=1) > 255 - _NOISE)
            return has_white and self.near([BLACK, WHITE]) > 0.85
        # Some tools write the foreground as 1, and others as 255. No mask then has both.
        is_mixed = self.kinds == {"grey"} and not any({1, IGNORE} <= x for x in self.ids_of_each)
        return self.white in self.colours and {*self.colours} <= {
            BLACK,
            GREY * is_mixed,
            self.white,
        }

    @property
    def levels(self) -> list[int]:
        """Any greys that stand for classes. Three or more may have strays between them."""
        common = {x // GREY for x, n in self.colours.items() if n > _RARE * self.colours.total()}
        for greys, fewest in ((sorted(self.ids), 2), (sorted(common), 3)):
            steps = [high - low for low, high in pairwise(greys)]
            if self.kinds == {"grey"} and len(greys) >= fewest and min(steps) >= _STEP_OF_LEVELS:
                return greys
        return []

    @property
    def main_colours(self) -> list[int]:
        """Those around which blurred masks' pixels gather, if nearly all do."""
        found: list[int] = []
        for colour, pixels in self.colours.most_common():
            if pixels > _RARE * self.colours.total():
                found += [colour] * bool(mask_pixels.nearest([colour], found)[1][0] > _NOISE)
        return sorted(found) if len(found) > 1 and self.near(found) > 0.95 else []

    @cached_property
    def strays(self) -> set[int]:
        """Colours that look like no class: soft edges, specks, and rarer twins of others."""
        thin = {x for x, n in self.short_runs.items() if 2 * n > self.runs[x]} - {BLACK, WHITE}
        edges = {x for x in thin if 2 * self.steps[x] > self.runs[x]}
        found = edges if len(edges) > 1 else set()  # one alone may be a class for outlines
        if (
            self.levels[-1:] == [255]
            and len(thin) > 1
            and self.colours.keys() - thin == {BLACK, WHITE}
        ):
            found = thin
        if self.levels or not self.may_be_ids:
            found |= {x for x in thin if self.colours[x] < _RARE * self.colours.total()}
            found |= {x for x, n in self.colours.items() if n < _SPECK} - {BLACK, WHITE}
        rest = [x for x, _ in self.colours.most_common() if x not in found]
        for position, colour in enumerate(rest if len(rest) <= _FEW_COLOURS else ()):
            is_twin = mask_pixels.nearest([colour], rest[:position])[1][0] < _TWINS
            if is_twin and mask_pixels.channels(colour).max() > _BRIGHT:
                found.add(colour)
        return found

    @property
    def has_soft_edges(self) -> bool:
        """As where black and white were scaled to half the size."""
        return bool(self.strays) and self.colours.keys() - self.strays == {BLACK, WHITE}

    @property
    def may_be_inverted(self) -> bool:
        """White surrounds what is black."""
        return self.near([BLACK]) > 0 and bool(np.mean(self.white_borders) > _GROUND)

    @property
    def mixes_codings(self) -> bool:
        """Each mask is of ids, of bright greys or of colours alone, as where sets were merged."""
        codings = [set(map(_coding, x)) for x in self.colours_of_each if x]
        are_apart = all(len(x) == 1 for x in codings) and len(set[str]().union(*codings)) > 1
        return (
            are_apart
            and "palette" not in self.kinds
            and len(self.colours) <= _FEW_COLOURS
            and not self.levels
        )

    @property
    def may_ignore_a_class(self) -> bool:
        """As ids, most of what is not the background would be ignored."""
        ignored, first = (
            sum(self.colours[y] for x, y in self.palette if x == id) for id in (IGNORE, 0)
        )
        return self.may_be_ids and 2 * ignored > self.colours.total() - first

    @property
    def may_number_objects(self) -> bool:
        """Each mask counts up from 0, by one or evenly to white, and their counts differ."""
        counts = [len(x) - 1 for x in self.ids_of_each if _counts_up(sorted(x))]
        is_all = len(counts) == len(self.ids_of_each) >= _MASKS_OF_OBJECTS
        return is_all and len(set(counts) - {0}) > 2

    @property
    def unlike_a_legend(self) -> str | None:
        """Why the colours may mark objects. A legend has few, and the masks use them freely."""
        own = sorted(self.colours_of_each, key=len)
        masks = Counter(colour for colours in own for colour in colours)
        lone = sum(count == 1 for count in masks.values())
        if len(masks) > _MANY_COLOURS:
            return f"{len(own)} of them have {len(masks):,} colours"
        if lone > _FEW_COLOURS and 2 * lone > len(masks):
            return f"{lone} of {len(masks)} colours are in only one of them"
        hues = [colour >> 8 for colour in masks if colour >> 8]
        if len(hues) - len(set(hues)) > 2 and all(len({x & 255 for x in y}) == len(y) for y in own):
            return "blue tells apart what has the same red and green, as in ADE20K"
        if len(set(map(len, filter(None, own)))) > 3 and all(x <= y for x, y in pairwise(own)):
            return "each takes as many as it needs, in one order"
        return None


def _runs_on_border(runs: mask_pixels.Runs) -> Any:
    """For each pixel there, the position of its run."""
    width, height = runs.size
    top, left = np.arange(width), np.arange(height) * width
    pixels = np.concatenate((top, top + left[-1], left, left + top[-1]))
    return np.searchsorted(runs.lengths.cumsum(), pixels, side="right")


def _coding(colour: int) -> str:
    return "colour" if colour % GREY else "id" if colour < _STEP_OF_LEVELS * GREY else "grey"


def _counts_up(ids: list[int]) -> bool:
    steps = len(ids) - 1
    return ids[-1] == steps or all(
        abs(x * steps - n * 255) < steps * (n + 1) for n, x in enumerate(ids)
    )
