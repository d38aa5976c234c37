"""Which images and label files make up a YOLO dataset, and in which splits.

Ultralytics reads each split from `path`/`train` and its like. Here those paths may be another
machine's, so they are matched by their ends, and only ever inside the input.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.index_files import OTHER_SPLITS
from beam_tfrec.formats.shared.names import upwards
from beam_tfrec.formats.shared.nearness import is_image_folder, marks_of
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.yolo.settings import Settings, tails
from beam_tfrec.model import File
from beam_tfrec.splits import split_in_name, split_of_folders


class _Match(NamedTuple):
    """The image folders that a path stands for."""

    folders: frozenset[str] = frozenset()
    dropped: int = 0  # how many of the path's leading folders are not here
    kept: int = 0

    def gives_way_to(self, other: "_Match") -> bool:
        """Whether this is an absent folder, cut down until it looks like another split's."""
        better = other.dropped < self.dropped and other.kept >= self.kept
        return better and not self.folders.isdisjoint(other.folders)


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    return "" if joined == "." else joined


def _below(top: str, folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if not top or f"{folder}/".startswith(f"{top}/")]


def _roots(settings: Settings, images: Collection[str]) -> list[str]:
    """The input's folders that the splits' paths may start from, the likeliest first."""
    home = names.folder_of(settings.file.name)
    if not settings.path:
        return upwards(home)
    known = sorted({above for folder in images for above in upwards(folder)})
    exact = [x for x in known if x == _join(home, settings.path)]
    alike = [x for tail in tails(settings.path) for x in known if f"/{x}".endswith(f"/{tail}")]
    return [*exact, *alike, *upwards(home)]


def _find_folders(path: str, root: str, images: Collection[str]) -> _Match:
    parts = names.as_path(path).split("/")
    if found := _below(_join(root, path), images):
        return _Match(frozenset(found), 0, len(parts))
    inside = _below(root, images)
    for dropped, tail in enumerate(tails(path)):
        found = _below(_join(root, tail), inside)
        # What is left of `test-dev/images` or `images/test` would fit too much elsewhere.
        is_vague = dropped and (is_image_folder(tail) or is_image_folder(parts[dropped - 1]))
        if not found and not is_vague:
            found = [folder for folder in inside if f"/{tail}/" in f"/{folder[len(root) :]}/"]
        if found:
            return _Match(frozenset(found), dropped, len(parts) - dropped)
    return _Match()


def _find_list(path: str, root: str, tree: Tree, lists: list[File]) -> File | None:
    exact = (tree.input.find(_join(root, x)) for x in (path, *tails(path)))
    inside = [file for file in lists if _below(root, [file.name])]
    alike = (x for tail in tails(path) for x in inside if f"/{x.name}".endswith(f"/{tail}"))
    return next(filter(None, exact), None) or next(alike, None)


def listed_images(file: File) -> list[str]:
    return [names.as_path(row) for row in text.lines(text.read_text(file))]


def label_partners(images: Iterable[str], labels: Collection[str]) -> dict[str, list[str]]:
    """Each image folder's labels: `labels` for `images`, or else those that are named alike."""
    alike = defaultdict(list)
    for folder in labels:
        alike[marks_of(folder)].append(folder)
    twins = {x: "/labels/".join(f"/{x}/".rsplit("/images/", 1))[1:-1] for x in images}
    return {x: [y] if y != x and y in labels else alike[marks_of(x)] for x, y in twins.items()}


class Splits:
    """What the settings put in each split; with none that fit, what the lists and folders do."""

    def __init__(
        self, settings: list[Settings], tree: Tree, labels: Counter[str], lists: list[File]
    ) -> None:
        self._tree, self._images, self._labels = tree, tree.folders("image"), labels
        self._scopes: list[str] = []  # the folders that the settings describe
        self._folders: dict[str, set[str]] = defaultdict(set)  # each split's image folders
        self._lists: dict[str, set[str]] = defaultdict(set)
        self.listed: set[str] = set()  # the images in those lists
        self.other_lists: list[str] = []
        for one in settings:
            roots = _roots(one, self._images)
            if (root := next((x for x in roots if self._follow(one, x, lists)), None)) is not None:
                is_whole = _below(root, self._images) and _below(root, labels)
                self._scopes.append(f"{root}/" if root and is_whole else "")
        self.by_settings = bool(self._scopes)
        self._prefer_own_folders()
        self._add_other_lists(lists)
        if self.by_settings:
            self._add_other_folders()

    def _follow(self, settings: Settings, root: str, lists: list[File]) -> bool:
        """Note the splits that lie below `root`. False if none does."""
        matches, files = [], []
        for split, path in settings.split_paths():
            if names.suffix(path) not in ("txt", "list"):
                matches.append((split, _find_folders(path, root, self._images)))
            elif file := _find_list(path, root, self._tree, lists):
                files.append((split, file))
        listed = {path for _, file in files for path in listed_images(file)}
        if not listed and not any(match.folders for _, match in matches):
            return False
        self.listed |= listed
        for split, file in files:
            self._lists[split].add(file.name)
        for split, match in matches:
            if match.folders and not any(match.gives_way_to(other) for _, other in matches):
                self._folders[split] |= match.folders
        return True

    def _prefer_own_folders(self) -> None:
        """Ultralytics demands a `val`, so people repeat `train` there, or give both one parent."""
        train = set(self._folders.get("train", ()))
        for split in [x for x, own in self._folders.items() if own == train and x != "train"]:
            named = (x for x in train if split_of_folders(x) == split)
            if (own := set(named)) and own != train:
                self._folders[split] = own
                self._folders["train"] -= {
                    x for x in train if split_of_folders(x) in ("val", "test")
                }

    def _in_scope(self, name: str) -> bool:
        return name.startswith(tuple(self._scopes))

    def _add_other_lists(self, lists: list[File]) -> None:
        """Beside the lists that the settings name, another may only add a split of other images."""
        named, defined = set[str]().union(*self._lists.values()), {*self._lists, *self._folders}
        others = [file for file in lists if file.name not in named]
        taken = set(map(names.stem, self.listed if others else ()))
        for file in others:
            split, listed = split_in_name(file.name) or "train", listed_images(file)
            is_beside = not self._folders and self._in_scope(file.name)
            is_new = split not in defined and taken.isdisjoint(map(names.stem, listed))
            if listed and (not self.by_settings or (is_beside and is_new)):
                self.listed.update(listed)
                self._lists[split].add(file.name)
            elif listed:
                self.other_lists.append(file.name)

    def _add_other_folders(self) -> None:
        """A folder that is named for a split that the settings lack, and lies beside theirs."""
        defined, taken = {*self._lists, *self._folders}, set[str]().union(*self._folders.values())
        known = {*self._scopes, *taken, *map(names.folder_of, self.listed)}
        marks = frozenset[str]().union(*map(marks_of, known))
        for folder in self._images.keys() - taken:
            own = marks_of(folder)
            split = split_of_folders(folder) or min(own & OTHER_SPLITS, default=None)
            is_beside = self._in_scope(folder) and own - {split} <= marks
            if split and split not in defined and is_beside:
                self._folders[split].add(folder)

    def image_folders(self) -> list[str]:
        """Not a project's `screenshots`, outside a folder with its own `images` and `labels`."""
        images, labels = self._images, self._labels
        if self.by_settings:
            taken = set[str]().union(*self._folders.values())
            return [x for x in images if x in taken or (self.listed and self._in_scope(f"{x}/"))]
        homes = [x.removesuffix("labels") for x in labels if x.endswith("/labels")]
        whole = tuple(home for home in homes if f"{home}images" in images and not self.listed)
        return [
            x
            for x, partners in label_partners(images, labels).items()
            if partners or f"{x}/".startswith(whole or "") or is_image_folder(names.base_name(x))
        ]

    def label_folders(self, images: list[str]) -> list[str]:
        """The partners of the settings' images. If few have any, labels may lie anywhere."""
        partners = {x for own in label_partners(images, self._labels).values() for x in own}
        has_twins = any("labels" in folder.split("/") for folder in partners)
        are_many = 2 * sum(self._labels[x] for x in partners) >= sum(
            self._images[x] for x in images
        )
        return sorted(partners if self.by_settings and (has_twins or are_many) else self._labels)

    def only_folder(self, images: list[str]) -> str | None:
        """The one folder of labelled images, if the lists name others and no two files alike."""
        labelled = [x for x, labels in label_partners(images, self._labels).items() if labels]
        if len(labelled or images) != 1 or split_of_folders(folder := (labelled or images)[0]):
            return None
        named = set(map(names.folder_of, self.listed))
        is_named = any(marks_of(names.base_name(folder)) <= marks_of(other) for other in named)
        are_distinct = len(set(map(names.stem, self.listed))) == len(self.listed) > 0
        return folder if are_distinct and not is_named else None

    def paths(self, images: list[str], labels: list[str]) -> dict[str, list[str]]:
        """The folders and lists of each split."""
        folders = {x: tops(own, self._images.keys() - own) for x, own in self._folders.items()}
        if not self.by_settings:
            folders = split_folders(labels)
            known = split_folders(images, known_only=True)
            for split, paths in split_folders(images).items():
                if split in folders or split in known:  # an unknown name needs labels
                    folders[split] = [*folders.get(split, ()), *paths]
        return {
            split: sorted({*folders.get(split, ()), *self._lists.get(split, ())})
            for split in sorted({*folders, *self._lists})
        }
