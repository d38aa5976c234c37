"""CIFAR-10 and CIFAR-100: batches of images, and a file of class names beside them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.findings import flag
from beam_tfrec.formats.cifar import batches
from beam_tfrec.formats.shared import class_lists, names, text
from beam_tfrec.formats.shared.format import Format, Role, names_by_id
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading, flag_text, some_paths
from beam_tfrec.model import Classes, File, Image, Item, Sample
from beam_tfrec.options import Options
from beam_tfrec.splits import split_in_name
from beam_tfrec.storage import blobs

_BATCH = re.compile(r"(?i)(data_batch_\d+|test_batch|train|test)(\.bin)?")
_META_FILES = (
    *("batches.meta", "batches.meta.txt", "meta", "meta.txt"),
    *("fine_label_names.txt", "coarse_label_names.txt"),
)


class CifarLayout(Layout, frozen=True, kw_only=True, tag="cifar"):
    classes: list[str] = []  # the files that name them

    def paths(self) -> Iterator[str]:
        yield from (*super().paths(), *self.classes)

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if self.classes:
            yield "Classes", some_paths(self.classes)


def _reading(home: str, files: list[File], tree: Tree) -> Reading:
    splits = defaultdict(list)
    for file in files:
        splits[split_in_name(names.base_name(file.name)) or "train"].append(file.name)
    classes = [x for name in _META_FILES if tree.input.find(x := posixpath.join(home, name))]
    pattern = "*_batch*" if "batch" in names.base_name(files[0].name).lower() else "t*"
    return Reading(
        CifarLayout(splits=dict(splits), classes=classes),
        flag_text("annotations", f"{names.folder_of(blobs.title(files[0].path))}/{pattern}"),
        f"The batches in {some_paths([home])}.",
    )


class Cifar(Format[CifarLayout]):
    layout_type, task, kinds = CifarLayout, "classification", ("", "bin")
    looks_for = (
        "CIFAR batches: data_batch_1 and test_batch, or train and test, with or without .bin"
    )

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        by_folder = defaultdict(list)
        for file in filter(tree.input.may_annotate, tree.files(*cls.kinds)):
            if _BATCH.fullmatch(names.base_name(file.name)):
                by_folder[names.folder_of(file.name)].append(file)
        return [
            _reading(home, files, tree)
            for home, files in by_folder.items()
            if options.format or any(map(batches.looks_like_batch, files))
        ]

    def __init__(self, layout: CifarLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self._classes: list[Classes] = []
        self.names = names_by_id(self.given)
        self.coarse_names: dict[str, str] = {}
        for path in layout.classes:
            for title, listed in batches.name_lists(tree.file(path)).items():
                classes = class_lists.checked(path, enumerate(listed), self.task)
                by_id = {str(id): name for id, name in classes.entries}
                if "coarse" in title:
                    self.coarse_names, classes = by_id, replace(classes, of="coarse_label")
                else:
                    self.names = by_id
                self._classes.append(classes)

    def declared(self, tree: Tree) -> list[Classes]:
        return self._classes

    def role(self, file: File, kind: str) -> Role | None:
        if file.name in self.layout.classes:
            return "side"
        return "annotation" if file.name in self.splits else None

    def parse(self, file: File) -> Iterator[Item]:
        batch = names.base_name(file.name).removesuffix(".bin")
        records = batches.parse_batch(text.read_index_file(file), file.name)
        for index, record in enumerate(records):
            _, height, width = record.planes.shape
            pixels = record.planes.transpose(1, 2, 0).tobytes()
            label = str(record.label)
            coarse = None if record.coarse_label is None else str(record.coarse_label)
            sample = Sample(
                file.name,
                f"Image {index}",
                record.filename or f"{batch}-{index:05d}",
                image=Image(pixels, "raw", width, height, 3),
                splits=self.splits.get(file.name) or (),
                label=self.names.get(label, label),
                coarse_label=coarse and self.coarse_names.get(coarse, coarse),
            )
            if self.names and label not in self.names:
                detail = f"Its label, {label}, is past the {len(self.names)} names"
                sample = flag(replace(sample, label=None), "class_unknown", detail)
            yield sample
