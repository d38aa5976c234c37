"""Pascal VOC: one XML file an image, and lists of ids for the splits."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.features.validation import read_image
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.shared import class_lists, names, pairing, text
from beam_tfrec.formats.shared.base import Round
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.formats.shared.places import Namesakes, by_name
from beam_tfrec.formats.voc import lists, xml
from beam_tfrec.model import Draft, File, Item, Sample
from beam_tfrec.splits import split_of_folders

_MASK_FOLDERS = re.compile(r"(?i)(^|/)(segmentation(class|object)\w*|trimaps)(/|$)")


def _tag_key(item: Item) -> str:
    if isinstance(item, Draft) and item.tag:
        return names.stem(item.tag).lower()
    return pairing.stem_key(item)


def _find_tagged(items: list[Item], layout: ImageFiles) -> Iterator[Item]:
    """Give each draft whose <filename> is another than its own the image of that name, if any."""
    if not any(isinstance(item, Draft) and item.tag for item in items):
        yield from items
        return
    for group in pairing.groups(items, _tag_key):
        images = by_name(item for item in group if isinstance(item, File))
        for item in group:
            if isinstance(item, Draft) and item.tag:
                home = names.folder_of(item.sample.source)
                best = layout.places.closest(item.tag, home, None, images)
                yield replace(item, tagged=best[0]) if len(best) == 1 else item
            else:
                yield item


def _has_declared_size(image: File, sample: Sample) -> bool:
    try:
        header = read_image(image)[1]
    except Rejection:
        return False
    return (sample.width, sample.height) in ((header.width, header.height), header.upright_size)


def _split(path: str) -> str | None:
    return split_of_folders(names.folder_of(path))


def _owner_outside_test(image: File, sample: Sample, images: Namesakes[File]) -> File | None:
    """Unlabelled test images are often numbered from 1 again, and so have others' names."""
    if _split(image.name) != "test" or _split(sample.source) or _has_declared_size(image, sample):
        return None
    others = (x for name, x in images.all if _split(name) not in (None, "test"))
    owners = [other for other in others if _has_declared_size(other, sample)]
    return owners[0] if len(owners) == 1 else None


class Voc(ImageFiles):
    looks_for = "Pascal VOC .xml files and their images"
    label_suffix = "xml"
    annotation_names = re.compile(r"(?!)")
    side_names = re.compile(rf"{class_lists.OWN_LIST.pattern}|.*\.txt")
    rounds = (
        Round(_tag_key, _find_tagged),
        Round(pairing.stem_key, pairing.pair),
        Round(pairing.stem_key, pairing.settle),
    )

    def holds_samples(self, folder: str) -> bool:
        return not _MASK_FOLDERS.search(folder)

    def find_work(self, tree: Tree) -> Iterator[Item]:
        yield from super().find_work(tree)
        for line in lists.listed(tree):
            if line.scope not in self.listed_folders:
                self.listed_folders += (line.scope,)
            yield line

    def parse(self, file: File) -> list[Item]:
        own = names.stem(file.name)
        sample, tag = Sample(file.name), ""
        try:
            root = xml.parse_xml(text.read_label_file(file))
            tag, width, height = xml.image_facts(root)
            boxes, rotated = xml.boxes(root)
            sample = Sample(file.name, boxes=boxes, width=width, height=height)
            for detail in rotated:
                sample = flag(sample, "box_rotated", detail)
            if not width:
                sample = flag(sample, "size_missing", "<size> is missing or 0")
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
            if rejection.code == "not_an_annotation":
                return [replace(sample, annotated=False)]
        tag = names.base_name(names.as_path(tag))
        if names.stem(tag).lower() != own.lower():
            return [Draft(sample, f"{own}.xml", tag)]
        return [Draft(sample, tag if names.stem(tag) == own else f"{own}.xml")]

    def choose_image(self, draft: Draft, images: Namesakes[File]) -> tuple[Sample, list[File]]:
        sample, tagged = draft.sample, draft.tagged
        wants = draft.wants
        if draft.tag and len(images.all) > 1:  # it still decides between extensions
            wants = f"{names.stem(wants)}.{names.suffix(draft.tag) or 'xml'}"
        best = self.places.closest(wants, names.folder_of(sample.source), None, images)
        if len(best) > 1:
            best = [image for image in best if _has_declared_size(image, sample)] or best
        elif best and len(images.all) > 1:
            best = [_owner_outside_test(best[0], sample, images) or best[0]]
        if tagged and not best:
            detail = f"No image has its name, but <filename> names {tagged.name}"
            return flag(sample, "image_borrowed", detail), [tagged]
        if (
            tagged
            and not _has_declared_size(best[0], sample)
            and _has_declared_size(tagged, sample)
        ):
            detail = f"<size> is not that of {best[0].name} but of <filename>'s {tagged.name}"
            return flag(sample, "image_by_size", detail), [tagged]
        if len(best) == 1 and names.stem(best[0].name) != names.stem(wants):
            sample = flag(sample, "image_borrowed", f"Only the case tells it from {best[0].name}")
        elif len(best) == 1 and (draft.tag or not self.is_named(best[0], wants)):
            other = "another image" if tagged else "no image"
            detail = f"<filename> is {draft.tag or wants}, which names {other}"
            sample = flag(sample, "filename_ignored", detail)
        return sample, best

    def without_image(self, sample: Sample, wants: str) -> Sample:
        return super().without_image(sample, wants.removesuffix(".xml"))

    def listed_name(self, sample: Sample) -> str:
        return sample.source
