"""What Ultralytics' data.yaml and Darknet's obj.data say, and the names of a YOLO dataset."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, pairwise
from typing import NamedTuple

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.shared import class_lists, names, text
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import Classes, File
from beam_tfrec.splits import canonical_split, split_of_folder

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
# These come with every copy of Darknet, beside the user's own.
_STOCK = re.compile(r"(?:^|/)(coco|voc|(combine|imagenet)\d+k|openimages)\.data$")


class Names(NamedTuple):
    """The class that each index of a label file stands for."""

    source: str
    by_index: dict[int, str]

    def classes(self) -> Classes:
        # A label file's index counts a leading `background`, but that is still not a class.
        first = 0 if class_lists.is_background(self.by_index.get(0, "")) else 1
        return class_lists.checked(self.source, ((i + first, x) for i, x in self.by_index.items()))


class Settings(NamedTuple):
    file: File
    values: dict[str, object]

    @property
    def path(self) -> str:
        """Where the dataset lies, on the machine that the file was written for."""
        return str(self.values.get("path") or "")

    def split_paths(self) -> Iterator[tuple[str, str]]:
        """Each split with each folder or list that is given for it."""
        for key in _SPLIT_KEYS:
            value = self.values.get(key) or []
            for path in value if isinstance(value, list) else [value]:
                yield canonical_split(key), str(path)

    def name_files(self, tree: Tree) -> list[File]:
        """This file if it lists the names, or else those that `names` refers to."""
        listed = self.values.get("names") or ""
        if not isinstance(listed, str):
            return [self.file]
        home, path = names.folder_of(self.file.name), names.as_path(listed)
        known = tree.side_files(re.escape(names.base_name(path))) if path else []
        # Darknet lets it have any name, and so the tree may not have kept it.
        beside = (tree.input.find(names.as_path(f"{home}/{x}")) for x in tails(path) if path)
        return known or list(islice(filter(None, beside), 1))


def tails(path: str) -> Iterator[str]:
    """The path, then ever less of its start."""
    parts = names.as_path(path).split("/")
    for index, part in enumerate(parts):
        yield "/".join(parts[index:])
        if split_of_folder(part):
            return


def _load(file: File) -> Settings:
    if names.suffix(file.name) != "data":
        return Settings(file, class_lists.load_yaml(file))
    pairs = (line.partition("=") for line in text.lines(text.read_text(file)))
    return Settings(file, {key.strip().lower(): value.strip() for key, _, value in pairs})


def _unlikeliness(name: str) -> tuple[int, bool, bool, str]:
    return name.count("/"), "data" not in name, bool(_STOCK.search(name)), name


def find(tree: Tree) -> list[Settings]:
    """The file that --input names, else the likeliest; then its like in exports beside its own."""
    files = tree.side_files(r"(?i).*\.(ya?ml|data)")
    files = list(filter(tree.input.is_named, files)) or files
    files.sort(key=lambda x: _unlikeliness(x.name))
    first = next((x for x in map(_load, files) if x.values.keys() & {"names", "train"}), None)
    if first is None:
        return []
    depth, name = first.file.name.count("/"), names.base_name(first.file.name)
    alike = (x for x in files if (x.name.count("/"), names.base_name(x.name)) == (depth, name))
    others = (_load(x) for x in alike if x.path != first.file.path)
    return [first, *(x for x in others if x.values.get("names") == first.values.get("names"))]


def _indexes(content: str, count: int) -> Sequence[int]:
    """Darknet counts a blank line between names, so they keep their lines' numbers."""
    filled = [index for index, line in enumerate(content.strip().splitlines()) if line.strip()]
    is_spaced = all(after - before > 1 for before, after in pairwise(filled))
    has_comments = len(filled) != count  # which Darknet does not know
    return range(count) if is_spaced or has_comments else filled


def read_names(file: File) -> Names:
    if names.suffix(file.name) in ("yaml", "yml"):
        try:
            return Names(file.name, class_lists.indexed_names(_load(file).values.get("names")))
        except ValueError as error:
            raise DatasetError(f"{file.name}: `names`: {error}.") from None
    if names.suffix(file.name) in ("pbtxt", "json"):
        listed = [name for _, name in sorted(class_lists.read_classes(file, "detection").entries)]
        return Names(file.name, dict(enumerate(listed)))
    content = text.read_text(file)
    listed = class_lists.name_lines(content)
    return Names(file.name, dict(zip(_indexes(content, len(listed)), listed, strict=True)))


def _nearest(folders: Iterable[str], lists: list[File]) -> dict[str, File]:
    """For each folder, the first of the lists in it, else above it, else in the closest branch."""
    inside: dict[str, File] = {}
    below: dict[str, File] = {}
    for file in reversed(lists):
        inside[names.folder_of(file.name)] = file
        below |= dict.fromkeys(names.upwards(names.folder_of(file.name)), file)
    return {
        folder: next(
            found[x] for found in (inside, below) for x in names.upwards(folder) if x in found
        )
        for folder in folders
    }


def names_by_folder(folders: Iterable[str], lists: list[File]) -> dict[str, str]:
    """The list for each folder of labels. labelImg saves one in each, as far as it had got."""
    read = cache(read_names)

    def is_partial(file: File) -> bool:
        return file != lists[0] and read(file).by_index.items() < read(lists[0]).by_index.items()

    nearest = _nearest(folders, lists) if lists else {}
    return {x: (lists[0] if is_partial(file) else file).name for x, file in nearest.items()}
