"""Which of the folders in an image's path is its class."""

import re
from collections import defaultdict
from collections.abc import Iterable

from beam_tfrec.formats.shared.nearness import is_image_folder
from beam_tfrec.splits import split_in_name, split_of_folder, words

_SHARE = re.compile(r"(?i)(.*images[\s_-]*part|fold)[\s_-]*\d+")
_NO_CLASS = re.compile(r"(?i)unknown|unlabell?ed")
_MASKS = re.compile(r"(?i)masks?")
_DATA = re.compile(r"\bdatasets?\b|\bdata$")


def _twin_splits(siblings: Iterable[str]) -> dict[str, str]:
    """The splits of folders whose names differ only by them, as `asl_train` and `asl_test` do."""
    splits = {name: split for name in siblings if (split := split_in_name(name))}
    rests = {tuple(x for x in words(name) if not split_in_name(x)) for name in splits}
    return splits if len(rests) == 1 and len(set(splits.values())) > 1 else {}


class ClassFolders:
    def __init__(self, image_folders: Iterable[str]) -> None:
        self.depths: dict[str, int] = {}  # for each folder in a class's, how many lie above that
        self._twins: dict[str, str] = {}
        self._descend([folder.split("/") for folder in image_folders if folder], 0)
        self._enter_dataset()
        for folder in (*self._placeholders(), *self._masks()):
            self.depths.pop(folder, None)

    def _split(self, name: str) -> str | None:
        return self._twins.get(name) or split_of_folder(name)

    def _descend(self, folders: list[list[str]], depth: int) -> None:
        children = defaultdict(list)
        for parts in folders:
            if len(parts) > depth:
                children[parts[depth]].append(parts)
        nested = {name for name, inside in children.items() if max(map(len, inside)) > depth + 1}
        in_split = bool(folders) and any(map(self._split, folders[0][:depth]))
        if not in_split and nested:
            self._twins |= _twin_splits(children)
        splits = set() if in_split else set(filter(self._split, children))
        # A lone `train` among `bus` and `car` is a class.
        are_splits = len(splits) > 1 or splits == children.keys() or (splits and splits <= nested)
        is_wrapper = len(children) == 1 and nested
        only_hold = all(is_image_folder(name) or _SHARE.fullmatch(name) for name in children)
        for inside in children.values():
            if are_splits or is_wrapper or only_hold:
                self._descend(inside, depth + 1)
            else:
                self.depths.update(dict.fromkeys(map("/".join, inside), depth))

    def _home(self, parts: list[str], depth: int) -> tuple[str, ...]:
        """The path down to a folder that is named for data, or for a split inside the class."""
        for index, name in enumerate(parts):
            if self._split(name):
                if index != depth:
                    return tuple(parts[: index + 1]) if index > depth else ()
            elif index >= depth and _DATA.search(" ".join(words(name))):
                return tuple(parts[: index + 1])
        return ()

    def _enter_dataset(self) -> None:
        """In a project's root, `dataset` is no class beside `screenshots`: it holds the classes."""
        outer = self.depths
        labels = {folder: self.label(folder) for folder in outer}
        homes, holders = defaultdict(list), set()
        for folder, depth in outer.items():
            if home := self._home(parts := folder.split("/"), depth):
                homes[home].append(parts)
                holders.add(labels[folder])
        if len(holders) != 1:
            return
        self.depths = {}
        for home, inside in homes.items():
            self._descend(inside, len(home))
        classes = self.classes
        alike = {folder: depth for folder, depth in outer.items() if labels[folder] in classes}
        self.depths = alike | self.depths if len(classes) > 1 else outer

    def _placeholders(self) -> list[str]:
        """A folder such as `test/test` or `test/unknown`, alone where classes would be."""
        siblings = defaultdict(set)
        for folder, depth in self.depths.items():
            siblings[tuple(folder.split("/")[:depth])].add(self.label(folder))
        real = {name for found in siblings.values() if len(found) > 1 for name in found}
        return [
            folder
            for folder, depth in self.depths.items()
            if depth and (name := self.label(folder)) not in real
            if name == folder.split("/")[depth - 1]
            or self._split(name)
            or _NO_CLASS.fullmatch(name)
        ]

    def _masks(self) -> list[str]:
        """`masks` beside `images`, inside a class's folder."""
        inner = [x.rpartition("/") for x, depth in self.depths.items() if x.count("/") > depth]
        homes = {home for home, _, name in inner if is_image_folder(name)}
        return [f"{home}/{x}" for home, _, x in inner if home in homes and _MASKS.fullmatch(x)]

    @property
    def classes(self) -> set[str]:
        return set(map(self.label, self.depths))

    def label(self, folder: str) -> str:
        return folder.split("/")[self.depths[folder]]

    def split(self, folder: str) -> str | None:
        """That of the innermost folder, other than the class's, that is named for one."""
        parts = folder.split("/")
        del parts[self.depths[folder]]
        return next(filter(None, map(self._split, reversed(parts))), None)
