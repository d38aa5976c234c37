"""Working out what the values in a dataset's masks mean, from some masks and its class lists."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import cast

import numpy as np
from msgspec.structs import replace

from beam_tfrec.features import mask_pixels
from beam_tfrec.features.mask_pixels import GREY, IGNORE, colour_of_level, colour_text
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.segmentation import class_files
from beam_tfrec.formats.segmentation.class_files import Entry
from beam_tfrec.formats.segmentation.layout import Legend, Unlisted
from beam_tfrec.formats.shared.class_lists import is_background
from beam_tfrec.formats.shared.format import classes_file
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.voc import masks as voc_masks
from beam_tfrec.formats.voc.palette import COLOURS as VOC_COLOURS
from beam_tfrec.layout import question
from beam_tfrec.model import File
from beam_tfrec.options import Options

_BLACK, _WHITE = 0, 0xFFFFFF
_VALUES_KEPT = 256  # of one mask: the commonest
_STEP_OF_LEVELS = 25  # greys that lie so far apart were chosen to be seen, and are no ids
_RARE = 0.002  # of all pixels
_NOISE = 32  # how far compression moves a colour
_MASKS_OF_OBJECTS = 8
_RUN_OF_AN_EDGE = 3  # in pixels, on average
_FEW_COLOURS, _MANY_COLOURS = 8, 64


class Evidence:
    """What some masks hold."""

    def __init__(self, first: str, masks: Iterable[File | bytes]) -> None:
        self.first = first  # as a message calls it
        self.kinds: set[str] = set()
        self.colours: Counter[int] = Counter()  # in pixels
        self.runs: Counter[int] = Counter()  # of each colour
        self.palette: set[tuple[int, int]] = set()  # each id with its colour
        self.ids_of_each: list[set[int]] = []
        self.colours_of_each: list[set[int]] = []  # less black
        self.is_blurred = False  # by compression or smooth scaling
        for mask in masks:
            with suppress(Rejection):
                self._add(mask_pixels.decode(mask))
        self.ids = set[int]().union(*self.ids_of_each)

    def _add(self, runs: mask_pixels.Runs) -> None:
        counts = runs.counts()
        kept = counts.argsort(kind="stable")[-_VALUES_KEPT:]
        ids, colours = runs.values[kept].tolist(), runs.colours[kept].tolist()
        self.kinds.add(runs.kind)
        self.colours.update(dict(zip(colours, counts[kept].tolist(), strict=True)))
        self.runs.update(dict(zip(colours, np.bincount(runs.which)[kept].tolist(), strict=True)))
        self.palette.update(zip(ids, colours, strict=True))
        self.ids_of_each.append(set(ids))
        self.colours_of_each.append(set(colours) - {_BLACK})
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
    def is_binary(self) -> bool:
        if self.is_blurred:
            has_white = any(mask_pixels.channels(list(self.colours)).min(axis=1) > 255 - _NOISE)
            return has_white and self.near([_BLACK, _WHITE]) > 0.85
        # Some tools write the foreground as 1, and others as 255. No mask then has both.
        is_mixed = self.kinds == {"grey"} and not any({1, IGNORE} <= x for x in self.ids_of_each)
        return _WHITE in self.colours and {*self.colours} <= {_BLACK, GREY * is_mixed, _WHITE}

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

    @property
    def has_soft_edges(self) -> bool:
        """Several greys are nowhere wide, as where black and white were scaled to half the size."""
        between = self.colours.keys() - {_BLACK, _WHITE}
        are_thin = all(self.colours[x] < _RUN_OF_AN_EDGE * self.runs[x] for x in between)
        return are_thin and len(between) > 1 and self.levels[-1:] == [255]

    @property
    def may_ignore_a_class(self) -> bool:
        """As ids, most of what is not the background would be ignored."""
        rest = self.colours.total() - self.colours[_BLACK]
        return self.kinds == {"grey"} and 2 * self.colours[_WHITE] > rest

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


def _counts_up(ids: list[int]) -> bool:
    steps = len(ids) - 1
    return ids[-1] == steps or all(
        abs(x * steps - n * 255) < steps * (n + 1) for n, x in enumerate(ids)
    )


def _by_colour(names: dict[int, str], seen: Evidence) -> Legend:
    unlisted: Unlisted = "nearest" if seen.is_blurred else "ask"
    return Legend("colours", {colour_text(x): name for x, name in names.items()}, unlisted)


def _by_id(entries: list[Entry]) -> Legend:
    names = {entry.id: entry.name for entry in entries}
    if entries and min(names) == 1:  # as a label map has it
        names = {0: "background"} | names
    return Legend("ids", {str(id): "" if id == IGNORE else name for id, name in names.items()})


def _binary(listed: list[str], seen: Evidence) -> Legend:
    back, fore = ["background", *(listed or ["foreground"])][-2:]
    ones = {GREY: fore} if GREY in seen.colours and not seen.is_blurred else {}
    return _by_colour({_BLACK: back, _WHITE: fore} | ones, seen)


def _of_levels(names: list[str], seen: Evidence) -> Legend:
    return _by_colour({x * GREY: name for x, name in zip(seen.levels, names, strict=True)}, seen)


def _listed(entries: list[Entry], seen: Evidence, asked: str | None) -> Iterator[Legend]:
    """The ways in which a list fits the masks, the best first."""
    names = [entry.name for entry in sorted(entries)]
    colours = {x.colour: x.name for x in sorted(entries) if x.colour is not None}
    in_voc = {VOC_COLOURS[x.id]: x.name for x in sorted(entries) if x.id < IGNORE}
    void = {VOC_COLOURS[IGNORE]: ""} if VOC_COLOURS[IGNORE] in seen.colours else {}
    if asked == "ids" or (not asked and seen.has_voc_palette and not colours.keys() - in_voc):
        yield _by_id(entries)
    is_grey_ids = seen.kinds == {"grey"} and not seen.is_blurred and not seen.is_binary
    is_grey_ids = is_grey_ids and not seen.levels and not seen.colours.keys() <= colours.keys()
    if colours and not is_grey_ids and _tell_apart(list(colours), seen):
        has_black = _BLACK in colours or 10 * seen.colours[_BLACK] < seen.colours.total()
        is_implied = not has_black and not any(map(is_background, names))
        black = {_BLACK: "background"} if is_implied else {}
        yield _by_colour(black | colours | {x: "" for x in void if x not in colours}, seen)
    if seen.is_binary and len(names) <= 2:
        yield _binary(names, seen)
    if len(seen.levels) == len(names) and not colours and max(entries).id < len(names):
        yield _of_levels(names, seen)
    levels = seen.ids - {0, IGNORE} if "wide" in seen.kinds else {*seen.levels}
    if levels and levels <= {entry.id for entry in entries}:
        black = {_BLACK: "background"} if 0 in seen.ids - levels else {}
        yield _by_colour(
            black | {int(colour_of_level(x.id)): x.name for x in sorted(entries)}, seen
        )
    if seen.may_be_ids and not seen.is_blurred and not asked:
        ids = seen.ids - {IGNORE}
        is_ambiguous = seen.is_binary or seen.levels
        if not is_ambiguous and 2 * sum(x <= max(entries).id for x in ids) > len(ids):
            yield _by_id(entries)
    if not colours and len(seen.colours) > 1 and seen.colours.keys() <= {*in_voc, *void}:
        yield _by_colour(in_voc | void, seen)


def _tell_apart(colours: list[int], seen: Evidence) -> bool:
    """Whether these are the colours of most pixels, other than black ones."""
    black = seen.near([_BLACK])
    return 2 * (seen.near([_BLACK, *colours]) - black) > 1 - black or {*seen.colours} == {_BLACK}


def _of_main_colours(seen: Evidence, asked: str | None) -> Legend:
    """Classes of like colours would merge, so this is asked about."""
    main = {x: colour_text(x) for x in seen.main_colours}
    if main and asked:
        return _by_colour(main, seen)
    answers = [("--mask_values=colours", f"The classes are {', '.join(main.values())}.")] * bool(
        main
    )
    raise question(
        f"Masks such as {seen.first} were compressed or scaled smoothly, and have values between "
        "their classes'. You can give the colours with --classes, as a CSV of name, r, g and b.",
        [*answers, ("--mask_values=binary", "All that is bright is one class.")],
    )


def _may_mark_objects(seen: Evidence) -> str | None:
    """A reason to doubt that each value is a class."""
    if "wide" in seen.kinds:
        return f"they go up to {max(seen.ids):,}, as where a value holds a class and a number"
    if seen.is_blurred:
        return None
    if seen.may_be_ids:
        return "each mask counts up from 0" if seen.may_number_objects else None
    return seen.unlike_a_legend


def _unlisted(seen: Evidence, asked: str | None) -> Legend:
    if asked == "ids":
        return Legend("ids", {})
    if seen.is_binary:
        return _binary([], seen)
    if not asked and (sign := _may_mark_objects(seen)):
        are_ids = seen.may_be_ids and IGNORE not in seen.ids
        raise question(
            f"The values in masks such as {seen.first} may be classes, or may number objects: "
            f"{sign}. If they tell both, give masks of the classes alone.",
            [
                (f"--mask_values={'ids' if are_ids else 'colours'}", "Each value is a class."),
                ("--mask_values=binary", "Every value above 0 is an object of one class."),
            ],
        )
    if seen.has_soft_edges and not asked:
        raise question(
            f"The greys in masks such as {seen.first} may be classes, or the soft edges of one.",
            [
                ("--mask_values=binary", "All that is bright is one class."),
                ("--mask_values=colours", "Each grey is a class."),
            ],
        )
    if seen.levels and not asked:
        return _of_levels([colour_text(x * GREY) for x in seen.levels], seen)
    if seen.is_blurred:
        return _of_main_colours(seen, asked)
    if asked or not seen.may_be_ids:
        return Legend("colours", {})
    if seen.may_ignore_a_class:
        raise question(
            f"In masks such as {seen.first}, {IGNORE} may be a class, or may be ignored.",
            [
                ("--mask_values=ids", "It is ignored, and each other value is a class."),
                ("--mask_values=colours", "Each value is a class."),
                ("--mask_values=binary", "All values above 0 are one class."),
            ],
        )
    return Legend("ids", {})


def _all_above_zero(listed: list[str], seen: Evidence) -> Legend:
    binary = _binary(listed if len(listed) <= 2 else [], seen)
    if (seen.is_blurred and seen.near([_BLACK]) < 1) or seen.has_soft_edges:
        return replace(binary, unlisted="nearest")
    back, fore, *_ = binary.names.values()
    if seen.is_binary or not seen.may_be_ids:
        return Legend("colours", {colour_text(_BLACK): back, "other": fore})
    return Legend("ids", {"0": back, "other": fore})


def _choose(seen: Evidence, lists: dict[str, list[Entry]], asked: str | None) -> Legend:
    """By the first list that fits, or else by the values alone. `asked` is --mask_values."""
    if asked == "binary":
        return _all_above_zero([x.name for x in next(iter(lists.values()), [])], seen)
    fits = [
        replace(legend, source=source)
        for source, entries in lists.items()
        if (legend := next(_listed(entries, seen, asked), None))
    ]

    def known(legend: Legend) -> int:
        values = map(str, seen.ids) if legend.values == "ids" else map(colour_text, seen.colours)
        return sum(value in legend.names for value in values)

    return max(fits, key=known) if fits else _unlisted(seen, asked)


def _by_lists(seen: Evidence, tree: Tree, options: Options) -> Legend:
    own = class_files.own_lists(tree)
    if seen.has_voc_palette and not own and voc_masks.has_standard_classes(tree):
        own = {"": [Entry(*x) for x in enumerate(voc_masks.STANDARD_CLASSES)]}
    if not (file := classes_file(options)):
        return _choose(seen, own, options.mask_values)
    # Names that the dataset has already are only chosen and numbered by --classes.
    given = class_files.read(file)
    wanted = {entry.name for entry in given}
    own = {x: entries for x, entries in own.items() if wanted & {y.name for y in entries}}
    if own and all(entry.colour is None for entry in given):
        if (found := _choose(seen, own, options.mask_values)).source is not None:
            return found
    return _choose(seen, {"": given}, options.mask_values)


def detect(seen: Evidence, tree: Tree, options: Options) -> Legend:
    found = _by_lists(seen, tree, options)
    unlisted = cast(Unlisted, options.unlisted_values or found.unlisted)
    return replace(found, unlisted=unlisted, source=found.source or None)
