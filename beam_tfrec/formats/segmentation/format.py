"""Detecting where masks lie and what they mean, and pairing each with its image."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator

from beam_tfrec.formats.segmentation import files, legend
from beam_tfrec.formats.segmentation.evidence import Evidence
from beam_tfrec.formats.segmentation.layout import (
    MaskFiles,
    SegmentationLayout,
    key_of,
)
from beam_tfrec.formats.segmentation.mask_classes import MaskClasses
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.format import Role
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.nearness import Candidates, Nearness
from beam_tfrec.formats.shared.pipelines import AS_CLASSES, AS_MASKS
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.voc import lists, masks
from beam_tfrec.layout import Reading, flag_text, question, within
from beam_tfrec.model import Annotation, File, Item, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import is_plain_folder, split_of_folder
from beam_tfrec.storage import blobs

_MASKS_AS_EVIDENCE, _SETS_OFFERED = 32, 12


def _evidence(chosen: list[files.Paired]) -> Evidence:
    """The largest files show the most classes."""
    sample = sorted((x for one in chosen for x in one.sample), key=lambda x: (-x.size, x.name))
    half = _MASKS_AS_EVIDENCE // 2
    return Evidence(sample[0].name, sample[:half] + sample[half :: len(sample) // half + 1])


def _splits(of_masks: list[str], of_images: list[str], tree: Tree) -> dict[str, list[str]]:
    known = split_folders(of_images, known_only=True)
    splits = defaultdict(set, {split: set(paths) for split, paths in known.items()})
    for folder in {above for x in of_masks for above in names.upwards(x)}:
        if split := split_of_folder(files.as_labels(names.base_name(folder))):
            splits[split].add(folder)
    listed = lists.find(tree, of_masks, "segmentation")
    beside = [
        x for x in split_folders(of_masks).items() if not is_plain_folder(files.as_labels(x[0]))
    ]
    for split, paths in (*beside, *listed):
        if all(own.isdisjoint(paths) for own in splits.values()):
            splits[split].update(paths)
    return {split: sorted(paths) for split, paths in sorted(splits.items())}


def _glob(file: File, *levels: str) -> str:
    """A pattern below the input that holds this file."""
    top = blobs.title(file.path).removesuffix(file.name).rstrip("/")
    return "/".join(filter(None, (top, *levels)))


def _ask_if_several_each(chosen: list[files.Paired], options: Options) -> None:
    globs = sorted({_glob(one.sample[0], x) for one in chosen for x in one.rivals})
    if globs and options.annotations not in globs:
        raise question(
            "The images have several masks each, or masks of several names, as where each class "
            "has its own. These are not merged: paint them into one an image, or take one set.",
            [(flag_text("annotations", x), "Only these.") for x in globs[:_SETS_OFFERED]],
        )


def _answer(chosen: list[files.Paired]) -> tuple[str, str]:
    """The flag that takes these masks alone."""
    file = chosen[0].sample[0]
    paths = [folder.split("/") for one in chosen for folder in one.folders]
    levels = [x[0] if len(set(x)) == 1 else "*" for x in zip(*paths, strict=False)]
    levels += ["**"] * (len(set(map(len, paths))) > 1)
    pattern = _glob(file, *levels, f"{chosen[0].kind.stem}.*")
    return flag_text("annotations", pattern), f"Such as {file.name}."


def _ask_if_unnamed(tree: Tree) -> None:
    if file := files.unnamed_mask(tree):
        raise question(
            f"Files such as {file.name} may be the masks of the images of the same names.",
            [AS_MASKS, AS_CLASSES],
        )


def _ask_if_predicted(chosen: list[files.Paired], images: set[str]) -> None:
    if predicted := [x for x in chosen if files.are_predicted(x, images)]:
        rest = [x for x in chosen if x not in predicted]
        doubt = f"Masks such as {predicted[0].sample[0].name} may be a model's, and not the truth."
        raise question(doubt, map(_answer, filter(None, (rest, predicted))))


def _ask_if_split_unpaired(
    sampled: dict[files.Kind, list[File]], found: list[files.Paired]
) -> None:
    paired = {x.kind.split for x in found}
    for kind, sample in sampled.items():
        if kind.split and kind.split not in paired and len(sample) > names.STRAY_IMAGES:
            doubt = f"No image has the name of masks such as {sample[0].name}"
            raise question(f"{doubt}, so {kind.split} would be left out.", [_answer(found)])


class Segmentation(ImageFiles[SegmentationLayout]):
    layout_type, task, kinds = SegmentationLayout, "segmentation", ("image",)
    reads_split_lists = has_file_each = True
    looks_for = "images and their masks"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        if not (sampled := files.sampled_masks(tree, options)):
            if not (options.format or options.annotations):
                _ask_if_unnamed(tree)
            return []
        found, images = files.paired(sampled, tree, options)
        chosen, *others = choices = files.alternatives(found)
        if not others:
            _ask_if_several_each(chosen, options)
        offered = (folder for choice in choices for one in choice for folder in one.folders)
        if not found or (not options.format and files.lie_in_classes(offered)):
            return []
        if others:
            raise question("The images have several sets of masks.", map(_answer, choices))
        if not options.annotations:
            _ask_if_predicted(chosen, images)
            _ask_if_split_unpaired(sampled, found)
        every = [folder for one in found for folder in one.folders]
        of_masks = sorted({folder for one in chosen for folder in one.folders})
        partners = {kind.folder for one in chosen for kind in one.image_kinds}
        of_images = [x for x in sorted(images) if files.kind_of(f"{x}/_").folder in partners]
        unused = {*every, *images} - {*of_masks, *of_images}
        meaning = legend.detect(_evidence(chosen), tree, options)
        namings: dict[tuple[str, str], list[str]] = defaultdict(list)
        for one in chosen:
            namings[one.names, one.image_names] += one.folders
        layout = SegmentationLayout(
            images=tops(of_images, unused | {*of_masks} - {*of_images}),
            masks=[
                MaskFiles(tops(own, {*every, *images} - {*own}), *naming)
                for naming, own in namings.items()
            ],
            splits=_splits(of_masks, of_images, tree),
            classes=meaning.source,
            values=meaning.values,
            legend=meaning.names,
            unlisted=meaning.unlisted,
            ignored=masks.of_other_tasks(unused),
        )
        kinds = [files.kind_of(file.name) for file in tree.files("image")]
        count = 2 * sum(kinds.count(x.kind) for x in found) * tree.kinds()["image"] // len(kinds)
        return [Reading(layout, images=None if options.images else count)]

    def __init__(self, layout: SegmentationLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, dataclasses.replace(options, classes=None))
        self._input = tree.input
        self._masks = [(within(x.folders), x) for x in layout.masks]
        self._classes = MaskClasses(layout.meaning, layout, options)
        self.given = self._classes.given
        folders = tree.folders("image")
        labels = [x for x in folders if any(x in inside for inside, _ in self._masks)]
        self.use_lists(layout.splits, labels, tree)
        self.nearness = Nearness(
            Counter({x: n for x, n in folders.items() if x in self.images}),
            Counter(),
            map(files.as_labels, labels),
        )

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        yield from self._classes.declared()
        yield from self.lists.lines(tree)

    def _image_stem(self, file: File) -> str | None:
        """None unless the file is a mask."""
        if self.options.annotations and not self._input.may_annotate(file):
            return None
        for inside, naming in self._masks:
            if file.name in inside and (key := key_of(file.name, naming.names)):
                return naming.image_names.replace("*", key)
        return None

    def role(self, file: File, kind: str) -> Role | None:
        if kind == "image" and self._image_stem(file):
            return "annotation"
        return super().role(file, kind)

    def parse(self, file: File) -> list[Item | Unpaired]:
        sample = self._classes.with_mask(Sample(file.name), file)
        return [Annotation(sample, f"{self._image_stem(file)}.xml")]

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        sample = annotation.sample
        home = files.as_labels(names.folder_of(sample.source))
        split = next(iter(self.splits.get(sample.source) or ()), None)
        best = self.nearness.closest(annotation.image_path, home, split, images)
        # Where a mask of no split fits an image in each, the test images are the unlabelled ones.
        in_train = [x for x in best if self.splits.get(x.name) == ("train",)]
        return sample, in_train or best

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        return super().without_image(sample, image_path.removesuffix(".xml"), elsewhere)
