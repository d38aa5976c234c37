"""What a path holds: one of our datasets, as its manifest tells, or anybody's TFRecord files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from beam_tfrec import folder, storage
from beam_tfrec.codecs.example import FeatureType
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.model import File, Task
from beam_tfrec.options import whole_path
from beam_tfrec.splits import canonical_split, split_in_name, split_of_folders

Path = str | os.PathLike[str]
# A manifest names nothing outside its folder.
_Name = Annotated[str, Meta(pattern=rf"\A({folder.INDEX}/)?\w[\w.-]*\Z")]
_OTHER = "other"  # the split of files whose names tell none, unless all are such
_Count = Annotated[int, Meta(ge=1)]
NUMBERED = re.compile(r"(?P<before>.*)-(?P<number>\d{1,6})-of-(?P<count>\d{1,6})(?P<after>\D*)")


class Shard(Struct):
    file: _Name
    size: int = field(name="bytes")
    examples: _Count | None = None  # this and what follows are known only from a manifest
    crc32c: int | None = None
    index: _Name | None = None
    path: str = ""


class Split(Struct):
    shards: Annotated[list[Shard], Meta(min_length=1)]
    examples: int = 0
    classes: dict[str, int] = {}
    image_formats: dict[str, int] = {}
    ranges: dict[str, tuple[int, int]] = {}


class Feature(Struct, omit_defaults=True):
    type: FeatureType
    is_list: bool = field(name="list")
    optional: bool = False  # a scalar that some rows lack
    length: int | None = None  # of every row's list
    dtype: str | None = None  # of a serialized tensor
    shape: list[int | None] | None = None


class Class(Struct):
    id: int
    name: str


class Catalog(Struct):
    path: str
    splits: dict[str, Split]
    task: Task | None = None  # None without a manifest
    features: dict[str, Feature] = {}
    classes: list[Class] = []
    coarse_classes: list[Class] = []
    settings: dict[str, Any] = {}
    side_files: list[_Name] = []

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    def stored_key(self, key: str) -> str:
        """A standard key, as --rename_keys left it."""
        renamed: dict[str, str] = self.settings.get("rename_keys") or {}
        return renamed.get(key, key)

    def range(self, subject: str) -> tuple[int, int]:
        """Over all splits, so that they load alike."""
        lows, highs = zip(*(split.ranges[subject] for split in self.splits.values()), strict=True)
        return min(lows), max(highs)

    def split_name(self, asked: str | None) -> str:
        """The split that is meant. None means the only one, or else `train`."""
        if asked is None and len(self.splits) == 1:
            return next(iter(self.splits))
        asked = "train" if asked is None else str(asked)
        for name in (asked, canonical_split(asked)):
            if name in self.splits:
                return name
        raise UsageError(f"{self.path} has no split {asked!r}. It has {', '.join(self.splits)}.")


def _from_manifest(path: str, manifest: folder.Manifest) -> Catalog:
    try:
        catalog = msgspec.convert(manifest | {"path": path}, Catalog)
    except msgspec.ValidationError as error:
        raise DatasetError(f"{path}/{folder.MANIFEST} is damaged: {error}.") from None
    for shard in catalog.shards:
        shard.path = f"{path}/{shard.file}"
    return catalog


def record_files(path: str, *, nested: bool = False) -> list[File]:
    """The files of a folder that are named as TFRecord files are."""

    def visible(name: str) -> bool:
        return not name.rpartition("/")[2].startswith((".", "__MACOSX"))

    files = storage.walk(path, lambda name: nested and visible(name))
    return [x for x in files if visible(x.name) and folder.RECORD_FILE.fullmatch(x.name)]


def _files_at(path: str) -> list[File]:
    if file := storage.stat(path):
        return [file]
    if storage.is_folder(path):
        if storage.is_folder(f"{path}/{folder.PRIVATE}"):
            raise DatasetError(
                f"{path} has no sound {folder.MANIFEST}, so its dataset is not complete. "
                "Run the conversion again."
            )
        if files := record_files(path) or record_files(path, nested=True):
            return files
        raise DatasetError(f"{path} holds no {folder.MANIFEST} and no TFRecord file.")
    parent, _, pattern = path.rpartition("/")
    if re.search(r"[*?[]", pattern):
        listed = storage.walk(parent, lambda _: False)
        if files := [file for file in listed if fnmatchcase(file.name, pattern)]:
            return files
    raise DatasetError(f"There is nothing at {path}.")


def _split_of(file: File) -> str:
    folders, _, name = file.name.rpartition("/")
    return split_in_name(name) or split_of_folders(folders) or _OTHER


def read_catalog(*paths: Path) -> Catalog:
    """The dataset in a folder, or the TFRecord files that paths or patterns name."""
    names = list(map(whole_path, paths))
    if len(names) == 1:
        root = names[0].removesuffix(f"/{folder.MANIFEST}")
        if storage.stat(root) is None and (manifest := folder.read_manifest(root)):
            return _from_manifest(root, manifest)
    shards = defaultdict(list)
    for path, file in sorted({x.path: x for name in names for x in _files_at(name)}.items()):
        shards[_split_of(file)].append(Shard(file.name, file.size, path=path))
    if shards.keys() == {_OTHER}:
        shards["train"] = shards.pop(_OTHER)
    label = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
    return Catalog(label, {name: Split(members) for name, members in shards.items()})


def altered_shards(catalog: Catalog, shards: list[Shard]) -> Iterator[tuple[Shard, str]]:
    """The shards that one listing shows to differ from the manifest, and how."""
    if not catalog.task:
        return
    sizes = {file.name: file.size for file in record_files(catalog.path)}
    for shard in shards:
        if (size := sizes.get(shard.file)) is None:
            yield shard, f"{shard.path} is missing."
        elif size != shard.size:
            yield shard, f"{shard.path} has {size:,} bytes, and the manifest says {shard.size:,}."


def whole_split(catalog: Catalog, name: str) -> Split:
    """A split to train on: a missing or cut shard is an error now, not hours from now."""
    split = catalog.splits[name]
    for _, problem in altered_shards(catalog, split.shards):
        raise DatasetError(problem)
    return split
