"""What the folders of a dataset say: its splits, and where its files lie."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from beam_tfrec.formats.shared import names
from beam_tfrec.splits import (
    canonical_split,
    in_english,
    is_plain_folder,
    split_in_name,
    split_of_folder,
)

_HINTS = {"tr": "train", "te": "test", "dev": "val", "eval": "test", "holdout": "test"}
_JOINED = re.compile(r"(?<=.)(data)?(sets?|data|images|imgs|s?bilder)$")


def hinted_split(name: str) -> str | None:
    """The split that a name such as `testset` or `DUTS-TE` suggests. It is only enough to ask."""
    bare = (_JOINED.sub("", word) for word in in_english(name))
    return split_in_name(" ".join(_HINTS.get(word, word) for word in bare))


def tops(folders: Collection[str], others: Iterable[str] = ()) -> list[str]:
    """The fewest folders that hold all of these and none of the others, as deep as they can be.

    They stop short of holding a split's folder, since a later one beside it is another split.
    """
    barred = {above for other in others for above in names.upwards(other)}
    for above in {above for folder in folders for above in names.upwards(folder)}:
        if split_of_folder(names.base_name(above)):
            barred.update(names.upwards(names.folder_of(above)))
    members = defaultdict(list)
    for folder in folders:
        free = [above for above in names.upwards(folder)[:-1] if above not in barred]
        members[free[-1] if free else folder].append(folder)
    return sorted(
        next(x for x in names.upwards(inside[0]) if all(x in names.upwards(y) for y in inside))
        for inside in members.values()
    )


def twin_splits(folders: Iterable[str]) -> list[dict[str, str]]:
    """Each group of siblings whose names differ only by a split, as asl_train and asl_test."""
    groups: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for folder in folders:
        home, _, name = folder.rpartition("/")
        english = in_english(name)
        # Its lists divide trainval.
        if (split := split_in_name(" ".join(english))) and split != "trainval":
            groups[home, *(x for x in english if not split_in_name(x))][folder] = split
    return [group for group in groups.values() if len(set(group.values())) > 1]


def split_folders(folders: Iterable[str], *, known_only: bool = False) -> dict[str, list[str]]:
    """For each split, its folders at or above these, which are those that hold samples.

    One of an unknown name beside `train`, such as `eval`, is a split of that name.
    """
    every = {above for folder in folders for above in names.upwards(folder)} - {""}
    splits = {x: split for x in every if (split := split_of_folder(names.base_name(x)))}
    splits |= {folder: split for twins in twin_splits(every) for folder, split in twins.items()}
    homes = {names.folder_of(folder) for folder, split in splits.items() if split == "train"}
    holders = {above for folder in splits for above in names.upwards(folder)}
    for folder in () if known_only else every - holders:
        home, _, name = folder.rpartition("/")
        is_nested = any(above in splits for above in names.upwards(home))
        if home in homes and not is_nested and not is_plain_folder(name):
            splits[folder] = canonical_split(name)
    found = defaultdict(list)
    for folder, split in sorted(splits.items()):
        found[split].append(folder)
    return dict(found)


def splits_of_pairs(annotations: Iterable[str], images: Iterable[str]) -> dict[str, list[str]]:
    """From the folders of both. An unknown name is a split's only if it has annotations."""
    splits = split_folders(annotations)
    for split, paths in split_folders(images, known_only=True).items():
        splits[split] = sorted({*splits.get(split, ()), *paths})
    return splits
