"""One class an image: from its folder, its name or a list."""

from collections.abc import Iterator

from beam_tfrec.findings import finding, flag
from beam_tfrec.formats.classification import label_lists
from beam_tfrec.formats.classification.detect import readings
from beam_tfrec.formats.classification.layout import (
    ClassificationLayout,
    label_in_name,
    matching_folder,
)
from beam_tfrec.formats.shared import class_lists, names, text
from beam_tfrec.formats.shared.format import Role, names_by_id
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, within
from beam_tfrec.model import Annotation, File, Item, Sample, SplitLine, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import written_split


class Classification(ImageFiles[ClassificationLayout]):
    layout_type, task, kinds = ClassificationLayout, "classification", ("image",)
    looks_for = (
        "a folder of images for each class (--class_folders), labels in file names "
        "(--label_pattern), or a list of labels (--annotations)"
    )

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        return readings(tree, options)

    def __init__(self, layout: ClassificationLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        listed = self.given
        if layout.classes and not listed:
            listed = class_lists.read_classes(tree.file(layout.classes), self.task)
        self._names = names_by_id(listed)
        self._unlabelled = within(layout.unlabelled)
        self._class_folders: dict[str, str | None] = {}
        self._split_globs = {
            split: globs
            for split, paths in layout.splits.items()
            if (globs := [path for path in paths if "*" in path])
        }
        if not all(columns.has_labels for columns in layout.columns.values()):
            self.listed_folders = ("",)

    def role(self, file: File, kind: str) -> Role | None:
        if kind == "image" and file.name in self._unlabelled:
            return "image"
        return super().role(file, kind)

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        columns = self.layout.columns[file.name]
        rows = label_lists.read_rows(text.read_text(file), file.name, columns.separator)
        listed = label_lists.LabelList(file.name, rows, columns)
        for column in () if columns.one_hot else listed.other_columns():
            yield finding("field_ignored", file.name, f"The column {column} was not read")
        unit = "Entry" if names.suffix(file.name) in label_lists.JSON_KINDS else "Line"
        for line, path, labels, split in listed.entries():
            named = written_split(split)
            splits = (named,) if named else self.splits.get(file.name) or ()
            if not columns.has_labels:
                yield from (SplitLine(path, x, file.name) for x in splits)
                continue
            label = self._names.get(labels[0], labels[0]) if labels else None
            sample = Sample(
                file.name, f"{unit} {line}", splits=splits, annotated=bool(labels), label=label
            )
            if not labels:
                sample = flag(sample, "annotation_missing", f"{path} has no label")
            elif len(labels) > 1:
                detail = f"{path} has {len(labels)} labels, and a record holds one"
                sample = flag(sample, "annotation_malformed", detail)
            yield Annotation(sample, path)

    def _class_folder(self, image: File) -> str | None:
        folder = names.folder_of(image.name)
        if folder not in self._class_folders:
            self._class_folders[folder] = matching_folder(folder, self.layout.class_folders)
        return self._class_folders[folder]

    def without_annotation(self, image: File) -> Sample:
        if self.layout.label_pattern:
            label = label_in_name(image.name, self.layout.label_pattern)
        else:
            label = names.base_name(self._class_folder(image) or "")
        if not label or image.name in self._unlabelled:
            return super().without_annotation(image)
        return Sample(image.name, file=image, label=self._names.get(label, label))

    def splits_by_folder(self, sample: Sample) -> tuple[str, ...]:
        folder = names.folder_of(sample.source)
        inner = (x for x, globs in self._split_globs.items() if matching_folder(folder, globs))
        return tuple(inner) or super().splits_by_folder(sample)

    def filename(self, image: File) -> str:
        if (folder := self._class_folder(image)) is None:
            return super().filename(image)
        return image.name.split("/", folder.count("/"))[-1]
