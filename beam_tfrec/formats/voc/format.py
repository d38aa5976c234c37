"""Detecting a Pascal VOC layout, and pairing each XML file with its image."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.features.image import read_image
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.format import Role, classes_file, fitting_class_list, own_class_lists
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout, is_named, no_images
from beam_tfrec.formats.shared.nearness import Candidates
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.formats.voc import lists, masks, xml
from beam_tfrec.layout import Reading, some_paths, within
from beam_tfrec.model import Annotation, File, Item, Sample, Unpaired
from beam_tfrec.options import Options


class VocLayout(ImageLayout, frozen=True, kw_only=True, tag="voc"):
    object_masks: list[str] = []  # folders, which --masks reads

    def paths(self) -> Iterator[str]:
        yield from (*super().paths(), *self.object_masks)

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        if self.object_masks:
            yield "Masks", some_paths(self.object_masks)


def _class_folder(path: str) -> str:
    return re.sub(r"(?i)(?<=segmentation)object(?=/|$)", "Class", path)


def _is_cvat(file: File) -> bool:
    return b"<annotations>" in head(file, 256) and b"<object>" not in head(file)


def _has_declared_size(image: File, sample: Sample) -> bool:
    try:
        header = read_image(image)[1]
    except Rejection:
        return False
    return (sample.width, sample.height) in ((header.width, header.height), header.upright_size)


class Voc(ImageFiles[VocLayout]):
    layout_type, task, kinds, label_kind = VocLayout, "detection", ("image", "xml"), "xml"
    reads_split_lists = has_file_each = True
    looks_for = "Pascal VOC .xml files and their images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        pictures = tree.folders("image")
        objects = [x for x in pictures if options.masks and masks.OF_OBJECTS.match(x)]
        annotated = tree.folders("xml") or Counter({x: pictures[x] for x in objects})
        own_lists = [] if options.classes else own_class_lists(tree)
        if not objects and all(map(_is_cvat, tree.files("xml"))):
            return []
        sampled = xml.sampled_classes(tree) if len(own_lists) > 1 or not options.format else []
        if not sampled and not objects and not options.format:
            return []
        images = [x for x in pictures if not masks.FOLDER.match(x)]
        if not images:
            raise no_images(tree)
        splits = split_folders(annotated)
        listed = lists.find(tree, annotated, "segmentation" if objects else "main")
        # An unknown name is a split's only if it has annotations.
        for split, paths in (*split_folders(images, known_only=True).items(), *listed):
            splits[split] = sorted({*splits.get(split, ()), *paths})
        used = {name for classes in sampled for name in classes}
        unused = masks.of_other_tasks(pictures)
        of_objects = sorted(x for x in unused if objects and masks.OF_OBJECTS.match(x))
        of_classes = [] if tree.folders("xml") else list(map(_class_folder, of_objects))
        layout = VocLayout(
            images=tops(images, unused),
            annotations=tops(tree.folders("xml"), objects),
            object_masks=of_objects,
            splits=splits,
            classes=fitting_class_list(own_lists, used, cls.task),
            ignored={x: why for x, why in unused.items() if x not in (*of_objects, *of_classes)},
        )
        of_masks = sum(n for x, n in pictures.items() if x not in images)
        return [Reading(layout, images=annotated.total() + of_masks)]

    def __init__(self, layout: VocLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self.use_lists(layout.splits, tree.folders("xml") or layout.object_masks, tree)
        if options.masks and not layout.object_masks:
            raise DatasetError(
                f"--masks: no SegmentationObject is in {options.layout or tree.input.title}."
            )
        self._input, self._objects = tree.input, layout.object_masks if options.masks else []
        self._in_objects = within(self._objects)
        self._in_classes = within(map(_class_folder, self._objects))
        self._legend = masks.Legend()
        if self._objects:
            listed = tree.file(layout.classes) if layout.classes else classes_file(options)
            self._legend = masks.legend_of(listed) if listed else self._legend

    def role(self, file: File, kind: str) -> Role | None:
        if self._objects and kind == "image":
            if file.name in self._in_objects:
                return "annotation"
            if file.name in self._in_classes:
                return "side"
        return super().role(file, kind)

    def _counterpart(
        self, name: str, own: list[str], others: list[str], suffix: str
    ) -> File | None:
        """The file of the same name, in the nearest of the other folders."""
        top = max((x for x in own if x in names.upwards(name)), key=len)
        below = name[len(top) :].lstrip("/").rpartition(".")[0]
        nearest = max(
            others, key=lambda x: len({*names.upwards(x)} & {*names.upwards(name)}), default=None
        )
        return (
            None if nearest is None else self._input.find(f"{nearest}/{below}.{suffix}".lstrip("/"))
        )

    def _with_masks(self, sample: Sample) -> Sample:
        if file := self._counterpart(sample.source, self.layout.annotations, self._objects, "png"):
            return masks.with_masks(sample, file)
        raise Rejection("mask_missing", "It has no file in SegmentationObject")

    def _parse_mask(self, file: File) -> list[Item | Unpaired]:
        """One that has an XML file is read with that."""
        if self._counterpart(file.name, self._objects, self.layout.annotations, "xml"):
            return []
        of_classes = self._input.find(_class_folder(file.name))
        try:
            sample = masks.without_xml(file, of_classes, self._legend)
        except Rejection as rejection:
            sample = flag(Sample(file.name), rejection.code, rejection.detail)
        return [Annotation(sample, f"{names.stem(file.name)}.xml")]

    def parse(self, file: File) -> list[Item | Unpaired]:
        if self._objects and file.name in self._in_objects and names.is_image(file.name):
            return self._parse_mask(file)
        own = names.stem(file.name)
        sample, written = Sample(file.name), ""
        try:
            root = xml.parse_xml(text.read_label_file(file))
            written, width, height = xml.image_facts(root)
            boxes, repairs = xml.boxes(root)
            group = names.roboflow_original(written)  # the files may have been renamed since
            sample = Sample(file.name, boxes=boxes, width=width, height=height, group=group)
            for code, detail in repairs:
                sample = flag(sample, code, detail)
            if not width:
                sample = flag(sample, "size_missing", "<size> is missing or 0")
            if self._objects:
                sample = self._with_masks(sample)
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
            if rejection.code == "not_an_annotation":
                return [replace(sample, annotated=False)]
        written = names.base_name(names.as_path(written))
        if (stem := names.stem(written)) == own:
            return [Annotation(sample, written)]
        return [Annotation(sample, f"{own}.xml", written if stem.lower() != own.lower() else "")]

    def _owner_outside_test(
        self, image: File, sample: Sample, images: Candidates[File]
    ) -> File | None:
        """Unlabelled test images are often numbered from 1 again, and so have others' names."""
        is_stray = self.splits.get(image.name) == ("test",) and sample.source not in self.splits
        if not is_stray or _has_declared_size(image, sample):
            return None
        others = (x for name, x in images.all if self.splits.get(name) not in (None, ("test",)))
        owners = [other for other in others if _has_declared_size(other, sample)]
        return owners[0] if len(owners) == 1 else None

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        sample, path = annotation.sample, annotation.image_path
        written, other = annotation.other_name, annotation.other_image
        if written and len(images.all) > 1:  # it still decides between extensions
            path = f"{names.stem(path)}.{names.suffix(written) or 'xml'}"
        best = self.nearness.closest(path, names.folder_of(sample.source), None, images)
        if len(best) > 1:
            best = [image for image in best if _has_declared_size(image, sample)] or best
        elif best and len(images.all) > 1:
            best = [self._owner_outside_test(best[0], sample, images) or best[0]]
        if other and not best:
            detail = f"No image has its name, but <filename> names {other.name}"
            return flag(sample, "image_borrowed", detail), [other]
        if other and not _has_declared_size(best[0], sample) and _has_declared_size(other, sample):
            detail = f"<size> is not that of {best[0].name} but of <filename>'s {other.name}"
            return flag(sample, "image_by_size", detail), [other]
        if len(best) == 1 and not written and is_named(best[0], path):
            return sample, best
        if len(best) == 1 and names.stem(best[0].name) != names.stem(path):
            sample = flag(sample, "image_borrowed", f"Only the case tells it from {best[0].name}")
        elif len(best) == 1:
            meant = "another image" if other else "no image"
            detail = f"<filename> is {written or path}, which names {meant}"
            sample = flag(sample, "filename_ignored", detail)
        return sample, best

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        return super().without_image(sample, image_path.removesuffix(".xml"), elsewhere)

    def listed_name(self, sample: Sample) -> str:
        return sample.source
