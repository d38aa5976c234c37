"""WebDataset shards: tar files in which a sample is a run of members with one name."""

import contextlib
import dataclasses
import gzip
import io
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import groupby, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_tfrec import limits
from beam_tfrec.errors import DatasetError, StorageError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.segmentation import legend
from beam_tfrec.formats.segmentation.evidence import Evidence
from beam_tfrec.formats.segmentation.files import is_mask, names_masks
from beam_tfrec.formats.segmentation.layout import Masks
from beam_tfrec.formats.segmentation.mask_classes import MaskClasses
from beam_tfrec.formats.shared import names, packed, text
from beam_tfrec.formats.shared.format import (
    Numbered,
    NumberedLayout,
    Role,
    own_class_list,
    unlabelled,
)
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, some_paths, within
from beam_tfrec.model import Classes, File, Item, Sample, Task
from beam_tfrec.options import Options
from beam_tfrec.splits import split_in_name, split_of_file
from beam_tfrec.storage.archives import Member, Tar, is_zip, open_tar
from beam_tfrec.storage.spills import Spill

_KINDS = ("tar", "tgz")
_LABEL = "cls"
_INTEGERS = ("cls", "cls2", "class", "count", "index", "inx", "id")
_TEXTS = ("txt", "text", "transcript")
_PICKLES = ("pkl", "pickle", "pyd", "pth", "pt")
_KEY_AND_FIELD = re.compile(r"(?s)(?!__[^/]*__(?:/|$))((?:.*/)?[^./]+)\.([^/]+)")
_SAMPLES_TRIED = 32
_SHARDS_TRIED = 8
_MASKS_OPENED = 3


class WebdatasetLayout(NumberedLayout, frozen=True, kw_only=True, tag="webdataset"):
    shards: list[str] = []  # the files, or their folders
    label: str | None = None  # the field that holds the class
    image: str | None = None  # the field, where a sample has several images
    masks: Masks | None = None

    def paths(self) -> Iterator[str]:
        yield from (*self.shards, *super().paths())

    def describe(self) -> Iterator[tuple[str, str]]:
        yield "Shards", some_paths(self.shards)
        if self.image:
            yield "Images", f"the field {self.image}"
        yield "Labels", f"the field {self.label}" if self.label else "none"
        yield from self.masks.describe() if self.masks else ()
        yield from super().describe()


def _fields(tar: Tar, others: list[Member]) -> Iterator[tuple[str, str, Member]]:
    """Each member with its key and its field. Those that have none are added to `others`."""
    for member in tar:
        if not member.refusal and (match := _KEY_AND_FIELD.fullmatch(member.name)):
            yield match[1], match[2].lower(), member
        else:
            others.append(member)


def _kind(field: str) -> str:
    return field.removesuffix(".gz").rpartition(".")[2]


def _content(tar: Tar, member: Member, field: str) -> bytes:
    most = limits.LABEL_FILE_BYTES
    data = tar.read(member) if member.size <= most else b""
    if field.endswith(".gz"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most + 1)
    if max(member.size, len(data)) > most:
        raise Rejection("annotation_too_large", f"Its {field} has over {most:,} bytes")
    return data


def _value(tar: Tar, member: Member, field: str) -> Any:
    try:
        data, kind = _content(tar, member, field), _kind(field)
        if kind in _TEXTS:
            return data.decode("utf-8-sig")
        value = int(data) if kind in _INTEGERS else json.loads(data) if kind == "json" else data
        msgspec.msgpack.encode(value)  # which takes no huge integer, and no half of a character
    except (ValueError, OverflowError, RecursionError, OSError, EOFError, zlib.error) as error:
        raise text.malformed(f"Its {field} cannot be read: {error}") from None
    return value


def _first_samples(shard: File) -> list[dict[str, bytes]]:
    """The start of each field but the images."""

    def start(member: Member) -> bytes:
        is_read = not names.is_image(member.name) and member.size <= limits.LABEL_FILE_BYTES
        return tar.read(member)[: 1 << 16] if is_read else b""

    with open_tar(shard) as tar:
        runs = groupby(_fields(tar, []), key=lambda entry: entry[0])
        samples = ({field: start(member) for _, field, member in run} for _, run in runs)
        return list(islice(samples, _SAMPLES_TRIED))


def _is_annotation_file(field: str, content: bytes) -> bool:
    """Whether it is what lies beside an image in another format's folder."""
    if _kind(field) == "txt" and not field.endswith(".gz"):
        words = content.split()
        return 2 * sum(x.lstrip(b"-")[:1].isdigit() for x in words) >= len(words)
    return _kind(field) == "xml" or b'"shapes"' in content or b'"regions"' in content


def _is_evident(samples: list[dict[str, bytes]]) -> bool:
    def is_sample(fields: dict[str, bytes]) -> bool:
        others = {x: data for x, data in fields.items() if _kind(x) not in names.IMAGE_SUFFIXES}
        is_own = (not _is_annotation_file(*entry) for entry in others.items())
        return len(others) < len(fields) and any(is_own)

    return 2 * sum(map(is_sample, samples)) > len(samples)


def shards(tree: Tree, format: str | None) -> list[File]:
    """The tar files, if they are shards and not packed folders. The largest speaks for all."""
    tars, is_named = tree.files(*_KINDS), format == "webdataset"
    if not tars or (not is_named and tree.kinds()["image"] > names.STRAY_IMAGES):
        return []
    if is_zip(largest := max(tars, key=lambda file: file.size)):
        return []
    with contextlib.suppress(*() if is_named else (StorageError, DatasetError)):
        samples = _first_samples(largest)
        kinds = {_kind(field) for sample in samples for field in sample}
        if is_named:
            return tars if kinds & names.IMAGE_SUFFIXES else []
        # Against the user's word for another format, it takes the field that only shards have.
        return tars if _is_evident(samples) and (not format or _LABEL in kinds) else []
    return []


def _several_images(shard: File) -> dict[str, list[bytes]]:
    """By field, those of the first samples that have more than one."""
    found = defaultdict(list)
    with open_tar(shard) as tar:
        for _, run in islice(groupby(_fields(tar, []), lambda entry: entry[0]), _SAMPLES_TRIED):
            images = (x for x in run if names.is_image(x[2].name))
            own = {x: tar.read(y) for _, x, y in images if y.size <= limits.LABEL_FILE_BYTES}
            for field, data in own.items() if len(own) > 1 else ():
                found[field].append(data)
    return found


def _with_roles(
    layout: WebdatasetLayout, shard: File, tree: Tree, options: Options
) -> WebdatasetLayout:
    """Which of a sample's images is the picture, and whether another is its mask."""
    images = _several_images(shard)
    named = (x for x in sorted(images) if names_masks(x) or (x == "png" and "jpg" in images))
    masks = [x for x in named if all(map(is_mask, images[x][:_MASKS_OPENED]))]
    others = [x for x in sorted(images) if x not in (*masks, options.label_column)]
    plain = [x for x in others if "." not in x][:1]
    image = packed.choose("image_column", options.image_column, plain or others, sorted(images))
    labels = list(filter(None, [layout.label]))
    possible = [x for x in (*sorted(images), *labels) if x != image]
    likely = [x for x in (*masks, *labels) if x != image]
    label = packed.choose("label_column", options.label_column, likely, possible)
    if label is None or label not in images:
        return replace(layout, image=image, label=label, classes=label and layout.classes)
    meaning = legend.detect(Evidence(f"{label} in {shard.name}", images[label]), tree, options)
    return replace(
        layout, image=image, label=None, masks=Masks(label, meaning), classes=meaning.source
    )


class Webdataset(Numbered[WebdatasetLayout]):
    layout_type, kinds = WebdatasetLayout, _KINDS
    task: Task = "images"
    looks_for = "WebDataset shards: tar files with members such as 001.jpg and 001.cls"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        if not (files := shards(tree, options.format)):
            return []
        by_split = defaultdict(list)
        for file in files:
            by_split[split_of_file(file.name)].append(file)
        tried = (file for own in by_split.values() for file in own[:_SHARDS_TRIED])
        has_labels = any(_LABEL in sample for file in tried for sample in _first_samples(file))
        by_name = any(split_in_name(names.base_name(file.name)) for file in files)
        # Folders, so that a saved layout takes in new shards; unless names give the splits.
        paths = {
            split: sorted({x.name if by_name else names.folder_of(x.name) for x in own})
            for split, own in by_split.items()
        }
        layout = WebdatasetLayout(
            splits={split: own for split, own in paths.items() if split},
            shards=sorted(path for own in paths.values() for path in own),
            label=_LABEL if has_labels else None,
            classes=own_class_list(tree, options, set(), "classification") if has_labels else None,
        )
        annotated = max(by_split.get("train", files), key=lambda file: file.size)
        return [Reading(_with_roles(layout, annotated, tree, options))]

    def __init__(self, layout: WebdatasetLayout, tree: Tree, options: Options) -> None:
        self.task = (
            "classification" if layout.label else "segmentation" if layout.masks else "images"
        )
        self._masks = layout.masks and MaskClasses(layout.masks.legend, layout, options)
        if self._masks:  # its legend has the names
            super().__init__(
                replace(layout, classes=None), tree, dataclasses.replace(options, classes=None)
            )
            self.layout, self.given = layout, self._masks.given
        else:
            super().__init__(layout, tree, options)
        self._shards, self._spills = within(layout.shards), tree.input.spills

    def declared(self, tree: Tree) -> list[Classes]:
        return list(self._masks.declared()) if self._masks else super().declared(tree)

    def role(self, file: File, kind: str) -> Role | None:
        if file.name == self.layout.classes:
            return "side"
        return "annotation" if kind in _KINDS and file.name in self._shards else None

    def _why_unused(self, field: str) -> str:
        if _kind(field) in _PICKLES:
            return "is a pickle, and those are never loaded"
        kept = self.options.keep_columns or ("all",)
        if "all" in kept or field == self.layout.label or any(fnmatchcase(field, x) for x in kept):
            return ""
        return "is not in --keep_columns"

    def _finished(self, sample: Sample, images: dict[str, File], unused: dict[str, str]) -> Sample:
        """With its image, which is the layout's or else the plainest field's, and its label."""
        if not images:
            return flag(sample, "image_missing", "No image is among its adjacent members")
        field, *others = sorted(images, key=lambda x: (x != self.layout.image, "." in x, x))
        unused |= dict.fromkeys(others, "is a sample's second image")
        image = images[field]
        file = replace(image, name=f"{sample.source}/{image.name}")
        sample = replace(sample, file=file, filename=image.name)
        if self.layout.masks and not sample.mask:
            return unlabelled(sample, f"It has no mask in {self.layout.masks.column}")
        if not self.layout.label or sample.fate:
            return sample
        label = str(sample.extra.pop(self.layout.label, -1))
        if label == "-1":
            return unlabelled(sample, f"It has no class in {self.layout.label}")
        if self.names and label not in self.names:
            return flag(sample, "class_unknown", f"Its label, {label}, has no name")
        return replace(sample, label=self.names.get(label, label))

    def _samples(
        self, shard: File, tar: Tar, spill: Spill, unused: dict[str, str], others: list[Member]
    ) -> Iterator[Sample]:
        splits = self.splits.get(shard.name) or ()
        for key, run in groupby(_fields(tar, others), key=lambda entry: entry[0]):
            sample = Sample(shard.name, f"Sample {key}", key, splits=splits, extra={})
            images, seen = {}, set()
            for _, field, member in run:
                try:
                    if field in seen:
                        raise text.malformed(f"It has the field {field} twice")
                    seen.add(field)
                    if self._masks and self.layout.masks and field == self.layout.masks.column:
                        data = _content(tar, member, field)
                        sample = self._masks.with_mask(sample, spill.add(data, member.name), data)
                    elif names.is_image(member.name):
                        images[field] = tar.keep(member, spill)
                    elif reason := self._why_unused(field):
                        unused[field] = reason
                    else:
                        sample.extra[field.removesuffix(".gz")] = _value(tar, member, field)
                except Rejection as rejection:
                    sample = flag(sample, rejection.code, rejection.detail)
            yield self._finished(sample, images, unused)

    def parse(self, file: File) -> Iterator[Item]:
        unused: dict[str, str] = {}
        others: list[Member] = []
        with open_tar(file) as tar, self._spills.of(file, self.layout) as spill:
            yield from self._samples(file, tar, spill, unused, others)
        for field, reason in unused.items():
            yield finding("field_ignored", file.name, f"The field {field} {reason}")
        for member in others:
            if names.is_data(member.name):
                reason = member.refusal or "Its name has no key and field"
                yield finding("file_ignored", f"{file.name}/{member.name}", reason)
