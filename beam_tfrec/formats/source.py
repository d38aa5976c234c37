"""One input, ready to be read: its layout at work, and an account of each of its files."""

import copy
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from beam_tfrec import folder, storage
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import finding
from beam_tfrec.formats import detection, format_class, other_splits, unexplained, unpacking
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.listing import Input
from beam_tfrec.formats.shared.tree import Tree, holds_image
from beam_tfrec.layout import Layout, PathMap
from beam_tfrec.model import Annotation, Awaited, File, FileCount, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.storage.spills import Spills, temporary_spills
from beam_tfrec.threads import map_ahead

# Parsing a file of this size gives too much to be held while other files are read.
_STREAMED_BYTES = 1 << 18


def spills_for(options: Options, temp_location: str | None = None) -> Spills:
    if options.output:
        return Spills(f"{options.output}/{folder.STAGING}")
    return temporary_spills(temp_location)


def new_tree(
    path: str | None, layout: Layout | None, options: Options, spills: Spills | None = None
) -> Tree:
    """An empty one, for the files of `tree.input`."""
    format = layout.format if layout else options.format
    has_images = "image" in format_class(format).kinds if format else None
    return Tree(Input(path, options, spills or spills_for(options), has_images=has_images))


class Source:
    """Made by the worker that has the whole listing's summary. Every other worker gets a copy."""

    def __init__(self, tree: Tree, pinned: Layout | None, options: Options) -> None:
        needs_archives = unpacking.open_archives(tree, pinned, options)
        layout = pinned or replace(detection.detect(tree, options), archives=needs_archives)
        for path in tree.missing(layout.paths()) if pinned else ():
            raise DatasetError(
                f"The input no longer fits {options.layout}: {path} is not in {tree.input.title}."
            )
        self.format: Format[Any] = format_class(layout.format)(layout, tree, options)
        for question in () if pinned else unexplained.questions(self.format, tree):
            raise question
        if not pinned and (splits := other_splits.find(self.format, tree)):
            layout = replace(layout, splits=splits)
            self.format = format_class(layout.format)(layout, tree, options)
        self.pinned_by = options.layout
        self.files_found = tree.found + len(tree.input.passed_over)
        self.nothing_found = (
            f"Looked for {self.format.looks_for} in {tree.input.title}. {detection.contents(tree)}"
        )
        self._filter, self._ignored = copy.copy(tree.filter), PathMap(layout.ignored)
        self._filter.input = tree.input.without_members()
        if not pinned:
            layout = replace(layout, other_folders=self._other_folders(tree))
        self.layout = layout

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        """What only the worker that has the summary knows."""
        yield from self.format.declared(tree)
        for name, reason in tree.input.passed_over:
            if names.is_data(name):
                yield finding("file_ignored", name, reason)
            yield FileCount(1, "file_ignored" if names.is_data(name) else "not_data")

    def _other_folders(self, tree: Tree) -> list[str]:
        unused = (
            file.name
            for kind in self.format.kinds
            for file in tree.files(kind)
            if file.name not in self._ignored and not self.format.role(file, kind)
        )
        return sorted({names.folder_of(name) for name in unused if names.may_be_data(name)})

    def _unused(self, file: File, kind: str) -> Iterator[Item]:
        if kind != "image" and not names.may_be_data(file.name):
            yield FileCount(1, "not_data")
            return
        reason = self._ignored.get(file.name)
        is_new = reason is None and names.folder_of(file.name) not in self.layout.other_folders
        if self.pinned_by and is_new and kind in self.format.kinds:
            raise DatasetError(
                f"The input no longer fits {self.pinned_by}, which says nothing of {file.name}. "
                "Add it there, or to its `ignored`; or convert without --layout."
            )
        yield FileCount(1, "file_ignored")
        yield finding("file_ignored", file.name, reason or "The layout has no use for it")

    def _read_file(self, file: File) -> Iterator[Item | Unpaired]:
        if file.path in self._filter.input.opened:
            return
        if reason := self._filter.reason(file):
            yield FileCount(1, reason)
            return
        kind, input = names.kind_of(file.name), self._filter.input
        role = None if file.name in self._ignored else self.format.role(file, kind)
        if not role and not kind and "image" in self.format.kinds and input.may_be_image(file):
            if file.name not in self._ignored and holds_image(file):
                role = self.format.role(file, kind := "image")
        # A mask is none, and nor is a picture beside a file that holds its own.
        is_picture = (
            kind == "image" and role != "annotation" and (role or kind in self.format.kinds)
        )
        if role == "side":
            yield FileCount(1)
        elif not (input.may_be_image if is_picture else input.may_annotate)(file):
            yield FileCount(1, "not_chosen")
        elif role == "image":
            yield file  # it is counted once it is paired
        elif role:
            yield from self._parse(file)
        else:
            yield from self._unused(file, kind)

    def _parse(self, file: File) -> Iterator[Item | Unpaired]:
        unused = ""
        for item in self.format.parse(file):
            yield item
            if isinstance(item, Annotation) and item.other_name:
                yield Awaited(item.image_path)
            elif isinstance(item, Sample) and item.findings and not item.annotated:
                unused = "not_an_annotation" * (item.findings[0].code == "not_an_annotation")
        yield FileCount(1, unused)

    def _may_be_read(self, file: File) -> bool:
        if not names.is_image(file.name):
            return True
        return self.format.task == "segmentation" and self.format.role(file, "image") != "image"

    def read(self, files: list[File]) -> Iterator[Item | Unpaired]:
        """What the files hold, and how many of them were used."""
        small = [x for x in files if x.size < _STREAMED_BYTES and self._may_be_read(x)]
        for file in small:
            storage.expect(file)
        threads = min(len(small), storage.backend(files[0].path).in_flight)
        ahead = map_ahead(lambda file: list(self._read_file(file)), small, threads)
        others = map(self._read_file, sorted(set(files) - set(small), key=lambda x: x.name))
        counts: Counter[str] = Counter()
        for results in (ahead, others):
            for item in (item for result in results for item in result):
                if isinstance(item, FileCount):
                    counts[item.unused] += item.count
                else:
                    yield item
        yield from (FileCount(count, reason) for reason, count in counts.items())
