"""An image's classes: from its folder, its name or a list."""

from msgspec.structs import replace

from beam_tfrec.findings import flag
from beam_tfrec.formats.classification.detect import readings
from beam_tfrec.formats.classification.layout import (
    ClassificationLayout,
    label_in_name,
    matching_folder,
)
from beam_tfrec.formats.classification.listed import ListedImages
from beam_tfrec.formats.shared import class_lists, names
from beam_tfrec.formats.shared.format import Role, names_by_id, unlabelled
from beam_tfrec.formats.shared.nearness import Candidates
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, within
from beam_tfrec.model import Annotation, File, Sample
from beam_tfrec.options import Options


class Classification(ListedImages[ClassificationLayout]):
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
        self._names = names_by_id(listed) | layout.class_names
        self._unlabelled = within(layout.unlabelled)
        self._class_folders: dict[str, str | None] = {}
        self._split_globs = {
            split: globs
            for split, paths in layout.splits.items()
            if (globs := [path for path in paths if "*" in path])
        }
        lists = layout.columns.values()
        self._is_multi_label = options.multi_label or any(x.multi_label for x in lists)

    def role(self, file: File, kind: str) -> Role | None:
        if kind == "image" and file.name in self._unlabelled:
            return "image"
        return super().role(file, kind)

    def with_labels(self, sample: Sample, labels: list[str]) -> Sample:
        named = tuple(self._names.get(label, label) for label in labels)
        if self._is_multi_label:
            return replace(sample, labels=tuple(sorted(set(named))))
        if not named:
            return unlabelled(sample)
        sample = replace(sample, label=named[0])
        detail = f"It has {len(named)} labels, which only --multi_label writes"
        return flag(sample, "annotation_malformed", detail) if len(named) > 1 else sample

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        """A list with no labels only adds its columns to those that the paths give."""
        sample, best = super().choose_image(annotation, images)
        if best and not self.layout.columns[sample.source].has_labels:
            label = self._label_in_path(min(best, key=lambda file: file.name))
            sample = self.with_labels(sample, [label]) if label else unlabelled(sample)
        return sample, best

    def _class_folder(self, image: File) -> str | None:
        folder = names.folder_of(image.name)
        if folder not in self._class_folders:
            self._class_folders[folder] = matching_folder(folder, self.layout.class_folders)
        return self._class_folders[folder]

    def _label_in_path(self, image: File) -> str | None:
        if image.name in self._unlabelled:
            return None
        if folder := self._class_folder(image):
            return names.base_name(folder)
        return self.layout.label_pattern and label_in_name(image.name, self.layout.label_pattern)

    def without_annotation(self, image: File) -> Sample:
        if label := self._label_in_path(image):
            return self.with_labels(Sample(image.name, file=image), [label])
        return super().without_annotation(image)

    def splits_by_folder(self, sample: Sample) -> tuple[str, ...]:
        path = sample.file.name if sample.file else sample.source
        inner = (x for x, globs in self._split_globs.items() if matching_folder(path, globs))
        return tuple(inner) or super().splits_by_folder(sample)

    def filename(self, image: File) -> str:
        if (folder := self._class_folder(image)) is None:
            return super().filename(image)
        return image.name.split("/", folder.count("/"))[-1]
