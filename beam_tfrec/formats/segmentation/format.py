"""Detecting where masks lie and what they mean, and reading the classes in each."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.features import mask_pixels
from beam_tfrec.features.mask_pixels import IGNORE, Runs, colour_text
from beam_tfrec.findings import Rejection, flag
from beam_tfrec.formats.segmentation import class_files, files, legend
from beam_tfrec.formats.segmentation.layout import MaskFiles, SegmentationLayout, Unlisted, key_of
from beam_tfrec.formats.shared import class_lists, names
from beam_tfrec.formats.shared.folders import split_folders, tops
from beam_tfrec.formats.shared.format import Role, classes_file
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.nearness import Candidates, Nearness
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.voc import lists, masks
from beam_tfrec.layout import Reading, flag_text, question, within
from beam_tfrec.model import Annotation, Classes, File, Item, Mask, Sample, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import split_of_folder
from beam_tfrec.storage import blobs
from beam_tfrec.wording import plural

_MASKS_AS_EVIDENCE = 32
_STRAY = 0.005  # the part of a mask that may have unlisted colours, with no question
_FAR = 64  # from a listed colour: more than compression explains


def _evidence(chosen: list[files.Paired]) -> legend.Evidence:
    """The largest files show the most classes."""
    sample = sorted((x for one in chosen for x in one.sample), key=lambda x: (-x.size, x.name))
    half = _MASKS_AS_EVIDENCE // 2
    return legend.Evidence(sample[:half] + sample[half :: len(sample) // half + 1])


def _legend(chosen: list[files.Paired], tree: Tree, options: Options) -> legend.Legend:
    seen, own = _evidence(chosen), class_files.own_lists(tree)
    if seen.has_voc_palette and not own and masks.has_standard_classes(tree):
        own = {"": [class_files.Entry(*x) for x in enumerate(masks.STANDARD_CLASSES)]}
    if not (file := classes_file(options)):
        return legend.choose(seen, own, options.mask_values)
    # Names that the dataset has already are only chosen and numbered by --classes.
    given = class_files.read(file)
    wanted = {entry.name for entry in given}
    own = {x: entries for x, entries in own.items() if wanted & {y.name for y in entries}}
    if all(entry.colour is None for entry in given):
        if own and (found := legend.choose(seen, own, options.mask_values)).source is not None:
            return found
    return legend.choose(seen, {"": given}, options.mask_values)


def _splits(of_masks: list[str], of_images: list[str], tree: Tree) -> dict[str, list[str]]:
    splits = defaultdict(
        set, {x: {*y} for x, y in split_folders(of_images, known_only=True).items()}
    )
    for folder in {above for x in of_masks for above in names.upwards(x)}:
        if split := split_of_folder(files.as_labels(names.base_name(folder))):
            splits[split].add(folder)
    for split, paths in (
        *split_folders(of_masks).items(),
        *lists.find(tree, of_masks, "segmentation"),
    ):
        if not any(path in known for path in paths for known in splits.values()):
            splits[split].update(paths)
    return {split: sorted(paths) for split, paths in sorted(splits.items())}


def _pattern(chosen: list[files.Paired]) -> str:
    """A value for --annotations that takes these masks alone."""
    file = chosen[0].sample[0]
    paths = [folder.split("/") for one in chosen for folder in one.folders]
    levels = [x[0] if len(set(x)) == 1 else "*" for x in zip(*paths, strict=False)]
    levels += ["**"] * (len(set(map(len, paths))) > 1)
    top = blobs.title(file.path).removesuffix(file.name).rstrip("/")
    return "/".join(filter(None, (top, *levels, f"{chosen[0].kind.stem}.*")))


def _has_area(runs: Runs, chosen: Any) -> bool:
    """Whether these values cover an area, and not only the edges between others."""
    plane = runs.painted(chosen)
    for step in (1, 2):
        plane = plane[step:] & plane[:-step]
        plane = plane[:, step:] & plane[:, :-step]
    return bool(plane.sum() > _STRAY * plane.size)


class Segmentation(ImageFiles[SegmentationLayout]):
    layout_type, task, kinds = SegmentationLayout, "segmentation", ("image",)
    looks_for = "images and their masks"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        if not (sampled := files.sampled_masks(tree, options)):
            return []
        found, images = files.paired(sampled, tree, options)
        every = [folder for one in found for folder in one.folders]
        if not found or (not options.format and files.lie_in_classes(every)):
            return []
        chosen, *others = choices = files.alternatives(found)
        if others:
            raise question(
                "The images have several sets of masks.",
                (
                    (flag_text("annotations", _pattern(x)), f"Such as {x[0].sample[0].name}.")
                    for x in choices
                ),
            )
        of_masks = sorted({folder for one in chosen for folder in one.folders})
        partners = {kind.folder for one in chosen for kind in one.image_kinds}
        of_images = [x for x in sorted(images) if files.kind_of(f"{x}/_").folder in partners]
        unused = {*every, *images} - {*of_masks, *of_images}
        meaning = _legend(chosen, tree, options)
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
            classes=meaning.source or None,
            values=meaning.values,
            legend=meaning.names,
            unlisted=cast(Unlisted, options.unlisted_values or meaning.unlisted),
            ignored=masks.of_other_tasks(unused),
        )
        return [Reading(layout, images=sum(2 * one.folders.total() for one in found))]

    def __init__(self, layout: SegmentationLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, dataclasses.replace(options, classes=None))
        self._input, self._by_colour = tree.input, layout.values == "colours"
        self._masks = [(within(x.folders), x) for x in layout.masks]
        self._other = layout.legend.get("other")
        try:
            listed = {self._value(x): y for x, y in layout.legend.items() if x != "other"}
        except ValueError as error:
            raise DatasetError(f"The layout's legend is not sound: {error}.") from None
        self._legend = listed if self._by_colour or self._other else {IGNORE: ""} | listed
        if file := classes_file(options):
            entries = (entry[:2] for entry in class_files.read(file))
            self.given = self._classes(file.name, list(entries))
        self._lists = lists.Lists(layout.splits)
        self.side_files |= self._lists.paths
        self.listed_folders = self._lists.scopes
        folders = tree.folders("image")
        labels = (x for x in folders if any(x in inside for inside, _ in self._masks))
        self.nearness = Nearness(
            Counter({x: n for x, n in folders.items() if x in self.images}),
            Counter(),
            map(files.as_labels, labels),
        )

    def _value(self, text: str) -> int:
        return int(text.removeprefix("#"), 16) if self._by_colour else int(text)

    def _text(self, value: int) -> str:
        return colour_text(value) if self._by_colour else str(value)

    def _classes(self, source: str, entries: list[tuple[int, str]]) -> Classes:
        """A list may leave out the background, and give its classes their grey levels as ids."""
        if self._by_colour:
            listed = [name for _, name in sorted(entries)]
            implied = [x for x in self._legend.values() if x == "background" and x not in listed]
            entries = list(enumerate(implied + listed))
        elif self._legend.get(0) == "background" and min(entries)[0] == 1:
            entries = [(0, "background"), *entries]
        return class_lists.checked(source, (x for x in entries if x[0] != IGNORE), self.task)

    def declared(self, tree: Tree) -> Iterator[Item | Unpaired]:
        ids = {name: id for id, name in reversed(self._legend.items()) if name}
        if self._other:
            ids.setdefault(self._other, max(ids.values(), default=0) + 1)
        if ids and not self.given:
            in_order = dict.fromkeys(filter(None, self.layout.legend.values()))
            entries = enumerate(in_order) if self._by_colour else ((ids[x], x) for x in in_order)
            yield class_lists.checked(self.layout.classes or ".", entries, self.task)
        yield from self._lists.lines(tree)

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

    def _with_classes(self, sample: Sample, runs: Runs) -> Sample:
        values = runs.meant(self._by_colour)
        is_open = not self.layout.legend
        classes = {
            x: self._legend.get(x, self._text(x) if is_open else self._other)
            for x in values.tolist()
        }
        unlisted = np.array([classes[x] is None for x in values.tolist()])
        if unlisted.any():
            counts = runs.counts() * unlisted
            example = self._text(int(values[counts.argmax()]))
            detail = (
                f"No class has the value of {plural(int(counts.sum()), 'pixel')}, such as {example}"
            )
            is_stray = self._by_colour and counts.sum() < _STRAY * runs.lengths.sum()
            if self.layout.unlisted == "nearest":
                listed = list(self._legend)
                positions, distances = mask_pixels.nearest(values, listed)
                if not self.options.unlisted_values and "unlisted_values" not in self.layout.flags:
                    if _has_area(runs, distances > _FAR):
                        raise self._question(f"{sample.source}: {detail}.")
                classes = {listed[x]: self._legend[listed[x]] for x in np.unique(positions)}
                sample = flag(sample, "mask_pixels_rounded", detail)
            elif self.layout.unlisted == "ignore" or is_stray:
                sample = flag(sample, "mask_pixels_ignored", detail)
            else:
                raise self._question(f"{sample.source}: {detail}.")
        if is_open and self._by_colour and runs.is_blurred:
            raise mask_pixels.unreadable(f"It is blurred into {len(classes):,} colours")
        assert sample.mask is not None
        found = tuple((value, name or "") for value, name in classes.items())
        width, height = runs.size
        return replace(sample, mask=replace(sample.mask, classes=found), width=width, height=height)

    def _question(self, doubt: str) -> DatasetError:
        answers = [("--unlisted_values=ignore", f"Such pixels become {IGNORE}, and are ignored.")]
        if self._by_colour:
            answers += [("--unlisted_values=nearest", "They get the class of the nearest colour.")]
        return question(f"{doubt} If that is a class, --classes takes a list with it.", answers)

    def parse(self, file: File) -> list[Item | Unpaired]:
        sample = Sample(file.name, mask=Mask(file, by_colour=self._by_colour))
        try:
            sample = self._with_classes(sample, mask_pixels.decode(file))
        except Rejection as rejection:
            sample = flag(sample, rejection.code, rejection.detail)
        return [Annotation(sample, f"{self._image_stem(file)}.xml")]

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        sample = annotation.sample
        home = files.as_labels(names.folder_of(sample.source))
        split = next(iter(self.splits.get(sample.source) or ()), None)
        return sample, self.nearness.closest(annotation.image_path, home, split, images)

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        return super().without_image(sample, image_path.removesuffix(".xml"), elsewhere)
