"""The base of the formats whose images are files of their own."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import flag
from beam_tfrec.formats.shared import class_lists, names
from beam_tfrec.formats.shared.format import Format, Role
from beam_tfrec.formats.shared.nearness import Candidates, Nearness
from beam_tfrec.formats.shared.split_lists import Lists, path_of
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, some_paths, within
from beam_tfrec.model import Annotation, File, Item, Sample, Unpaired
from beam_tfrec.options import Options


class ImageLayout(Layout, frozen=True, kw_only=True):
    images: list[str] = []  # folders
    annotations: list[str] = []  # files, or the folders of those that come one to an image
    classes: str | None = None  # the dataset's own list

    def paths(self) -> Iterator[str]:
        yield from (*filter(None, map(path_of, super().paths())), *self.images, *self.annotations)
        yield from filter(None, [self.classes])

    def describe(self) -> Iterator[tuple[str, str]]:
        yield "Images", some_paths(self.images) or "none"
        if self.annotations:
            yield "Annotations", some_paths(self.annotations)
        yield from super().describe()
        if self.classes:
            yield "Classes", self.classes


OwnLayout = TypeVar("OwnLayout", bound=ImageLayout)


class ImageFiles(Format[OwnLayout]):
    """Parsing yields annotations; `pairing` finds each its image, and asks here about odd ones."""

    label_kind: str | None = None
    """The kind of its annotation files, where there is one for each image."""
    reads_split_lists = False
    """Whether its layout's splits may have what `split_lists` reads."""
    has_file_each = False
    """Whether each sample has a file of its own beside its image. It then calls `use_lists`."""

    def __init__(self, layout: OwnLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self.images, self.annotations = within(layout.images), within(layout.annotations)
        self.side_files = set(filter(None, [layout.classes]))
        self.listed_folders: tuple[str, ...] = ()  # whose samples need a line in a split list
        self.lists = Lists({}, (), tree)
        if self.reads_split_lists and not self.has_file_each:
            own = set(layout.annotations)
            splits = {x: [y for y in paths if y not in own] for x, paths in layout.splits.items()}
            self.use_lists(splits, set(map(names.folder_of, own)), tree)
        ignored = within(layout.ignored)

        def folders(kind: str) -> Counter[str]:
            return Counter({x: n for x, n in tree.folders(kind).items() if x not in ignored})

        if self.label_kind:
            self.nearness = Nearness(folders("image"), folders(self.label_kind), ())
        else:
            homes = map(names.folder_of, layout.annotations)
            self.nearness = Nearness(folders("image"), Counter(), homes)

    def use_lists(
        self, splits: dict[str, list[str]], annotated: Collection[str], tree: Tree
    ) -> None:
        self.lists = Lists(splits, annotated, tree)
        self.side_files |= self.lists.paths
        self.listed_folders = self.lists.scopes

    def declared(self, tree: Tree) -> Iterable[Item | Unpaired]:
        yield from self.lists.lines(tree)
        if self.layout.classes and not self.given:
            yield class_lists.read_classes(tree.file(self.layout.classes), self.task)

    def role(self, file: File, kind: str) -> Role | None:
        if kind == "image":
            return "image" if file.name in self.images else None
        if file.name in self.side_files:
            return "side"
        is_own = self.label_kind in (None, kind) and file.name in self.annotations
        return "annotation" if is_own else None

    def choose_image(
        self, annotation: Annotation, images: Candidates[File]
    ) -> tuple[Sample, list[File]]:
        """The annotation's sample, and those images of its name that fit it best."""
        sample, path = annotation.sample, annotation.image_path
        home, split = names.folder_of(sample.source), next(iter(sample.splits), None)
        best = self.nearness.closest(path, home, split, images)
        if len(best) == 1 and not is_named(best[0], path):
            sample = flag(sample, "image_borrowed", f"There is no {path}, but {best[0].name}")
        return sample, best

    def without_image(self, sample: Sample, image_path: str, elsewhere: list[File]) -> Sample:
        """`elsewhere` are images of that name that lie where others' do."""
        detail = f"Its image {image_path!r} was not found"
        if elsewhere:
            detail += f"; {min(x.name for x in elsewhere)} is in another split or folder"
        if "image" in self.kinds:
            detail += "; --images says where to look"
        return flag(sample, "image_missing", detail)

    def without_annotation(self, image: File) -> Sample:
        """The sample for an image that no annotation names. Its source is the image."""
        sample = Sample(image.name, file=image, annotated=False)
        return flag(sample, "annotation_missing", "The image has no annotation")

    def splits_by_folder(self, sample: Sample) -> tuple[str, ...]:
        """The splits of a sample for which neither its annotation nor a list names one."""
        if sample.file and (by_name := self.lists.splits_by_name(sample.file)):
            return by_name
        of_image = self.splits.get(sample.file.name) if sample.file else None
        return self.splits.get(sample.source) or of_image or ()

    def filename(self, image: File) -> str:
        return self.nearness.filename(image.name)

    def listed_name(self, sample: Sample) -> str:
        """The path by which a split list would know the sample."""
        return sample.file.name if sample.file else sample.source


def with_given_splits(
    format: type[ImageFiles[Any]], layout: Layout, tree: Tree, options: Options
) -> dict[str, list[str]]:
    """Its splits, overruled by --split_of. Of several inputs, another may have a path."""
    split_of, splits = dict(options.split_of or {}), layout.splits
    paths = {x: path_of(x) if format.reads_split_lists else x for x in split_of}
    missing = set(tree.missing(paths.values()))
    for path in (x for x in paths if paths[x] in missing):
        if len(options.input) < 2:
            raise DatasetError(f"--split_of: {paths[path]} is not in {tree.input.title}.")
        del split_of[path]
    found = {split: [x for x in own if x not in split_of] for split, own in splits.items()}
    for path, split in split_of.items():
        found.setdefault(split, []).append(path)
    return {split: sorted(own) for split, own in found.items() if own}


def no_images(tree: Tree) -> DatasetError:
    return DatasetError(f"No image is there, in {tree.input.title}: say where with --images.")


def is_named(image: File, path: str) -> bool:
    if image.name.endswith(f"/{path}"):
        return True
    suffix = names.suffix(path)
    same_suffix = suffix not in names.IMAGE_SUFFIXES or suffix == names.suffix(image.name)
    return same_suffix and names.stem(image.name) == names.stem(path)
