"""Readings in which the folders of some level are the classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.classification import folder_names, masks
from beam_tfrec.formats.classification.evidence import Candidate, Images, left_out
from beam_tfrec.formats.classification.layout import ClassificationLayout, matching_folder
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.names import STRAY_IMAGES, base_name, folder_of, upwards
from beam_tfrec.formats.shared.plausibility import implausibility, some_names
from beam_tfrec.layout import flag_text, within
from beam_tfrec.splits import split_in_name, words

_MINOR = 1 / 4
_COPY = "It is a copy of an image in another folder"


class _Level(NamedTuple):
    folders: list[str]
    doubt: str | None = None


def _classes(folders: Collection[str]) -> set[str]:
    return set(map(base_name, folders))


def _size(folders: Collection[str], images: Images) -> int:
    return sum(images.below[folder] for folder in folders)


def _has_splits(folder: str, images: Images) -> bool:
    return any(map(images.split, images.subfolders[folder]))


def _held_out_classes(folder: str, siblings: list[str], images: Images) -> list[str]:
    """Those of a test/ that lies among the same classes' folders for training."""
    inside = images.subfolders[folder]
    is_held_out = images.split(folder) not in (None, "train") and len(inside) > 1
    others = _classes([x for x in siblings if not images.split(x)]) if is_held_out else set()
    return inside if _classes(inside) <= others else []


def _outermost(home: str, images: Images) -> list[str]:
    """The first folders below `home` that do more than wrap others, or divide them."""
    inside = images.subfolders[home]
    are_splits = not images.split_around(home) and all(map(images.split, inside))
    are_parts = len({tuple(words(base_name(x))) for x in inside}) == 1 and all(
        folder_names.is_part(base_name(x)) and not _has_splits(x, images) for x in inside
    )
    if len(inside) > 1 and not are_splits and not are_parts:
        return [y for x in inside for y in _held_out_classes(x, inside, images) or [x]]
    deeper = [folder for x in inside for folder in _outermost(x, images)]
    return deeper if are_splits or are_parts or len(_classes(deeper)) > 1 else inside


def _level_below(homes: list[str], images: Images) -> list[str]:
    """Without the like of test/unknown, which only satisfies a loader that wants a folder."""
    folders = [folder for home in homes for folder in _outermost(home, images)]
    lone = {x for x in folders if len(images.subfolders[folder_of(x)]) == 1}
    lone = {x for x in lone if _may_be_placeholder(x, images)}
    real = {_spelling(base_name(x)) for x in folders if x not in lone}
    return [x for x in folders if x not in lone or _spelling(base_name(x)) in real]


def _may_be_placeholder(folder: str, images: Images) -> bool:
    split, name = images.split_around(folder_of(folder)), base_name(folder)
    says_nothing = folder_names.is_generic(name) or bool(split_in_name(name))
    return says_nothing if split == "train" else bool(split)


def _spelling(name: str) -> str:
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)|(?<=\w\w)s$", "", name.lower())


def _class_names(folders: list[str], images: Images) -> dict[str, str]:
    """The class of each name. Splits may spell it differently: Cat and cats, cat_train, cat_val."""
    own = {x: split_in_name(base_name(x)) for x in folders}
    splits = {x: images.split_around(folder_of(x)) or own[x] for x in folders}
    names = {x: base_name(x) for x in folders}
    if own == splits and all(own.values()) and len(set(own.values())) > 1:
        parts = {x: re.split(r"[\s_-]+", name) for x, name in names.items()}
        names = {x: "_".join(y for y in parts[x] if not split_in_name(y)) or names[x] for x in own}
    first: dict[str, str] = {}
    for folder in sorted(folders, key=lambda x: splits[x] != "train"):
        first.setdefault(_spelling(names[folder]), names[folder])
    written = {(splits[x], name) for x, name in names.items()}
    if len({(split, _spelling(name)) for split, name in written}) < len(written):  # A beside a
        return {base_name(x): name for x, name in names.items()}
    return {base_name(x): first[_spelling(name)] for x, name in names.items()}


def _generic(folders: list[str], images: Images) -> set[str]:
    """The names among these that are seldom classes. A train may be one, like a bus."""
    generic = {x for x in folders if folder_names.is_generic(base_name(x)) or images.split(x)}
    largest = max((images.below[x] for x in folders if x not in generic), default=0)
    vehicles = {x for x in generic if base_name(x) == "train" and images.below[x] <= 3 * largest}
    has_other_splits = any(images.split(x) for x in generic - vehicles)
    return _classes(generic if has_other_splits else generic - vehicles)


def _is_telling(folders: list[str], images: Images) -> bool:
    """Whether there are several names, most of which could be classes."""
    classes = set(_class_names(folders, images).values())
    odd = _generic(folders, images) | set(filter(split_in_name, classes - {"train"}))
    return len(classes) > 1 and 2 * len(odd) < len(classes)


def _is_datasets(folder: str, images: Images) -> bool:
    """Whether a folder's name, or its splits, mark it as the home of a dataset."""
    is_named = any(folder_names.holds_data(base_name(x)) for x in upwards(folder))
    return is_named or bool(images.split_around(folder)) or _has_splits(folder, images)


def _levels(homes: list[str], images: Images) -> Iterator[_Level]:
    """The outermost level below these folders, and each further in that could be meant instead."""
    folders = _level_below(homes, images)
    size, groups = _size(folders, images), defaultdict(list)
    for folder in folders:
        is_split = images.split(folder) and not images.split_around(folder_of(folder))
        groups["/" if is_split else base_name(folder)].append(folder)
    inner: list[_Level] = []
    holders = []
    for name, group in groups.items():
        is_aside = folder_names.is_projects(name) and 2 * _size(group, images) < size
        if is_aside or not any(images.subfolders[x] for x in group):
            continue
        if found := [x for x in _levels(group, images) if _is_telling(x.folders, images)]:
            holders.append(group)
            is_large = max(_size(x.folders, images) for x in found) >= _MINOR * size
            is_marked = (
                name == "/" or folder_names.holds_data(name) or _has_splits(group[0], images)
            )
            inner += found if is_large or is_marked else []
    doubt = f"Some of the folders {some_names(_classes(folders))} hold others that may be classes"
    held = [folder for group in holders for folder in group]
    if len(holders) > 1 and (inner or 2 * _size(held, images) > size):
        inner.insert(0, _Level(_level_below(held, images), doubt))
    outer = _Level(folders, doubt if inner else None)
    is_outer_likelier = not any(_is_datasets(folder, images) for folder in held)
    yield from [outer, *inner] if is_outer_likelier else [*inner, outer]
    generic = _generic(folders, images)
    rest = [x for x in folders if base_name(x) not in generic]
    if generic and len(_classes(rest)) > 1 and not (inner and set(rest) & set(held)):
        others = [x for x in folders if x not in rest]
        others = [
            x
            for x in others
            if images.subfolders[x] or not folder_names.is_for_trying(base_name(x))
        ]
        are_asides = all(folder_names.is_projects(base_name(x)) for x in others)
        is_clear = not inner and _are_few(
            _size(others, images), rest, images, are_projects=are_asides
        )
        yield _Level(rest, None if is_clear else f"{some_names(generic)} may be classes or not")


def _are_few(count: int, folders: list[str], images: Images, *, are_projects: bool = False) -> bool:
    """Whether so many images are too few to be one more of these classes."""
    smallest = min(images.below[x] for x in folders)
    return count <= (_MINOR * smallest if are_projects else min(STRAY_IMAGES, smallest / 10))


def _globs(folders: list[str], images: Images) -> list[str]:
    """With a * wherever all subfolders are classes, so that a new one will be too."""
    chosen = set(folders)
    whole = {x for x in set(map(folder_of, chosen)) if chosen.issuperset(images.subfolders[x])}
    return sorted({f"{folder_of(x)}/*".lstrip("/") if folder_of(x) in whole else x for x in chosen})


def _matched(globs: list[str], images: Images) -> list[str]:
    return sorted(set(filter(None, (matching_folder(x, globs) for x in images.counts))))


def _flag(folders: list[str], globs: list[str], images: Images) -> str:
    columns = zip(*(glob.split("/") for glob in globs), strict=False)
    one = ["/".join(x[0] if len(set(x)) == 1 else "*" for x in columns)]
    shortest = one if _matched(one, images) == sorted(folders) else globs
    return flag_text("class_folders", ",".join(glob.replace(",", "?") for glob in shortest))


def _name_their_splits(folders: list[str], images: Images) -> bool:
    """As cat_train, cat_test, dog_train and dog_test do, side by side."""
    return all(split_in_name(base_name(x)) and not images.split_around(x) for x in folders)


def _splits(folders: list[str], inside: dict[str, str], images: Images) -> dict[str, list[str]]:
    """From the folders above the classes; or else from those inside them."""
    homes = set(map(folder_of, folders))
    splits = defaultdict(list, images.splits(homes))
    for split, paths in split_folders(homes).items():
        splits[split] += [x for x in paths if not images.split_around(x)]
    if _name_their_splits(folders, images):
        splits |= split_folders(folders, known_only=True)
    for folder, top in inside.items():
        between = upwards(folder)[: folder.count("/") - top.count("/")]
        if not images.split_around(folder_of(top)):
            for x in filter(images.split, between):
                glob = f"{folder_of(top)}/*{x[len(top) :]}".lstrip("/")
                splits[images.split(x) or ""].append(glob)
    return {split: sorted(set(paths)) for split, paths in splits.items() if paths}


def _copies(inside: dict[str, str], images: Images) -> set[str]:
    """The other folders, if they only hold the same files again, as before they were divided."""
    named = _classes(inside)
    others = {x for x in images.counts if x not in inside and base_name(x) in named}
    size, rest = (sum(images.counts[x] for x in group) for group in (inside, others))
    return others if size == rest and all(images.are_copies(others, inside)) else set()


def _misfit(folders: list[str], explained: set[str], images: Images) -> str | None:
    """Images that are left out count against a level, unless such images have no class."""
    classes, size = _classes(folders), _size(folders, images)
    holders = {above for folder in folders for above in upwards(folder_of(folder))}
    rest = images.counts.keys() - explained
    alike = {
        x for x in rest - holders if base_name(x) in classes and not folder_names.in_projects(x)
    }
    rest = (rest & images.wanted) | alike
    count, apart = (sum(images.counts[x] for x in group) for group in (rest, rest - holders))
    is_marked = all(_is_datasets(folder_of(x), images) for x in folders)
    may_be_classes = any(not folder_names.is_generic(base_name(x)) for x in rest - holders)
    if alike or 2 * count > size or apart > _MINOR * size:
        return left_out(count, rest)
    if may_be_classes and not is_marked and not _are_few(apart, folders, images):
        return left_out(count, rest)
    return None


def _unlikely_names(folders: list[str], images: Images) -> str | None:
    names = _class_names(folders, images)
    classes = set(names.values())
    if len(classes) < 2:
        return f"There would be one class, {some_names(classes)}"
    homes = set(map(folder_of, folders))
    unsplit = [x for x in folders if not images.split_around(folder_of(x))]
    if not _is_telling(folders, images) or _generic(unsplit, images):
        return f"Not all of the folders {some_names(classes)} have the names of classes"
    if all(folder_names.in_projects(x) and not _is_datasets(x, images) for x in homes):
        return f"The folders {some_names(classes)} lie among a project's own pictures"
    by_split: dict[str, Counter[str]] = defaultdict(Counter)
    for folder in folders:
        split = images.split_around(folder_of(folder)) or "train"
        by_split[split][names[base_name(folder)]] += images.below[folder]
    return implausibility(by_split)


def _candidate(level: _Level, images: Images) -> Candidate:
    folders = level.folders
    globs, chosen = _globs(folders, images), set(folders)
    # For each folder, that of its class.
    inside = {x: top for x in images.counts for top in upwards(x) if top in chosen}
    names, copies = _class_names(folders, images), _copies(inside, images)
    mask_folders = masks.inside_classes([x for x, top in inside.items() if x != top])
    is_mask = within(mask_folders)
    labels = {
        image: names[base_name(inside[folder_of(image)])]
        for image in images.sample
        if folder_of(image) in inside and image not in is_mask
    }
    layout = ClassificationLayout(
        images=sorted({folder_of(x) if base_name(x) == "*" else x for x in globs}),
        class_folders=globs,
        splits=_splits(folders, inside, images),
        class_names={name: meant for name, meant in names.items() if name != meant},
        unlabelled=images.apart_from({*inside, *copies}),
        ignored=dict.fromkeys(mask_folders, "It is a segmentation mask")
        | dict.fromkeys(tops(copies, images.counts.keys() - copies), _COPY),
    )
    doubt = (
        (masks.as_subjects(_classes(folders)) if mask_folders else masks.as_classes(labels))
        or level.doubt
        or (masks.as_pairs(labels) if _name_their_splits(folders, images) else None)
        or _unlikely_names(folders, images)
        or _misfit(folders, {*inside, *copies}, images)
    )
    flags = _flag(folders, globs, images)
    return Candidate(layout, flags, labels, doubt, _is_telling(folders, images))


def candidates(images: Images, given: Collection[str]) -> list[Candidate]:
    """The one level that is sure, or else all. `given` are the classes of --classes."""
    levels = [level for level in _levels([""], images) if level.folders]
    if not levels and len(set(map(folder_of, images.counts))) == 1:  # such as train and test alone
        levels = [_Level([folder for folder in images.counts if folder])]
    if listed := [x for x in levels if x.folders and _classes(x.folders) <= set(given)]:
        levels = listed
    found = [_candidate(level, images) for level in levels]
    if len(listed) == 1 and images.coverage(found[0].labels) >= 1 - _MINOR:
        return [found[0]._replace(doubt=None)]
    found = [x for x in found if len(set(x.labels.values())) > 1]
    sure = [x for x in found if not x.doubt]
    if len(sure) > 1 and all(_COPY in x.layout.ignored.values() for x in sure):
        return [max(sure, key=lambda x: len(x.layout.splits))]
    return sure if len(sure) == 1 else found


def as_splits(candidate: Candidate, images: Images) -> dict[str, str]:
    """An answer for a few folders that each have the same classes, as splits do in any language."""
    homes = [folder_of(x) for x in candidate.layout.class_folders if base_name(x) == "*"]
    classes = {frozenset(_classes(images.subfolders[x])) for x in homes}
    are_siblings = len(set(map(folder_of, homes))) == 1 and len(classes) == 1
    if not are_siblings or len(homes) not in (2, 3) or any(map(images.split_around, homes)):
        return {}
    homes.sort(key=lambda home: -images.below[home])
    pairs = map("=".join, zip(homes, ("train", "val", "test"), strict=False))
    flags = f"{candidate.flags} {flag_text('split_of', ','.join(pairs))}"
    return {flags: "Those folders are splits. Swap their names if need be."}


def chosen(globs: str, images: Images) -> Candidate:
    if not (folders := _matched(globs.split(","), images)):
        known = some_names({folder or "." for folder in images.counts})
        raise DatasetError(f"--class_folders={globs} matches no folder of images, such as {known}.")
    return _candidate(_Level(folders), images)
