"""YOLO: one text file an image, as Ultralytics and Darknet lay them out."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.shared import class_lists, names, pairing, text
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.listing import Role, Tree
from beam_tfrec.formats.shared.specimens import Specimens
from beam_tfrec.formats.yolo import rows, settings
from beam_tfrec.formats.yolo.settings import Names, Settings, nearest, read_names
from beam_tfrec.formats.yolo.splits import LIST, Splits, find_names
from beam_tfrec.model import Box, Classes, Draft, File, Item, Sample, Work
from beam_tfrec.options import Options
from beam_tfrec.threads import map_ahead

_FILES_AS_EVIDENCE = 32


def _rows(file: File) -> Iterator[tuple[int, list[str]]]:
    return rows.rows(text.decode(text.read_label_file(file)))


def _numbers(file: File) -> list[list[float]]:
    with suppress(Rejection):  # parsing reports it
        return [rows.numbers(fields) for _, fields in _rows(file)]
    return []


class Yolo(ImageFiles):
    looks_for = "YOLO .txt label files and their images"
    label_suffix = "txt"
    annotation_names = re.compile(r"(?!)")
    side_names = re.compile(
        rf"{class_lists.OWN_LIST.pattern}|{LIST}|.*\.(ya?ml|data)|(readme|licen[cs]e)\b.*"
        r"|requirements\.txt"
    )
    rounds = pairing.BY_NAME

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.settings: Settings | None = None
        self.keypoints = 0
        self.names: dict[str, Names] = {}  # for each folder of label files
        self.decided_by = ""  # the settings' name, if their splits were found
        self.split_folders: dict[str, tuple[str, ...]] = {}
        self.has_lists = False
        self.list_paths: set[str] = set()
        self.other_labels: set[str] = set()  # folders of text files that are not the dataset's
        self.stray_folders: set[str] = set()  # whose images are no backgrounds
        self.specimens = Specimens(_FILES_AS_EVIDENCE)
        self.in_xml: set[str] = set()  # labelImg saves in whichever format its button shows

    def route(self, file: File, roles: set[Role], tree: Tree) -> Work | File | None:
        routed = super().route(file, roles, tree)
        if isinstance(routed, Work) and file.size:
            self.specimens.offer(file)
        elif names.suffix(file.name) == "xml":
            tree.side_files.append(file)
        return routed

    def find_work(self, tree: Tree) -> Iterator[Item]:
        found = settings.find(tree.side_files, self.options.input)
        splits = Splits(found, tree)
        if found:
            self.settings, self.keypoints = found[0], found[0].keypoints
            self.decided_by = found[0].file.name if splits.by_settings else ""
        self.split_folders = {folder: tuple(sorted(x)) for folder, x in splits.folders.items()}
        self.has_lists, self.list_paths = bool(splits.lines), splits.lists
        self.listed_folders = ("",) if splits.lines or splits.by_settings else ()
        own = splits.label_folders()
        self.other_labels = tree.label_folders.keys() - own
        self.stray_folders = splits.stray_folders()
        xml_files = (x.name for x in tree.side_files if names.suffix(x.name) == "xml")
        self.in_xml = {names.stem(x) for x in xml_files if names.folder_of(x) in own}
        if not self.keypoints:
            yield from self._find_keypoints(own)
        yield from self._read_names(
            tree, own | {names.folder_of(x.name) for x in splits.label_files}
        )
        for file in splits.ignored_lists:
            yield finding("list_ignored", file.name, f"{self.decided_by} gives the splits")
        yield from map(Work, splits.label_files)
        yield from splits.lines

    def _find_keypoints(self, folders: set[str]) -> Iterator[Item]:
        files = [x for x in self.specimens.files if names.folder_of(x.name) in folders]
        threads = storage.backend(files[0].path).in_flight if files else 1
        values = [row for found in map_ahead(_numbers, files, threads) for row in found]
        self.keypoints = rows.keypoints_in(values)
        if self.keypoints:
            detail = f"Rows of {5 + self.keypoints} values look like a box and its keypoints"
            yield finding("keypoints_assumed", files[0].name, detail)

    def _names_by_folder(self, tree: Tree, folders: set[str]) -> dict[str, Names]:
        settings = self.settings
        if settings and (own := settings.own_names()):
            return dict.fromkeys(folders, own)
        named = settings and (settings.name_files(tree.side_files) or find_names(settings))
        lists = named or self.class_files(tree)
        if not (lists := lists or ([self.given_file] if self.given_file else [])):
            return {}
        read = cache(read_names)
        usual = read(lists[0])
        # labelImg saves a list with each folder, in the order that it met the classes there.
        return {
            folder: usual if read(file).by_index.items() <= usual.by_index.items() else read(file)
            for folder, file in nearest(folders, lists).items()
        }

    def _read_names(self, tree: Tree, folders: set[str]) -> Iterator[Item]:
        self.names = found = self._names_by_folder(tree, folders or {""})
        by_source = {listed.source: listed for listed in found.values()}
        yield from (listed.classes() for listed in by_source.values())
        if not found:
            source = self.settings.file.name if self.settings else "."
            yield finding("class_names_missing", source, "No class has a name")

    def nothing_found(self) -> str:
        settings = self.settings
        if not settings or not settings.path or self.decided_by:
            return super().nothing_found()
        return (
            f"{settings.file.name} has `path: {settings.path}`, but none of its splits is in the "
            "input, and nothing outside it is opened. Add --images and --annotations, each with "
            f"the folder that `path` means. {super().nothing_found()}"
        )

    def splits_by_folder(self, sample: Sample) -> tuple[str, ...]:
        if self.decided_by and sample.file:
            return self.split_folders.get(names.folder_of(sample.file.name), ())
        return super().splits_by_folder(sample)

    def parse(self, file: File) -> Iterator[Item]:
        if file.path in self.list_paths:
            return
        folder, _, name = file.name.rpartition("/")
        sample = Sample(file.name, fractions=True)
        if folder in self.other_labels:
            detail = f"It is not among the labels of the splits in {self.decided_by}"
            yield flag(replace(sample, annotated=False), "not_listed", detail)
            return
        (source, classes), keypoints = self.names.get(folder, ("", {})), self.keypoints
        boxes: dict[Box, int] = {}  # each with its line
        polygons, repeats, line = [], [], 0
        try:
            lines = list(_rows(file))
            for line, fields in lines if keypoints else rows.specks_as_polygons(lines):
                if boxes.setdefault(rows.box(fields, classes, keypoints), line) != line:
                    repeats.append(line)  # Ultralytics drops them too
                elif len(fields) not in (5, 6, 5 + keypoints):
                    polygons.append(line)
        except Rejection as rejection:
            detail = rejection.detail + (
                f" in {source}" if rejection.code == "class_unknown" else ""
            )
            sample = flag(sample, rejection.code, f"Line {line}: {detail}" if line else detail)
        else:
            sample = replace(sample, boxes=tuple(boxes))
            for line in polygons:
                sample = flag(sample, "box_from_polygon", f"Line {line} is a polygon")
            if repeats:
                detail = f"Line {repeats[0]} repeats an earlier box ({len(repeats):,} in all)"
                sample = flag(sample, "box_repeated", detail)
            if boxes and not classes:
                yield Classes("", tuple({(int(box.name) + 1, box.name) for box in boxes}))
        yield Draft(sample, name)

    def without_image(self, sample: Sample, wants: str) -> Sample:
        alone = replace(sample, findings=(), annotated=False)
        return flag(alone, "label_without_image", "No image has its name")

    def without_annotation(self, image: File) -> Sample | None:
        if not names.suffix(image.name):
            return None
        sample = Sample(image.name, file=image, annotated=False)
        if self.decided_by and not self.has_lists and not self.splits_by_folder(sample):
            return flag(sample, "not_listed", f"It is in none of the splits in {self.decided_by}")
        if names.stem(image.name) in self.in_xml:
            return flag(sample, "annotation_missing", "Its labels are in XML, for pipelines.voc")
        if names.folder_of(image.name) in self.stray_folders:
            return super().without_annotation(image)
        return sample
