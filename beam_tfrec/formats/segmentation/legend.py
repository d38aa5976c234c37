"""Working out what the values in a dataset's masks mean, from some masks and its class lists."""

from collections.abc import Iterator
from typing import cast

from msgspec.structs import replace

from beam_tfrec.features.mask_pixels import GREY, IGNORE, colour_of_level, colour_text
from beam_tfrec.formats.segmentation import class_files
from beam_tfrec.formats.segmentation.class_files import Entry
from beam_tfrec.formats.segmentation.evidence import BLACK, WHITE, Evidence
from beam_tfrec.formats.segmentation.layout import Legend, Unlisted
from beam_tfrec.formats.shared.class_lists import is_background
from beam_tfrec.formats.shared.format import classes_file
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.voc import masks as voc_masks
from beam_tfrec.formats.voc.palette import COLOURS as VOC_COLOURS
from beam_tfrec.layout import question
from beam_tfrec.options import Options

_BRIGHT = "--mask_values=binary", "All that is bright is one class."
_DARK = "--mask_values=inverted", "White is the background, and all that is dark is one class."
_VALUES_OF_A_MASK = 64  # more classes than one picture shows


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
    return _by_colour({BLACK: back, seen.white: fore} | ones, seen)


def _of_levels(names: list[str], seen: Evidence) -> Legend:
    return _by_colour({x * GREY: name for x, name in zip(seen.levels, names, strict=True)}, seen)


def _listed(entries: list[Entry], seen: Evidence, asked: str | None) -> Iterator[Legend]:
    """The ways in which a list fits the masks, the best first."""
    names = [entry.name for entry in sorted(entries)]
    colours = {x.colour: x.name for x in sorted(entries) if x.colour is not None}
    in_voc = {VOC_COLOURS[x.id]: x.name for x in sorted(entries) if x.id < IGNORE}
    void = {VOC_COLOURS[IGNORE]: ""} if VOC_COLOURS[IGNORE] in seen.colours else {}
    is_voc = seen.has_voc_palette and not seen.is_binary and not colours.keys() - in_voc
    if asked == "ids" or (not asked and is_voc):
        yield _by_id(entries)
    is_grey_ids = seen.kinds == {"grey"} and not seen.is_blurred and not seen.is_binary
    is_grey_ids = is_grey_ids and not seen.levels and not seen.colours.keys() <= colours.keys()
    if colours and not is_grey_ids and _tell_apart(list(colours), seen):
        has_black = BLACK in colours or 10 * seen.colours[BLACK] < seen.colours.total()
        is_implied = not has_black and not any(map(is_background, names))
        black = {BLACK: "background"} if is_implied else {}
        yield _by_colour(black | colours | {x: "" for x in void if x not in colours}, seen)
    if seen.is_binary and len(names) <= 2:
        yield _binary(names, seen)
    if seen.may_be_ids and seen.ids == {0, 1} and len(names) == 1 and not is_background(names[0]):
        yield _by_id([Entry(1, names[0])])
    if len(seen.levels) == len(names) and not colours and max(entries).id < len(names):
        yield _of_levels(names, seen)
    levels = seen.ids - {0, IGNORE} if "wide" in seen.kinds else {*seen.levels}
    if levels and levels <= {entry.id for entry in entries}:
        black = {BLACK: "background"} if 0 in seen.ids - levels else {}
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
    black = seen.near([BLACK])
    return 2 * (seen.near([BLACK, *colours]) - black) > 1 - black or {*seen.colours} == {BLACK}


def _one_class(seen: Evidence) -> list[tuple[str, str]]:
    return [_DARK, _BRIGHT] if seen.may_be_inverted else [_BRIGHT]


def _ask_if_inverted(legend: Legend, seen: Evidence) -> None:
    is_guessed = legend.source is None and is_background(legend.names.get(colour_text(BLACK), ""))
    if is_guessed and seen.may_be_inverted:
        doubt = f"In masks such as {seen.first}, white surrounds black, and may be the background."
        raise question(doubt, _one_class(seen))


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
        [*answers, *_one_class(seen)],
    )


def _may_mark_objects(seen: Evidence) -> str | None:
    """A reason to doubt that each value is a class."""
    if "wide" in seen.kinds:
        return f"they go up to {max(seen.ids):,}, as where a value holds a class and a number"
    if seen.is_blurred:
        return None
    if (most := max(map(len, seen.ids_of_each), default=0)) > _VALUES_OF_A_MASK:
        return f"one has {most} values"
    if seen.may_be_ids:
        return "each mask counts up from 0" if seen.may_number_objects else None
    return seen.unlike_a_legend


def _each_a_class(seen: Evidence) -> tuple[str, str]:
    are_ids = seen.may_be_ids and IGNORE not in seen.ids
    return f"--mask_values={'ids' if are_ids else 'colours'}", "Each value is a class."


def _without_strays(seen: Evidence, options: Options) -> Legend:
    kept = {x: colour_text(x) for x in sorted(seen.colours.keys() - seen.strays)}
    if options.unlisted_values:
        return _by_colour(kept, seen)
    merged = "--unlisted_values=nearest", f"The classes are {', '.join(kept.values())}."
    answers = _one_class(seen) if seen.has_soft_edges else [merged]
    raise question(
        f"In masks such as {seen.first}, values such as {colour_text(min(seen.strays))} may be "
        "classes, or may be the soft edges, specks or near twins of others.",
        [*answers, _each_a_class(seen)],
    )


def _unlisted(seen: Evidence, options: Options) -> Legend:
    asked = options.mask_values
    if asked == "ids":
        return Legend("ids", {})
    if seen.is_binary:
        return _binary([], seen)
    if not asked and (sign := _may_mark_objects(seen)):
        raise question(
            f"The values in masks such as {seen.first} may be classes, or may number objects: "
            f"{sign}. If they tell both, give masks of the classes alone.",
            [
                _each_a_class(seen),
                ("--mask_values=binary", "Every value above 0 is an object of one class."),
            ],
        )
    if seen.strays and not (asked or seen.is_blurred):
        return _without_strays(seen, options)
    if seen.mixes_codings and not (asked or seen.is_blurred):
        values = ", ".join(map(colour_text, sorted(seen.colours)))
        raise question(
            f"Masks such as {seen.first} may give one class several values: they have {values}, "
            "and none mixes ids, greys and colours. --rename_classes merges classes.",
            [_each_a_class(seen), ("--mask_values=binary", "All values above 0 are one class.")],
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
    listed = sorted(listed, key=lambda x: not is_background(x))
    binary = _binary(listed if len(listed) <= 2 else [], seen)
    if (seen.is_blurred and seen.near([BLACK]) < 1) or seen.has_soft_edges:
        return replace(binary, unlisted="nearest")
    back, fore, *_ = binary.names.values()
    if seen.is_binary or not seen.may_be_ids:
        return Legend("colours", {colour_text(BLACK): back, "other": fore})
    return Legend("ids", {"0": back, "other": fore})


def _all_dark(listed: list[str], seen: Evidence) -> Legend:
    back, fore, *_ = _all_above_zero(listed, seen).names.values()
    return Legend("colours", {colour_text(WHITE): back, colour_text(BLACK): fore}, "nearest")


def _pixels_of_values(legend: Legend, seen: Evidence) -> dict[str, int]:
    if legend.values == "ids":
        return {str(id): seen.colours[colour] for id, colour in sorted(seen.palette)}
    return {colour_text(colour): pixels for colour, pixels in seen.colours.items()}


def _fitting(seen: Evidence, lists: dict[str, list[Entry]], asked: str | None) -> Legend | None:
    """By the list that knows the most values. `asked` is --mask_values."""
    if asked in ("binary", "inverted"):
        listed = [x.name for x in next(iter(lists.values()), [])]
        return (_all_above_zero if asked == "binary" else _all_dark)(listed, seen)
    fits = [
        replace(legend, source=source)
        for source, entries in lists.items()
        if (legend := next(_listed(entries, seen, asked), None))
    ]
    return max(fits, key=lambda x: len(x.names.keys() & _pixels_of_values(x, seen)), default=None)


def _ask_if_out_of_order(legend: Legend, seen: Evidence) -> None:
    """A plain list may be in any order, such as the alphabet's. Its background gives that away."""
    pixels = _pixels_of_values(legend, seen)
    zero = "0" if legend.values == "ids" else colour_text(BLACK)
    name = legend.names.get(zero)
    elsewhere = any(map(is_background, legend.names.values())) and not is_background(name or "")
    if name and elsewhere and 2 * pixels.get(zero, 0) > sum(pixels.values()):
        raise question(
            f"By the order of {legend.source}, most of masks such as {seen.first} is {name!r}, and "
            "not the background. --classes takes a CSV of id and name.",
            [
                (f"--mask_values={legend.values}", "That order is right."),
                ("--mask_values=binary", "0 is the background, and all above it is one class."),
            ],
        )


def _by_own_lists(seen: Evidence, own: dict[str, list[Entry]], options: Options) -> Legend:
    is_answered = options.mask_values or options.unlisted_values
    if found := _fitting(seen, own, options.mask_values):
        if found.source and not is_answered and class_files.is_plain(own[found.source]):
            _ask_if_out_of_order(found, seen)
        return found
    found = _unlisted(seen, options)
    unfit = [x for x, entries in own.items() if x and 0 < len(entries) <= IGNORE]
    if unfit and not is_answered:
        values = "binary" if seen.is_binary else found.values
        raise question(
            f"{unfit[0]} lists classes, but does not show which of them each value in masks such "
            f"as {seen.first} is. --classes takes a CSV of name and id, or of name, r, g and b.",
            [(f"--mask_values={values}", "The values need no names from it.")],
        )
    return found


def _by_lists(seen: Evidence, tree: Tree, options: Options) -> Legend:
    own = class_files.own_lists(tree)
    if seen.has_voc_palette and not own and voc_masks.has_standard_classes(tree):
        own = {"": [Entry(*x) for x in enumerate(voc_masks.STANDARD_CLASSES)]}
    if not (file := classes_file(options)):
        return _by_own_lists(seen, own, options)
    # Names that the dataset has already are only chosen and numbered by --classes.
    given = class_files.read(file)
    wanted = {entry.name for entry in given}
    own = {x: entries for x, entries in own.items() if wanted & {y.name for y in entries}}
    if own and all(entry.colour is None for entry in given):
        if (found := _fitting(seen, own, options.mask_values)) and found.source is not None:
            return found
    return _fitting(seen, {"": given}, options.mask_values) or _unlisted(seen, options)


def detect(seen: Evidence, tree: Tree, options: Options) -> Legend:
    found = _by_lists(seen, tree, options)
    if not options.mask_values:
        _ask_if_inverted(found, seen)
    if found.values == "ids" and "other" not in found.names and IGNORE in seen.ids:
        found = replace(found, names=found.names | {str(IGNORE): ""})
    unlisted = cast(Unlisted, options.unlisted_values or found.unlisted)
    return replace(found, unlisted=unlisted, source=found.source or None)
