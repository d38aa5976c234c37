"""Readings in which a column of some lists holds the classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, combinations, starmap
from os.path import commonprefix
from typing import TypeVar

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.classification.evidence import NEARLY_ALL, Candidate, Images
from beam_tfrec.formats.classification.layout import (
    ClassificationLayout,
    Column,
    Columns,
    ListLayout,
)
from beam_tfrec.formats.classification.list_columns import FoundList, is_number
from beam_tfrec.formats.shared import delimited, names
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.plausibility import implausibility, some_names
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import flag_text, some_paths
from beam_tfrec.storage import blobs

_Layout = TypeVar("_Layout", bound=ListLayout)
Choice = dict[FoundList, Columns]
# Kaggle's sample_submission.csv gives every test image a made-up label.
_MADE_UP = re.compile(r"(?i)submi(ssion|t)|predict|(?<![a-z])preds?(?![a-z])|result")
_CAPTIONS = re.compile(r"(?i).*(caption|descri|prompt|sentence|transcri)|text$")
_MANY_VALUES = 20
_COLUMNS_TRIED, _COLUMNS_OFFERED = 48, 8


def is_made_up(listed: FoundList) -> bool:
    """Whether its labels are a model's, or placeholders."""
    may_be = listed.split == "test" and not listed.is_roboflows
    if may_be and len(listed.table.rows) > _MANY_VALUES and listed.other_columns:
        if all(len(set(listed.table.values(x))) == 1 for x in listed.other_columns):
            return True
    return _MADE_UP.search(names.base_name(listed.file.name)) is not None


def real(lists: list[FoundList], tree: Tree) -> list[FoundList]:
    return [x for x in lists if tree.input.is_named(x.file) or not is_made_up(x)]


def with_label(listed: FoundList, column: Column) -> Columns:
    return replace(listed.columns, label=column)


def _one_if_alike(listed: FoundList, columns: list[Column]) -> list[Column]:
    """Only the first, if the others say the same in other words."""
    values = list(map(listed.table.values, columns))
    rows = set(zip(*values, strict=True))
    return columns[:1] if all(len(set(x)) == len(rows) for x in values) else columns


def known_columns(listed: FoundList) -> list[Column]:
    """Those headed as labels are."""
    by_name = {delimited.plain_name(str(x)): x for x in listed.other_columns}
    return _one_if_alike(listed, [by_name[x] for x in delimited.CLASS_COLUMNS if x in by_name])


def _evident(listed: FoundList) -> Columns | None:
    """By a convention: a heading such as `label`, one-hot columns, or the only other column."""
    others, known = listed.other_columns, known_columns(listed)
    if others and {*others} <= {*listed.marks} and not listed.columns.unnamed_columns:
        if listed.is_roboflows or (len(others) > 1 and not known):
            return replace(listed.columns, one_hot=True)
    words_first = sorted(listed.telling_columns, key=lambda x: is_number(listed.table.values(x)[0]))
    repeat = all(len(set(cells)) < len(cells) for cells in map(listed.table.values, words_first))
    telling = _one_if_alike(listed, words_first) if repeat else words_first
    found = known or (telling or others) * (not listed.has_nested)
    return with_label(listed, found[0]) if len(found) == 1 else None


def are_tags(classes: set[str]) -> bool:
    """Whether many of the labels are other labels with more words."""
    tags = {frozenset(re.split(r"[\s,;|]+", re.sub(r"[][']", "", name))) for name in classes}
    joined = [one for one in tags if len(one) > 1 and any(one - {tag} in tags for tag in one)]
    return len(joined) > 1 and 3 * len(joined) > len(tags)


def _unlike_classes(listed: FoundList, columns: Columns) -> str | None:
    column, entries = columns.label, listed.entries(columns)
    classes = Counter(label for entry in entries for label in entry.labels)
    if any(map(names.is_image, classes)):
        return f"They would be files such as {min(classes)}, which pipelines.segmentation reads"
    title = column if isinstance(column, str) else names.base_name(listed.file.name)
    if column and _CAPTIONS.match(title) and not all(map(is_number, classes)):
        return f"They would be captions such as {some_names(classes)}"
    if classes and not columns.multi_label and all(map(is_number, classes)):
        has_fractions = any(not float(x.replace(",", ".")).is_integer() for x in classes)
        is_known = isinstance(column, int) or re.search(r"(?i)class|label|categ|id$", str(column))
        is_sparse = 2 * len(classes) > len(entries) and len(classes) > 3
        is_many = len(classes) > _MANY_VALUES
        if (is_sparse or is_many) if has_fractions else (is_many and not is_known):
            return f"They would be numbers such as {some_names(classes)}, as in regression"
    return implausibility({"": classes})


def _several_labels(listed: FoundList, columns: Columns) -> str | None:
    if columns.multi_label:
        return None
    labels = defaultdict(set)
    for entry in listed.entries(columns):
        labels[entry.path].update(entry.labels)
    odd = [x for x, found in labels.items() if len(found) > 1 or (columns.one_hot and not found)]
    classes = set().union(*labels.values())
    if len(odd) > max(1, len(labels) / 100):
        what = f"{odd[0]} has {len(labels[odd[0]])} labels"
    elif are_tags(classes):
        what = f"They would be lists of tags such as {some_names(classes)}"
    else:
        return None
    return f"{what}, as in multi-label classification"


def _doubt(listed: FoundList, columns: Columns) -> str | None:
    if columns.id_prefix and not columns.id_digits:  # such ids may as well count the rows
        return f"The ids in {listed.file.name} may stand for files such as {min(listed.named)}"
    doubt = _several_labels(listed, columns) or _unlike_classes(listed, columns)
    return (
        doubt
        and f"The labels in {listed.file.name} ({columns.describe()}) may be no classes. {doubt}"
    )


def _sampled_labels(listed: FoundList, columns: Columns) -> dict[str, str]:
    entries = listed.entries(columns)
    return {x: entries[row].labels[0] for x, row in listed.named.items() if entries[row].labels}


def _labels(choice: Choice) -> dict[str, str]:
    return {x: label for item in choice.items() for x, label in _sampled_labels(*item).items()}


def _is_divided(listed: FoundList) -> bool:
    return bool(listed.split or listed.columns.split)


def without_whole(choice: Choice) -> Choice:
    """A list of all images, beside one for each split, would put every image in train too."""
    divided = {image for listed in choice if _is_divided(listed) for image in listed.named}
    return {
        listed: columns
        for listed, columns in choice.items()
        if _is_divided(listed)
        or len(divided & listed.named.keys()) <= NEARLY_ALL * len(listed.named)
    }


def with_lists(layout: _Layout, choice: Choice, split: str | None = None) -> _Layout:
    splits = defaultdict(list, {name: list(paths) for name, paths in layout.splits.items()})
    for listed in choice:
        if (own := split or listed.split) and listed.file.name not in splits[own]:
            splits[own].append(listed.file.name)
    columns = layout.columns | {listed.file.name: x for listed, x in choice.items()}
    return replace(layout, splits=dict(splits), columns=columns, annotations=sorted(columns))


def _candidate(choice: Choice, lists: list[FoundList], images: Images) -> Candidate:
    choice = without_whole(choice)
    labels = _labels(choice)
    classes = set(labels.values())
    folders = (names.folder_of(x) if names.base_name(x) in classes else x for x in images.counts)
    layout = ClassificationLayout(images=tops(images.counts), splits=images.splits(folders))
    doubt = next(filter(None, starmap(_doubt, choice.items())), None)
    is_rival = not any(x.id_prefix or _unlike_classes(listed, x) for listed, x in choice.items())
    [label, *others] = {columns.label for columns in choice.values()}
    if label is not None and not others:
        flags = flag_text("label_column", label)
    else:
        home = commonprefix([blobs.title(listed.file.path).split("/") for listed in choice])  # noqa: RUF071
        flags = "" if doubt else flag_text("annotations", "/".join(home))
    # A list of test images shows that they are meant to have no labels.
    meant = [listed for listed in lists if listed in choice or listed.split == "test"]
    named = {image for listed in meant for image in listed.named}
    rows = sum(len(listed.table.rows) for listed in meant)
    is_multi_label = bool(doubt) and any(starmap(_several_labels, choice.items()))
    found = Candidate(
        with_lists(layout, choice), flags, labels, doubt, is_rival, None, is_multi_label
    )
    if 2 * min(images.coverage(named), rows / images.wanted_count) < 1:
        lists_named = some_paths(listed.file.name for listed in choice)
        misfit = f"Most of the images have no row in {lists_named}"
        return found._replace(is_rival=False, misfit=misfit)
    return found


def consistent(choice: Choice, lists: list[FoundList], images: Images) -> Iterator[Candidate]:
    """All of the lists together; or each alone, if they contradict one another."""
    labels = {listed.file.name: _sampled_labels(listed, x) for listed, x in choice.items()}
    for one, other in combinations(labels, 2):
        if any(labels[other].get(x, label) != label for x, label in labels[one].items()):
            doubt = f"{one} and {other} give an image different labels"
            break
    else:
        yield _candidate(choice, lists, images)
        return
    for listed, columns in choice.items():
        found = _candidate({listed: columns}, lists, images)
        flags = found.flags if columns.one_hot else f"{listed.flag} {found.flags}"
        yield found._replace(flags=flags, doubt=doubt)


def by_column(wanted: str, lists: list[FoundList]) -> Choice:
    """The lists that have such a column: by its name, by a like name, or by its number."""
    spellings: list[Callable[[int, Column], bool]] = [
        lambda _, column: str(column) == wanted,
        lambda _, column: delimited.plain_name(str(column)) == delimited.plain_name(wanted),
        lambda number, _: str(number) == wanted,
    ]
    for matches in spellings:
        choice = {
            listed: with_label(listed, column or number)
            for listed in lists
            for number, column in enumerate(listed.table.heading, 1)
            if matches(number, column)
        }
        if choice:
            return choice
    return {}


def _withheld(lists: list[FoundList]) -> Column | None:
    """A competition's target: the one column that a test list of mere measurements lacks."""
    tests, others = ([x for x in lists if (x.split == "test") is y] for y in (True, False))
    given = {column for listed in tests for column in listed.other_columns}
    lacked = {column for listed in others for column in listed.other_columns} - given
    columns = (listed.table.values(x) for listed in tests for x in listed.other_columns)
    are_measured = all(any("." in x and is_number(x) for x in cells) for cells in columns)
    return lacked.pop() if given and len(lacked) == 1 and are_measured else None


def _choices(lists: list[FoundList]) -> Iterator[tuple[Choice, bool]]:
    """Lists with their label columns, and whether a convention tells those."""
    evident = {x: columns for x in lists if (columns := _evident(x))}
    titled = {x: y for x, y in evident.items() if known_columns(x) or x.columns.unnamed_columns}
    if any(map(known_columns, evident)) and not all(x.split == "test" for x in titled):
        yield titled, True
        return
    if evident and all(x in evident or not x.other_columns for x in lists):
        yield evident, True
        if not any(x.one_hot and _doubt(listed, x) for listed, x in evident.items()):
            return
    if isinstance(target := _withheld(lists), str):
        yield by_column(target, lists), True
        return
    # The fewer values a column has, the likelier they are classes.
    sizes = {
        str(column): (
            _doubt(x, with_label(x, column)) is not None,
            len(set(x.table.values(column))),
        )
        for x in sorted(lists, key=lambda x: len(x.table.rows))
        for column in known_columns(x) or x.other_columns[:_COLUMNS_TRIED]
    }
    varied = [column for column in sizes if sizes[column][1] > 1]
    likely = [column for column in varied if not sizes[column][0]] or varied
    for column in sorted(likely, key=sizes.__getitem__)[:_COLUMNS_OFFERED]:
        yield by_column(column, lists), False


def candidates(lists: list[FoundList], images: Images) -> Iterator[Candidate]:
    lists = [listed for listed in lists if not listed.has_boxes]
    for choice, is_evident in _choices(lists):
        doubt = f"It is not clear which column of {next(iter(choice)).file.name} holds the labels"
        for found in consistent(choice, lists, images):
            yield found if is_evident else found._replace(doubt=found.doubt or doubt)


def chosen(wanted: str, lists: list[FoundList]) -> Choice:
    if not lists:
        raise DatasetError(f"--label_column={wanted}: no list there names the images.")
    if not (choice := by_column(wanted, lists)):
        known = ", ".join(map(str, lists[0].table.heading))
        raise DatasetError(
            f"--label_column={wanted}: {lists[0].file.name} has the columns {known}."
        )
    return choice


def confirm(
    own: Candidate, rivals: list[Candidate], lists: list[FoundList], images: Images
) -> bool:
    """Whether a rival, or any column of the lists, divides most of the images as `own` does."""
    columns = {str(column) for listed in lists for column in listed.other_columns[:_COLUMNS_TRIED]}
    columns = {x for x in columns if not _CAPTIONS.match(x)}  # those would be lost
    of_columns = (_labels(by_column(column, lists)) for column in sorted(columns))
    found = chain((rival.labels for rival in rivals), of_columns)
    return any(own.agrees(x) and 2 * images.coverage(x) >= 1 for x in found)


def split_lists(layout: ListLayout, lists: list[FoundList], images: Images) -> Choice:
    """Lists that divide the images into splits that nothing else gives."""
    unused = [x for x in lists if _is_divided(x) and x.file.name not in layout.columns]
    if any(x.split == "train" for x in unused):
        unused = [x for x in unused if x.split != "trainval"]
    if any(columns.split for columns in layout.columns.values()):
        return {}
    splits = {entry.split or x.split for x in unused for entry in x.entries(x.columns)}
    is_new = len(splits) > 1 and len(splits) > len(layout.splits)
    fits = sum(len(x.table.rows) for x in unused) <= images.counts.total()
    covers = images.coverage({image for x in unused for image in x.named}) >= NEARLY_ALL
    return {x: x.columns for x in unused} if is_new and fits and covers else {}
