"""Which of several files with one name an annotation means."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile
from typing import Generic, TypeVar

from beam_tfrec.formats.shared import names
from beam_tfrec.model import File
from beam_tfrec.splits import (
    ANNOTATION_WORDS,
    IMAGE_WORDS,
    split_of_folder,
    split_of_folders,
    words,
)

_Candidate = TypeVar("_Candidate")
_Closeness = tuple[int, int] | None
_FEW = 8
_OF_MASKS = re.compile(r"mask|segmentation|truth|^gt$")


def is_image_folder(name: str) -> bool:
    found = words(name)
    return bool(found) and IMAGE_WORDS.issuperset(found)


@lru_cache(maxsize=65536)
def marks_of(folders: str) -> frozenset[str]:
    """What tells a folder from its like: `valid/labels` and `images/val2017` have the same."""
    marks = set()
    for folder in folders.split("/"):
        tokens = re.split(r"[\s_.-]+", folder.lower())
        telling = [x for x in tokens if x not in IMAGE_WORDS and x not in ANNOTATION_WORDS]
        marks.add(split_of_folder(folder) or "_".join(telling))
    return frozenset(marks - {""})


def _count_by_marks(folders: Counter[str]) -> Counter[frozenset[str]]:
    counts: Counter[frozenset[str]] = Counter()
    for folder, count in folders.items():
        counts[marks_of(folder)] += count
    return counts


def _shared_start(*paths: list[str]) -> int:
    """How many leading folders the paths have in common."""
    return len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))


def _shared_tail(one: str, other: str) -> int:
    return _shared_start(one.split("/")[::-1], other.split("/")[::-1]) if one else 0


class Candidates(Generic[_Candidate]):
    """Things that share a file name, each with its path. Frames of videos come by the thousand."""

    def __init__(self, named: list[tuple[str, _Candidate]]) -> None:
        self.all = named
        self._by_mark = defaultdict(list)
        for entry in named if len(named) > _FEW else ():
            for mark in marks_of(names.folder_of(entry[0])):
                self._by_mark[mark].append(entry)

    def near(self, *folders: str) -> list[tuple[str, _Candidate]]:
        """Those that share the rarest mark of the first of the folders to have one."""
        for folder in folders if self._by_mark else ():
            if marks := sorted(marks_of(folder) & self._by_mark.keys()):
                return min((self._by_mark[mark] for mark in marks), key=len)
        return self.all


def by_name(files: Iterable[File]) -> Candidates[File]:
    return Candidates([(file.name, file) for file in files])


class Nearness:
    """Knows where a dataset keeps images and annotations, so that none takes another's image."""

    def __init__(
        self, image_folders: Counter[str], label_folders: Counter[str], index_folders: Iterable[str]
    ) -> None:
        images, labels = _count_by_marks(image_folders), _count_by_marks(label_folders)
        self._image_marks = frozenset().union(*images)
        self._annotation_marks = frozenset().union(*labels, *map(marks_of, index_folders))
        # A stray picture among the labels does not make their folder the one with the images.
        self._complete = {here for here, count in labels.items() if 2 * images[here] >= count}
        self._common = _shared_start(*(folder.split("/") for folder in image_folders))
        self._closeness: dict[tuple[str, str, str | None, str], _Closeness] = {}
        self._prefixes: dict[str, int] = {}

    def _measure(self, home: str, written: str, split: str | None, folder: str) -> _Closeness:
        """How well `folder` fits a path `written` in a file in `home`; None if not at all."""
        there, asked = marks_of(folder), marks_of(written)
        split = split_of_folders(written) or split
        here = marks_of(home) | asked | ({split} if split else set())
        elsewhere = (asked & self._image_marks) - there
        other_split = split in self._image_marks and split_of_folders(folder) not in (None, split)
        others_own = (there - here) & self._annotation_marks
        not_beside = not written and marks_of(home) in self._complete and marks_of(home) != there
        if elsewhere or other_split or others_own or not_beside:
            return None
        return _shared_tail(written or home, folder), -len(here ^ there)

    def _eligible(
        self, home: str, written: str, split: str | None, named: list[tuple[str, _Candidate]]
    ) -> list[tuple[tuple[int, int], str, _Candidate]]:
        found = []
        for name, candidate in named:
            key = home, written, split, names.folder_of(name)
            if key not in self._closeness:
                self._closeness[key] = self._measure(*key)
            if (closeness := self._closeness[key]) is not None:
                found.append((closeness if written else closeness[::-1], name, candidate))
        return found

    def closest(
        self, path: str, home: str, split: str | None, candidates: Candidates[_Candidate]
    ) -> list[_Candidate]:
        """The candidates that fit best: by folder, exact name and extension, and masks last."""
        written = names.folder_of(path)
        near = candidates.near(written, home)
        scored = self._eligible(home, written, split, near)
        if not scored and near is not candidates.all:
            scored = self._eligible(home, written, split, candidates.all)
        if len(scored) < 2:
            return [candidate for _, _, candidate in scored]

        def fit(closeness: tuple[int, int], name: str) -> tuple[object, ...]:
            same_name = names.base_name(name) == names.base_name(path)
            same_stem = names.stem(name) == names.stem(path)
            same_suffix = names.suffix(name) == names.suffix(path)
            unasked = marks_of(names.folder_of(name)) - marks_of(home) - marks_of(written)
            is_mask = names.suffix(name) == "png" and any(map(_OF_MASKS.search, unasked))
            return not is_mask, closeness, same_name, same_stem, same_suffix

        best = max(fit(closeness, name) for closeness, name, _ in scored)
        return [candidate for closeness, name, candidate in scored if fit(closeness, name) == best]

    def filename(self, name: str) -> str:
        """An image's path below its images folder."""
        folder = names.folder_of(name)
        if folder not in self._prefixes:
            parts = folder.split("/") if folder else []
            marks = (i for i, x in enumerate(parts, 1) if is_image_folder(x) or split_of_folder(x))
            depth = max([self._common, *marks])
            self._prefixes[folder] = sum(len(part) + 1 for part in parts[:depth])
        return name[self._prefixes[folder] :]
