"""Choosing among the readings of classes from folders, from file names and from lists."""

import re
from typing import NoReturn

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.formats.classification import (
    by_folder,
    by_list,
    by_name,
    exported,
    folder_names,
    held_out,
    kept_columns,
    masks,
    multi_label,
)
from beam_tfrec.formats.classification.evidence import Candidate, Images
from beam_tfrec.formats.classification.layout import ClassificationLayout, ListLayout
from beam_tfrec.formats.classification.list_columns import FoundList, about_images, found_lists
from beam_tfrec.formats.foreign import foreign_annotations
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.class_lists import read_classes
from beam_tfrec.formats.shared.format import (
    classes_file,
    given_classes,
    names_by_id,
    own_class_list,
)
from beam_tfrec.formats.shared.index_files import largest
from beam_tfrec.formats.shared.pipelines import AS_MASKS
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import Reading, question
from beam_tfrec.model import Classes
from beam_tfrec.options import Options

_ANSWERS = ("class_folders", "label_pattern", "label_column")
_TABLES = ("csv", "tsv", "jsonl", "json", "parquet", "npz", "data")
_FEW_PLOTS = 50
_READINGS_OFFERED = 10
AS_IMAGES = "python -m pipelines.images", "There are no classes. A list's columns are all written."
_COCO = re.compile(rb'"(bbox|categories|annotations)"')


def _own_annotation(tree: Tree, images: Images, fraction: float) -> str | None:
    """One of the annotation files, if that fraction of the images have one each."""
    kinds = ("xml", "json", "txt")
    if tree.folders(*kinds).total() < fraction * images.counts.total():
        return None
    return next((x.name for x in tree.files(*kinds) if images.has_namesake(x.name)), None)


def _has_shapes(tree: Tree, lists: list[FoundList]) -> bool:
    """Whether some file gives boxes or outlines."""
    is_coco = any(_COCO.search(head(file)) for file in largest(tree.files("json"), 3))
    return is_coco or any(x.has_boxes for x in lists) or bool(foreign_annotations(tree))


def _are_plots(tree: Tree, lists: list[FoundList], images: Images) -> bool:
    """Whether the images only illustrate tables. Plots are few, kept apart, and no JPEGs."""
    total = images.counts.total()
    named = (x for listed in about_images(lists, images) for x in listed.named)
    if not tree.files(*_TABLES) or 2 * images.coverage(set(named)) >= 1:
        return False
    has_masks = any(folder_names.holds_masks(names.base_name(x)) for x in images.counts)
    signs = (
        total < _FEW_PLOTS,
        all(map(folder_names.in_projects, images.counts)),
        not any(names.suffix(image) in ("jpg", "jpeg") for image in images.sample),
    )
    return sum(signs) > 1 and not has_masks and not images.splits(images.counts)


def _are_tables(lists: list[FoundList], images: Images) -> bool:
    """Whether they name neither files, nor any of the images, all of which are known."""
    paths = (entry.path for listed in lists for entry in listed.entries(listed.columns))
    are_known = len(images.sample) == images.counts.total()
    return (
        bool(lists)
        and are_known
        and not any(x.named for x in lists)
        and not any(map(names.is_image, paths))
    )


def _sure(candidates: list[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if not candidate.doubt]


def _by_path(
    tree: Tree, options: Options, lists: list[FoundList], images: Images
) -> list[Candidate]:
    """Readings from folders and names. Folders that can be classes come before names."""
    listed = given_classes(options, "classification")
    given = {name for _, name in listed.entries} if listed else set()
    folders = by_folder.candidates(images, given)
    if annotation := _own_annotation(tree, images, 1 / 2):
        doubt = f"The images have annotation files, such as {annotation}, as in detection"
        return [x._replace(doubt=doubt) for x in _sure(folders) if options.format]
    if _sure(folders):
        return folders
    if _has_shapes(tree, lists):
        return [x for x in folders if x.is_rival and options.format]
    named = list(by_name.candidates(images, given))
    if any(candidate.is_rival for candidate in folders):
        return folders + _sure(named)
    is_worth_asking = options.format or (folders and not _own_annotation(tree, images, 1 / 10))
    if _sure(named) or not is_worth_asking:
        return _sure(named)[:1]
    return folders + named


def _without_masks(sure: list[Candidate], beside: masks.Beside, images: Images) -> list[Candidate]:
    """Class folders as a pattern, which can leave some of their files out."""
    depths = {glob.count("/") for candidate in sure for glob in candidate.layout.class_folders}
    patterns = (f"^{'[^/]+/' * depth}([^/]+)/(?!.*{beside.pattern})" for depth in depths)
    return [by_name.chosen(pattern, images) for pattern in patterns]


def _beside_lists(
    own: Candidate, rivals: list[Candidate], lists: list[FoundList], images: Images
) -> list[Candidate]:
    """File names and numbered folders are weak evidence, which any list of values puts in doubt."""
    is_weak = own.layout.label_pattern or all(map(str.isdecimal, own.labels.values()))
    valued = [x for x in about_images(lists, images) if x.telling_columns or x.has_nested]
    valued = [x for x in valued if is_weak and 4 * images.coverage(x.named) > 1]
    if not (rivals or valued) or by_list.confirm(own, rivals, lists, images):
        return [own]
    if rivals:
        return [own, *rivals]
    doubt = f"{valued[0].file.name} gives the images other values than their paths do"
    return [own._replace(doubt=doubt)]


def _guessed(
    tree: Tree, options: Options, lists: list[FoundList], images: Images
) -> list[Candidate]:
    """The readings that remain: one that is sure, or those to ask about."""
    listed = list((multi_label if options.multi_label else by_list).candidates(lists, images))
    if tree.input.is_narrowed:
        return listed
    fitting = [x for x in listed if not x.misfit]
    if fitting and options.multi_label:  # a folder or a name gives only one
        return fitting
    others = _by_path(tree, options, lists, images)
    if not _sure(fitting) and (beside := masks.beside_images(images)):
        found = [*_without_masks(_sure(others), beside, images), *_sure(others), *fitting]
        if not found and options.format:
            raise DatasetError(f"{beside.doubt}.")
        return [x._replace(doubt=beside.doubt) for x in found]
    if len(others) == 1 and _sure(others):
        return _beside_lists(others[0], [x for x in listed if x.is_rival], lists, images)
    if len(fitting) == 1 and _sure(fitting):
        return fitting
    if fitting:
        folders = [x for x in others if x.is_rival and x.layout.class_folders]
        if not folders and multi_label.are_evident(lists):
            return list(multi_label.candidates(lists, images))
        return [x for x in fitting if not any(x.agrees(y.labels) for y in folders)] + folders
    return [
        x._replace(doubt=x.doubt or x.misfit) for x in listed if options.format or others
    ] + others


def _answered(options: Options, lists: list[FoundList], images: Images) -> list[Candidate]:
    if len(given := [f"--{name}" for name in _ANSWERS if getattr(options, name)]) > 1:
        raise UsageError(f"{' and '.join(given)} each say where the labels are: give one.")
    if options.class_folders:
        return [by_folder.chosen(options.class_folders, images)]
    if options.label_pattern:
        return [by_name.chosen(options.label_pattern, images)]
    if not options.label_column:
        return []
    choice = (multi_label if options.multi_label else by_list).chosen(options.label_column, lists)
    return list(by_list.consistent(choice, lists, images))


def _ask(candidates: list[Candidate], lists: list[FoundList], images: Images) -> NoReturn:
    doubts = (x.doubt for x in candidates if x.doubt)
    doubt = next(doubts, "The input gives the classes in several ways")
    answers = {x.flags: x.meaning(images) for x in candidates if x.flags}
    for candidate in candidates:
        answers |= by_folder.as_splits(candidate, images)
    if not any(y.multi_label for x in candidates for y in x.layout.columns.values()):
        if any(x.is_multi_label for x in candidates) or any(map(multi_label.has_marks, lists)):
            answers = multi_label.answers(lists, images) | answers
    pipelines = [AS_MASKS] * (masks.SEGMENTATION in doubt) + [AS_IMAGES]
    raise question(f"{doubt}.", [*list(answers.items())[:_READINGS_OFFERED], *pipelines])


def unused_lists(
    layout: ListLayout, found: list[FoundList], real: list[FoundList], content: str
) -> dict[str, str]:
    reasons = {x.file.name: "Its labels are a model's, or placeholders" for x in found}
    reasons |= {
        x.file.name: f"The {content} and the splits were taken from elsewhere" for x in real
    }
    used = {*layout.columns, *(columns.ids_in for columns in layout.columns.values())}
    return {name: reason for name, reason in reasons.items() if name not in used}


def _with_classes(candidate: Candidate, name: str | None, listed: Classes) -> ClassificationLayout:
    """A list of other classes may be some model's. Labels that need it to count from 1 do so."""
    layout, used, by_id = candidate.layout, set(candidate.labels.values()), names_by_id(listed)
    if used.isdisjoint({*by_id, *(x for _, x in listed.entries)}):
        return layout
    from_one = {str(int(id) + 1): x for id, x in by_id.items()}
    if not used <= by_id.keys() and used <= from_one.keys():
        layout = replace(layout, class_names=from_one)
    return replace(layout, classes=name)


def readings(tree: Tree, options: Options) -> list[Reading]:
    if not tree.folders("image"):
        return []
    export = None if any(getattr(options, x) for x in _ANSWERS) else exported.find(tree)
    if export and export.columns.has_labels:
        return [Reading(export.layout(ClassificationLayout))]
    if export and not options.format:
        return []
    images = Images(tree, options.split_of or {})
    found, errors = found_lists(tree, images)
    lists = by_list.real(found, tree)
    if not options.format and tree.input.is_narrowed and _are_tables(lists, images):
        return []
    if errors and (options.label_column or tree.input.is_narrowed):
        raise errors[0]
    answered = _answered(options, lists, images)
    if not answered and not options.format and _are_plots(tree, lists, images):
        return []
    candidates = answered or _guessed(tree, options, lists, images)
    if errors and not answered and not any(x.layout.class_folders for x in _sure(candidates)):
        raise errors[0]
    if not candidates:
        return []
    if len(candidates) > 1 or (candidates[0].doubt and not answered):
        _ask(candidates, lists, images)
    [candidate] = candidates
    used = set(candidate.labels.values())
    own = own_class_list(tree, options, used, "classification", {x.file for x in found})
    file = tree.file(own) if own else classes_file(options)
    listed = read_classes(file, "classification") if file else None
    if listed:
        candidate = candidate._replace(layout=_with_classes(candidate, own, listed))
    layout = candidate.layout
    if not layout.columns:
        renamed = names_by_id(listed) | dict(options.rename_classes or {})
        layout = held_out.with_labels(candidate, lists, images, renamed, asks=not answered)
    if layout.class_folders and not layout.columns:
        layout = by_name.with_named_images(candidate, images)
    layout = by_list.with_lists(layout, by_list.split_lists(layout, lists, images))
    layout = kept_columns.completed(layout, lists, options)
    layout = replace(
        layout,
        splits=images.with_splits(layout.splits, layout.unlabelled),
        ignored=layout.ignored | unused_lists(layout, found, lists, "classes"),
    )
    return [Reading(layout, images=images.count(candidate.labels))]
