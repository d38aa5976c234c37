"""One class an image: from its folder, its name or a list."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.classification import label_lists
from beam_tfrec.formats.classification.class_folders import ClassFolders
from beam_tfrec.formats.shared import names, pairing
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.listing import Role, Tree
from beam_tfrec.model import Draft, File, Item, Sample, Work
from beam_tfrec.options import Options
from beam_tfrec.splits import split_of_file, written_split

# cat.12, cat0002, great_dane_7 and cat (3); or 3_1234.
_NAME_THEN_NUMBER = re.compile(r"(\D.*?)[\s._-]*\(?\d+\)?|(\d+)[._-].+")
# Kaggle's sample_submission.csv gives every test image a made-up label.
_SUBMISSION = re.compile(r"(?i)submission[^/]*$")
_NEARLY_ALL = 0.8


def _overruling(lists: list[File], folders: ClassFolders, tree: Tree) -> list[File]:
    """In a project's root, one "class" may be the whole dataset. These lists label its images."""
    if not lists:
        return []
    sizes = Counter[str]()
    for folder in list(filter(folders.split, folders.depths)) or folders.depths:
        sizes[folders.label(folder)] += tree.image_folders[folder]
    [(_, size)] = sizes.most_common(1)
    if size <= _NEARLY_ALL * sizes.total():
        return []
    labels, wanted = {}, set()
    for file in lists:
        with suppress(DatasetError, Rejection):  # a broken file is no reason to doubt the folders
            entries = label_lists.read_entries(file) or ()
            labels[file] = found = {label for entry in entries for label in entry.labels}
            if len(entries) == size and len(found) > 1 and found.isdisjoint(folders.classes):
                wanted |= found
    return [file for file, found in labels.items() if found and found <= wanted]


class Classification(ImageFiles):
    looks_for = "a folder of images for each class, labels in file names, or a list of labels"
    annotation_names = re.compile(r"(?i).*\.(csv|tsv|txt|jsonl?)")
    rounds = pairing.BY_NAME

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.folders = ClassFolders(())
        self.by_name = False
        self.digits: set[int] = set()  # the lengths of the image names that are numbers

    def route(self, file: File, roles: set[Role], tree: Tree) -> Work | File | None:
        routed = super().route(file, roles, tree)
        if routed is file and (stem := names.base_name(file.name).partition(".")[0]).isdecimal():
            self.digits.add(len(stem))
        return routed

    def find_work(self, tree: Tree) -> Iterator[Item]:
        options = self.options
        named = options.annotations or any(x.path == options.input for x in tree.annotations)
        lists = tree.annotations
        if not named:
            # labels.txt may hold either the classes or each image's label.
            ambiguous = [x for x in tree.side_files if names.stem(x.name).lower() == "labels"]
            lists = lists + [x for x in ambiguous if self._lists_images(x)]
        tree.side_files = list(set(tree.side_files) - set(lists))
        if len(lists) > 1 or not named:
            for file in (x for x in lists if _SUBMISSION.search(x.name)):
                yield finding("file_ignored", file.name, "A submission's labels are not true ones")
            lists = [x for x in lists if not _SUBMISSION.search(x.name)]
        own = self.own_classes(tree)
        self.names = self.indexed_names(own)
        yield from own

        folders = ClassFolders(tree.image_folders)
        classes = folders.classes
        self.alone = bool(named) and len(lists) == 1
        if options.label_pattern:
            self.by_name = True
        elif not named and len(classes) > 1:
            if needed := _overruling(lists, folders, tree):
                reason = f"{needed[0].name} gives the classes"
            else:
                self.folders, reason = folders, "The classes were taken from the folders"
                needed = [file for file in lists if self._labels_loose_images(file)]
            yield from map(Work, needed)
            for file in [file for file in lists if file not in needed][:10]:
                yield finding("file_ignored", file.name, reason)
        elif named or any(label_lists.read_entries(file) for file in lists):
            yield from map(Work, lists)
        elif classes and self.given and classes <= {name for _, name in self.given.entries}:
            self.folders = folders
        else:
            self.by_name = True

    def _labels_loose_images(self, file: File) -> bool:
        """Tiny ImageNet has class folders in train, but a list in val, unless that was sorted."""
        folder, slash, name = file.name.rpartition("/")
        return name == label_lists.TINY_IMAGENET and not any(
            x.startswith(folder + slash) for x in self.folders.depths
        )

    @staticmethod
    def _lists_images(file: File) -> bool:
        entries = label_lists.read_entries(file) or ()
        return any(names.is_image(entry.path) for entry in entries)

    def check_classes(self, found: Sequence[str]) -> None:
        if self.by_name and len(found) == 1 and not (self.options.label_pattern or self.given):
            raise DatasetError(
                f"The file names give one class, {found[0]!r}, so they are not labels. Put each "
                "class in a folder, or give --annotations or --label_pattern."
            )

    def parse(self, file: File) -> Iterator[Item]:
        entries = label_lists.read_entries(file)
        if entries is None and self.alone:
            raise DatasetError(
                f"{file.name} is not a list with a path and a label for each image. Boxes are "
                "for pipelines.coco (JSON) and pipelines.csv_boxes (CSV)."
            )
        if entries is None:
            other = Sample(file.name, annotated=False)
            yield flag(other, "not_an_annotation", "It is not a list of paths and labels")
        for where, path, labels, named in entries or ():
            split = written_split(named) or split_of_file(file.name)
            label = self.names.get(labels[0], labels[0]) if labels else ""
            sample = Sample(file.name, where, splits=(split,) if split else (), label=label)
            if len(labels) != 1:
                detail = f"{path} has {len(labels)} labels, and a record holds one"
                sample = flag(sample, "annotation_malformed", detail)
            # A spreadsheet saves the id of 007.png as 7.
            is_id = len(self.digits) == 1 and path.isdecimal()
            yield Draft(sample, path.zfill(*self.digits) if is_id else names.as_path(path))

    def _label_in_name(self, image: File) -> str | None:
        if pattern := self.options.label_pattern:
            match = re.search(
                pattern, image.name if "/" in pattern else names.base_name(image.name)
            )
        else:
            match = _NAME_THEN_NUMBER.fullmatch(names.stem(image.name))
        return match and (
            match.groupdict().get("label") or next(filter(None, match.groups()), None)
        )

    def without_annotation(self, image: File) -> Sample | None:
        folder = names.folder_of(image.name)
        label = None
        if folder in self.folders.depths:
            label = self.folders.label(folder)
        elif self.by_name and names.suffix(image.name):
            label = self._label_in_name(image)
        if not label:
            return super().without_annotation(image)
        return Sample(image.name, file=image, label=self.names.get(label, label))

    def splits_by_folder(self, sample: Sample) -> tuple[str, ...]:
        folder = names.folder_of(sample.source)
        if folder not in self.folders.depths:
            return super().splits_by_folder(sample)
        split = self.folders.split(folder)
        return (split,) if split else ()

    def filename(self, image: File) -> str:
        depth = self.folders.depths.get(names.folder_of(image.name))
        return super().filename(image) if depth is None else image.name.split("/", depth)[-1]
