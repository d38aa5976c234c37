"""Detecting a COCO layout, and reading its files by it."""

from collections.abc import Iterator

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.coco import files, instances
from beam_tfrec.formats.shared import index_files, names, shapes
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout, no_images
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, within
from beam_tfrec.model import File, Item, Sample, Unpaired
from beam_tfrec.options import Options


class CocoLayout(ImageLayout, frozen=True, kw_only=True, tag="coco"):
    box_units: shapes.Units = "pixels"

    def describe(self) -> Iterator[tuple[str, str]]:
        yield from super().describe()
        yield "Boxes", f"x, y, width and height, in {self.box_units}"


def _without_boxes(name: str, content: str) -> DatasetError:
    hint = "pipelines.images reads them" if content == "captions" else "only instances are read"
    return DatasetError(f"{name} holds {content}: {hint}.")


def _candidates(tree: Tree, options: Options, found: dict[File, files.Content]) -> list[str]:
    """The files that hold boxes or should, and those that list a split's images."""
    has_boxes = "boxes" in found.values()
    others = [x for x in tree.files("json") if x not in found and (has_boxes or options.format)]
    damaged = [x for x in others if files.is_damaged(x, is_given=tree.input.is_named(x))]
    if has_boxes or damaged:
        listing = (x for x, content in found.items() if content in ("boxes", "only images"))
        return sorted(file.name for file in (*listing, *damaged))
    for file, content in found.items():
        if options.format or content in ("captions", "panoptic segmentation"):
            raise _without_boxes(file.name, content)
    return []


class Coco(ImageFiles[CocoLayout]):
    layout_type, task, kinds = CocoLayout, "detection", ("image", "json")
    reads_split_lists = True
    looks_for = "COCO .json files of instances, and their images"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        every = tree.files("json")
        if not options.format and not index_files.may_hold(every, files.content_of):
            return []
        found = index_files.examine(every, files.content_of)
        if not (candidates := _candidates(tree, options, found)):
            return []
        chosen = files.preferred(candidates)
        masks = [x for x in tree.folders("image") if names.base_name(x).startswith("panoptic_")]
        if not (images := [x for x in tree.folders("image") if x not in masks]):
            raise no_images(tree)
        splits, given = files.splits_of(chosen), within(options.split_of or ())
        # No sample of such a file would be written, and so its classes are not the dataset's.
        homes = set(images) if "train" in splits.values() else ()
        apart = [x for x in chosen if names.folder_of(x) in homes and x not in splits]
        apart = [x for x in apart if names.folder_of(x) and x not in given]
        chosen = [x for x in chosen if x not in apart]
        ignored = {file.name: f"It holds {content}" for file, content in found.items()}
        ignored |= dict.fromkeys(candidates, f"Files such as {chosen[0]} hold the instances")
        for name in candidates:
            if "keypoints" in names.base_name(name):
                ignored[name] = "It holds keypoints, which are written if --annotations chooses it"
        ignored |= dict.fromkeys(apart, "It is in none of the splits; --split_of gives it one")
        ignored |= dict.fromkeys(masks, "It is a segmentation mask")
        layout = CocoLayout(
            images=tops(images, masks),
            annotations=chosen,
            splits=index_files.with_image_folders(splits, images),
            ignored={path: reason for path, reason in ignored.items() if path not in chosen},
            box_units="fractions" if options.box_units == "fractions" else "pixels",
        )
        return [Reading(layout)]

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        units, masks = self.layout.box_units, self.options.masks
        splits = self.splits.get(file.name) or ()
        blank = Sample(file.name, splits=splits, fractions=units == "fractions")
        try:
            content = instances.load(file)
        except Rejection as rejection:
            if self.layout.annotations == [file.name]:
                raise DatasetError(f"{file.name}: {rejection.detail}.") from None
            yield flag(blank, rejection.code, rejection.detail)
            return
        if content.annotations and not content.has_boxes():
            raise _without_boxes(file.name, "no boxes")
        if (found := content.units()) and found != units and "box_units" not in self.layout.flags:
            raise shapes.other_units(file.name, found)
        for field in sorted(content.other_fields):
            if field != "segmentation":
                yield finding("field_ignored", file.name, f"Objects have the field {field!r}")
            elif not masks:
                detail = "Objects have a segmentation, which only --masks writes"
                yield finding("field_ignored", file.name, detail)
        yield from instances.classes(file.name, content)
        blank = replace(blank, annotated=bool(content.annotations))
        yield from instances.annotations(blank, content, masks=masks)
