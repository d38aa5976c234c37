"""Detecting a Pascal VOC layout, and pairing each XML file with its image."""

import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.features.image import read_image
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.format import fitting_class_list, own_class_lists
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout, is_named, no_images
from beam_tfrec.formats.shared.nearness import Candidates
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.formats.voc import lists, xml
from beam_tfrec.layout import Reading
from beam_tfrec.model import Annotation, File, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.threads import map_ahead

_MASK_FOLDER = re.compile(r"(?i)(.*/|)(segmentation(class|object)\w*|trimaps)(?=/|$)")
_FILES_AS_EVIDENCE = 24


class VocLayout(ImageLayout, frozen=True, kw_only=True, tag="voc"):
    pass


def _class_names(file: File) -> list[str] | None:
    """None unless the file is VOC's."""
    with suppress(Rejection):
        root = xml.parse_xml(text.read_label_file(file))
        return [box.name for box in xml.boxes(root)[0]]
    return None


def _is_cvat(file: File) -> bool:
    return b"<annotations>" in head(file, 256) and b"<object>" not in head(file)


def _sampled_classes(tree: Tree) -> list[list[str]]:
    """The classes in each of a few XML files that are VOC's, from all over the input."""
    files = tree.files("xml")
    files = files[:: len(files) // _FILES_AS_EVIDENCE + 1]
    found = map_ahead(_class_names, files, storage.backend(files[0].path).in_flight)
    return [classes for classes in found if classes is not None]


def _has_declared_size(image: File, sample: Sample) -> bool:
    try:
        header = read_image(image)[1]
    except Rejection:
        return False
    return (sample.width, sample.height) in ((header.width, header.height), header.upright_size)


class Voc(ImageFiles[VocLayout]):
    layout_type, task, kinds, label_kind = VocLayout, "detection", ("image", "xml"), "xml"
    looks_for = "Pascal VOC .xml files and their images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        annotated = tree.folders("xml")
        own_lists = [] if options.classes else own_class_lists(tree)
        if all(map(_is_cvat, tree.files("xml"))):
            return []
        sampled = _sampled_classes(tree) if len(own_lists) > 1 or not options.format else []
        if not sampled and not options.format:
            return []
        masks = {match[0] for x in tree.folders("image") if (match := _MASK_FOLDER.match(x))}
        images = [x for x in tree.folders("image") if not _MASK_FOLDER.match(x)]
        if not images:
            raise no_images(tree)
        splits = split_folders(annotated)
        # An unknown name is a split's only if it has annotations.
        for split, paths in (*split_folders(images, known_only=True).items(), *lists.find(tree)):
            splits[split] = sorted({*splits.get(split, ()), *paths})
        used = {name for classes in sampled for name in classes}
        layout = VocLayout(
            images=tops(images, masks),
            annotations=tops(annotated),
            splits=splits,
            classes=fitting_class_list(own_lists, used, cls.task),
            ignored=dict.fromkeys(sorted(masks), "It is a segmentation mask"),
        )
        of_masks = sum(n for x, n in tree.folders("image").items() if x not in images)
        return [Reading(layout, images=annotated.total() + of_masks)]

    def __init__(self, layout: VocLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self._lists = [
            (split, path)
            for split, paths in layout.splits.items()
            for path in paths
            if names.suffix(path) == "txt"
        ]
        self.side_files |= {path for _, path in self._lists}
        self.listed_folders = tuple({lists.scope_of(path) for _, path in self._lists})

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        yield from super().declared(tree)
        for split, path in self._lists:
            yield from lists.lines(tree.file(path), split, tree.spaced_stems)

    def parse(self, file: File) -> list[Item | Unpaired]:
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
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
            if rejection.code == "not_an_annotation":
                return [replace(sample, annotated=False)]
        written = names.base_name(names.as_path(written))
        if names.stem(written).lower() != own.lower():
            return [Annotation(sample, f"{own}.xml", written)]
        return [Annotation(sample, written if names.stem(written) == own else f"{own}.xml")]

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
        if len(best) == 1 and names.stem(best[0].name) != names.stem(path):
            sample = flag(sample, "image_borrowed", f"Only the case tells it from {best[0].name}")
        elif len(best) == 1 and (written or not is_named(best[0], path)):
            meant = "another image" if other else "no image"
            detail = f"<filename> is {written or path}, which names {meant}"
            sample = flag(sample, "filename_ignored", detail)
        return sample, best

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        return super().without_image(sample, image_path.removesuffix(".xml"), elsewhere)

    def listed_name(self, sample: Sample) -> str:
        return sample.source
