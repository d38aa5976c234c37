"""Choosing among the readings of classes from folders, from file names and from lists."""

import re
from collections import defaultdict

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.formats.classification import by_folder, by_list, by_name, folder_names
from beam_tfrec.formats.classification.evidence import Candidate, Images
from beam_tfrec.formats.classification.layout import ClassificationLayout
from beam_tfrec.formats.classification.list_columns import FoundList, found_lists
from beam_tfrec.formats.foreign import foreign_annotations
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.format import fitting_class_list, given_classes, own_class_lists
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import Reading, question
from beam_tfrec.options import Options

_ANSWERS = ("class_folders", "label_pattern", "label_column")
_TABLES = ("csv", "tsv", "jsonl", "json", "parquet", "npz", "data")
_FEW_PLOTS = 50
_READINGS_OFFERED = 10
_COCO = re.compile(rb'"(bbox|categories|annotations|file_name)"')


def _file_for_each_image(tree: Tree, images: Images) -> str | None:
    """One of the annotation files, if most images have their own."""
    kinds = ("xml", "json", "txt")
    if 2 * tree.folders(*kinds).total() < images.counts.total():
        return None
    stems = set(map(names.stem, images.sample))
    return next((x.name for x in tree.files(*kinds) if names.stem(x.name) in stems), None)


def _has_shapes(tree: Tree, lists: list[FoundList]) -> bool:
    """Whether some file gives boxes or outlines."""
    largest = sorted(tree.files("json"), key=lambda file: -file.size)[:3]
    is_coco = any(_COCO.search(head(file)) for file in largest)
    return is_coco or any(x.has_boxes for x in lists) or bool(foreign_annotations(tree))


def _are_plots(tree: Tree, images: Images) -> bool:
    """Whether the images only illustrate tables. Photographs are JPEGs, and plots are not."""
    if not tree.files(*_TABLES):
        return False
    own = (x for x in images.counts if not any(map(folder_names.is_projects, x.split("/"))))
    count = sum(images.counts[folder] for folder in own)
    has_photos = any(names.suffix(x) in ("jpg", "jpeg") for x in images.sample)
    return not count or (count < _FEW_PLOTS and not has_photos and not images.splits(images.counts))


def _answered(options: Options, lists: list[FoundList], images: Images) -> Candidate | None:
    if len(given := [f"--{name}" for name in _ANSWERS if getattr(options, name)]) > 1:
        raise UsageError(f"{' and '.join(given)} each say where the labels are: give one.")
    if options.class_folders:
        return by_folder.chosen(options.class_folders, images)
    if options.label_pattern:
        return by_name.chosen(options.label_pattern, images)
    return by_list.chosen(options.label_column, lists, images) if options.label_column else None


def _sure(candidates: list[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if not candidate.doubt]


def _unlisted(
    tree: Tree, options: Options, lists: list[FoundList], images: Images
) -> list[Candidate]:
    """Readings from folders and names. Folders that can be classes come before names."""
    listed = given_classes(options, "classification")
    given = {name for _, name in listed.entries} if listed else set()
    folders = by_folder.candidates(images, given)
    if annotation := _file_for_each_image(tree, images):
        doubt = f"The images have annotation files, such as {annotation}, as in detection"
        return [x._replace(doubt=doubt) for x in _sure(folders) if options.format]
    if _sure(folders):
        return folders
    if _has_shapes(tree, lists):
        return [x for x in folders if x.is_rival and options.format]
    named = list(by_name.candidates(images, given))
    if any(candidate.is_rival for candidate in folders):
        return folders + _sure(named)
    if _sure(named) or not (options.format or folders):
        return _sure(named)[:1]
    return folders + named


def _candidates(
    tree: Tree, options: Options, lists: list[FoundList], images: Images
) -> list[Candidate]:
    """The readings that remain: one that is sure, or those to ask about."""
    listed = list(by_list.candidates(lists, images))
    if tree.input.is_narrowed:
        return listed
    if not options.format:  # numbers in a table may be the names of a few plots by chance
        listed = [x for x in listed if 2 * images.coverage(x.labels) >= 1]
        if not listed and _are_plots(tree, images):
            return []
    others = _unlisted(tree, options, lists, images)
    if len(others) == 1 and _sure(others):
        rivals = [x for x in listed if x.is_rival]
        return others if any(x.agrees(others[0].labels) for x in rivals) else others + rivals
    if len(listed) == 1 and _sure(listed):
        return listed
    is_fitting = any(2 * images.coverage(x.labels) >= 1 for x in listed)
    return listed + [x for x in others if not is_fitting or x.is_rival and x.layout.class_folders]


def _ask(candidates: list[Candidate], tree: Tree) -> DatasetError:
    doubts = (x.doubt for x in candidates if x.doubt)
    doubt = next(doubts, f"{tree.input.title} gives the classes in several ways")
    answers = [(x.flags, x.meaning) for x in candidates if x.flags]
    return question(f"{doubt}.", answers[:_READINGS_OFFERED])


def _with_split_of(
    layout: ClassificationLayout, tree: Tree, options: Options
) -> ClassificationLayout:
    split_of = options.split_of or {}
    for path in tree.missing(split_of):
        raise DatasetError(f"--split_of: {path} is not in {tree.input.title}.")
    named = {path: split for split, paths in layout.splits.items() for path in paths} | dict(
        split_of
    )
    splits = defaultdict(list)
    for path, split in sorted(named.items()):
        splits[split].append(path)
    return replace(layout, splits=dict(splits))


def readings(tree: Tree, options: Options) -> list[Reading]:
    if not tree.folders("image"):
        return []
    images = Images(tree, options.split_of or {})
    found = list(found_lists(tree, images))
    lists = [x for x in found if tree.input.is_named(x.file) or not by_list.is_made_up(x)]
    if (candidate := _answered(options, lists, images)) is None:
        if not (candidates := _candidates(tree, options, lists, images)):
            return []
        if len(candidates) > 1 or candidates[0].doubt:
            raise _ask(candidates, tree)
        [candidate] = candidates
    layout = by_list.completed(candidate, lists, images)
    reasons = {
        x.file.name: "It was not needed for the classes or the splits"
        if x in lists
        else "Its labels are a model's, or made up"
        for x in found
        if x.file.name not in layout.columns
    }
    own = [
        x for x in own_class_lists(tree) if x.name not in layout.columns and x.name not in reasons
    ]
    used = set(candidate.labels.values())
    classes = None if options.classes else fitting_class_list(own, used, "classification")
    held_out = images.splits(layout.unlabelled)
    splits = {x: layout.splits.get(x, []) + held_out.get(x, []) for x in layout.splits | held_out}
    layout = replace(layout, splits=splits, classes=classes, ignored=layout.ignored | reasons)
    count = round(sum(images.estimate(candidate.labels).values()))
    return [Reading(_with_split_of(layout, tree, options), images=count)]
