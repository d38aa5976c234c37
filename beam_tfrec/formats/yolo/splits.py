"""Which images and label files make up a YOLO dataset, and in which splits.

Ultralytics reads each split from `path`/`train` and its like. Here those paths may be another
machine's, so they are matched by their ends, and only ever inside the input.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.formats.shared.places import is_image_folder, place
from beam_tfrec.formats.yolo.settings import Settings, upwards
from beam_tfrec.model import File, Listed
from beam_tfrec.splits import split_in_name, split_of_folder, split_of_folders

LIST = r"(autosplit_|\d{4}_)?(train|val|valid|validation|test|trainval)(\d{4})?\.(txt|list)"
_LABEL_ROW = re.compile(r"\s*\d+(\.0*)?([\s,;]+[-+\d.e]+){4}")


class _Match(NamedTuple):
    """The image folders that a path stands for."""

    folders: frozenset[str] = frozenset()
    dropped: int = 0  # how many of the path's leading folders are not here
    kept: int = 0

    def gives_way_to(self, other: "_Match") -> bool:
        """Whether this is an absent folder, cut down until it looks like another split's."""
        better = other.dropped < self.dropped and other.kept >= self.kept
        return better and not self.folders.isdisjoint(other.folders)


def _tails(path: str) -> Iterator[str]:
    """The path, then ever less of its start."""
    parts = names.as_path(path).split("/")
    for index, part in enumerate(parts):
        yield "/".join(parts[index:])
        if split_of_folder(part):
            return


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    return "" if joined == "." else joined


def _below(top: str, folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if not top or f"{folder}/".startswith(f"{top}/")]


def _roots(settings: Settings, tree: Tree) -> list[str]:
    """The input's folders that the splits' paths may start from, the likeliest first."""
    home = names.folder_of(settings.file.name)
    if not settings.path:
        return upwards(home)
    known = sorted({above for folder in tree.image_folders for above in upwards(folder)})
    exact = [x for x in known if x == _join(home, settings.path)]
    alike = [x for tail in _tails(settings.path) for x in known if f"/{x}".endswith(f"/{tail}")]
    return [*exact, *alike, *upwards(home)]


def _find_folders(path: str, root: str, tree: Tree) -> _Match:
    parts = names.as_path(path).split("/")
    if found := _below(_join(root, path), tree.image_folders):
        return _Match(frozenset(found), 0, len(parts))
    inside = _below(root, tree.image_folders)
    for dropped, tail in enumerate(_tails(path)):
        found = _below(_join(root, tail), inside)
        # What is left of `test-dev/images` or `images/test` would fit too much elsewhere.
        is_vague = dropped and (is_image_folder(tail) or is_image_folder(parts[dropped - 1]))
        if not found and not is_vague:
            found = [folder for folder in inside if f"/{tail}/" in f"/{folder[len(root) :]}/"]
        if found:
            return _Match(frozenset(found), dropped, len(parts) - dropped)
    return _Match()


def _find_list(path: str, root: str, settings: File, texts: list[File]) -> File | None:
    top = settings.path.removesuffix(settings.name)
    for name in (_join(root, path), *(_join(root, tail) for tail in _tails(path))):
        is_inside = name == names.as_path(name)
        if is_inside and (file := storage.stat(top + name)):
            return replace(file, name=name)
    inside = [file for file in texts if _below(root, [file.name])]
    fitting = (x for tail in _tails(path) for x in inside if f"/{x.name}".endswith(f"/{tail}"))
    return next(fitting, None)


def find_names(settings: Settings) -> list[File]:
    """The file that `names` gives, which Darknet lets have any name."""
    path, home = str(settings.values.get("names") or ""), names.folder_of(settings.file.name)
    file = _find_list(path, home, settings.file, []) if names.suffix(path) else None
    return [file] if file else []


def _lines(file: File, content: str, split: str, scope: str = "") -> list[Listed]:
    return [Listed(names.as_path(row), split, file.name, scope) for row in text.lines(content)]


class Splits:
    """What the settings put in each split; with none that fit, what the lists do."""

    def __init__(self, settings: list[Settings], tree: Tree) -> None:
        self._tree = tree
        self._texts = [
            x for x in tree.side_files if re.fullmatch(LIST, names.base_name(x.name).lower())
        ]
        self._scopes: list[str] = []  # the folders that the settings describe
        self.folders: dict[str, set[str]] = defaultdict(set)  # each image folder's splits
        self.lines: list[Listed] = []
        self.lists: set[str] = set()  # the paths of those that the settings name
        self._listed_splits: set[str] = set()  # even if their lists are empty
        self.ignored_lists: list[File] = []
        self.label_files: list[File] = []  # of images with names such as test.jpg
        for one in settings:
            for root in _roots(one, tree):
                is_whole = _below(root, tree.image_folders) and _below(root, tree.label_folders)
                scope = f"{root}/" if root and is_whole else ""
                if self._follow(one, root, scope):
                    self._scopes.append(scope)
                    break
        self.by_settings = bool(self._scopes)
        self._add_other_lists()
        self._add_other_folders()
        self._follow_merged_folders()

    def _follow(self, settings: Settings, root: str, scope: str) -> bool:
        """Note the splits that lie below `root`. False if none does."""
        tree, matches, has_list = self._tree, [], False
        for split, path in settings.split_paths():
            if names.suffix(path) not in ("txt", "list"):
                matches.append((split, _find_folders(path, root, tree)))
            elif file := _find_list(path, root, settings.file, self._texts):
                self.lists.add(file.path)
                self._listed_splits.add(split)
                lines = _lines(file, text.read_text(file), split, scope)
                self.lines += lines
                has_list |= bool(lines)
        for split, match in matches:
            if not any(match.gives_way_to(other) for _, other in matches):
                for folder in match.folders:
                    self.folders[folder].add(split)
        return has_list or any(match.folders for _, match in matches)

    def _in_scope(self, name: str) -> bool:
        return name.startswith(tuple(self._scopes))

    def _defined(self) -> set[str]:
        return self._listed_splits.union(*self.folders.values())

    def _add_other_lists(self) -> None:
        """Beside the lists that the settings name, another may only add a split of other images."""
        others = [file for file in self._texts if file.path not in self.lists]
        defined = self._defined()
        taken = {names.stem(line.name) for line in self.lines} if others else set()
        for file in others:
            content = text.read_text(file)
            if _LABEL_ROW.match(content):
                self.label_files.append(file)
                continue
            split = split_in_name(file.name) or "train"
            lines = _lines(file, content, split)
            is_beside = not self.folders and self._in_scope(file.name)
            is_new = split not in defined and taken.isdisjoint(names.stem(x.name) for x in lines)
            if not self.by_settings or (is_beside and is_new):
                self.lines += lines
                self._listed_splits.add(split)
            elif lines:
                self.ignored_lists.append(file)

    def _add_other_folders(self) -> None:
        """A folder that is named for a split that the settings lack, and lies beside theirs."""
        if not self.by_settings:
            return
        defined = self._defined()
        own = {*self._scopes, *self.folders, *(names.folder_of(line.name) for line in self.lines)}
        marks = frozenset[str]().union(*map(place, own))
        for folder in self._tree.image_folders.keys() - self.folders.keys():
            split = split_of_folders(folder)
            is_beside = self._in_scope(folder) and place(folder) - {split} <= marks
            if split and split not in defined and is_beside:
                self.folders[folder].add(split)

    def _follow_merged_folders(self) -> None:
        """The lists may name `train/` and `test/`, though all samples now lie in one `obj/`."""
        if len(self._tree.label_folders) != 1:
            return
        [(home, labels)] = self._tree.label_folders.items()
        has_images = 2 * self._tree.image_folders[home] >= labels
        written = {names.folder_of(line.name) for line in self.lines}
        is_named = any(place(names.base_name(home)) <= place(folder) for folder in written)
        if has_images and not is_named and not split_of_folders(home):
            self.lines = [replace(x, name=f"{home}/{names.base_name(x.name)}") for x in self.lines]

    def stray_folders(self) -> set[str]:
        """A project's `screenshots`, outside a `dataset` that has its own `images` and `labels`."""
        images, labels = self._tree.image_folders, self._tree.label_folders
        homes = [x.removesuffix("labels") for x in labels if x.endswith("/labels")]
        whole = tuple(home for home in homes if f"{home}images" in images)
        if not whole or self.by_settings or self.lines:
            return set()
        labelled = set(map(place, labels))
        outside = (x for x in images if not f"{x}/".startswith(whole) and place(x) not in labelled)
        return {x for x in outside if not is_image_folder(names.base_name(x))}

    def label_folders(self) -> set[str]:
        """Where the labels are: `labels` for `images`, as in Ultralytics, or else the same place.

        In a layout that follows neither rule, they may be anywhere.
        """
        images, labels = self._tree.image_folders, self._tree.label_folders
        if not self.by_settings:
            return set(labels)
        by_place = defaultdict(list)
        for folder in labels:
            by_place[place(folder)].append(folder)
        members = images.keys() if self.lines else self.folders.keys()
        twins, near = set(), set()
        for folder in members:
            twin = "/labels/".join(f"/{folder}/".rsplit("/images/", 1))[1:-1]
            if twin != folder and twin in labels:
                twins.add(twin)
            else:
                near.update(by_place[place(folder)])
        mostly_near = near and 2 * sum(labels[x] for x in near) >= sum(images[x] for x in members)
        return twins | near if twins or mostly_near else set(labels)
