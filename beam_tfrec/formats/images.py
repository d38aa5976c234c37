"""Images with no classes, and their captions or the columns of the lists that name them."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from msgspec.structs import replace

from beam_tfrec.formats import captions
from beam_tfrec.formats.classification import by_list, exported, kept_columns
from beam_tfrec.formats.classification.detect import AS_IMAGES, unused_lists
from beam_tfrec.formats.classification.evidence import Images as Evidence
from beam_tfrec.formats.classification.layout import ListLayout
from beam_tfrec.formats.classification.list_columns import FoundList, about_images, found_lists
from beam_tfrec.formats.classification.listed import ListedImages
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.format import Role
from beam_tfrec.formats.shared.nearness import Nearness
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Reading, flag_text, question, some_paths, within
from beam_tfrec.model import File, Item, Sample, Unpaired
from beam_tfrec.options import Options

_NO_COLUMNS = flag_text("keep_columns", "none"), "All the images, with no columns."


class ImagesLayout(ListLayout, frozen=True, kw_only=True, tag="images"):
    captions: list[str] = []  # the folders that have a text file for each image

    def paths(self) -> Iterator[str]:
        yield from (*super().paths(), *self.captions)

    def describe(self) -> Iterator[tuple[str, str]]:
        yield "Labels", "none"
        if self.captions:
            yield "Captions", some_paths(self.captions)
        yield from super().describe()


def _answer(listed: FoundList) -> tuple[str, str]:
    columns = some_paths(map(kept_columns.key_of, listed.table.other_columns()))
    return listed.flag, f"The images that it names, with {columns}."


def _name_most(lists: list[FoundList], images: Evidence) -> bool:
    return 2 * images.coverage({image for listed in lists for image in listed.named}) >= 1


def _ask_if_unclear(lists: list[FoundList], tree: Tree, images: Evidence) -> None:
    answers = [*map(_answer, lists), _NO_COLUMNS]
    for one, other in combinations(lists, 2):
        is_parallel = one.split == other.split and one.table.heading != other.table.heading
        if is_parallel and not one.named.keys().isdisjoint(other.named):
            doubt = f"{one.file.name} and {other.file.name} give an image different columns."
            raise question(doubt, answers)
    if lists and not tree.input.is_narrowed:
        named = some_paths(listed.file.name for listed in lists)
        if all(map(by_list.is_made_up, lists)):
            raise question(f"{named} may hold a model's output, or placeholders.", answers)
        if not _name_most(lists, images):
            raise question(f"Most of the images have no row in {named}.", answers)


def _layout(tree: Tree, options: Options, images: Evidence) -> ImagesLayout:
    found, errors = found_lists(tree, images)
    if errors and options.keep_columns != kept_columns.NONE:
        raise errors[0]
    real = by_list.real(found, tree)
    layout = ImagesLayout(images=tops(images.counts), keep_columns=kept_columns.ALL)
    is_wanted = options.keep_columns in (None, (), kept_columns.ALL, (captions.COLUMN,))
    if is_wanted and not any(x.other_columns for x in real) and (texts := captions.find(tree)):
        layout = replace(layout, captions=tops(texts.folders))
    else:
        layout = kept_columns.completed(layout, real or found, options)
    _ask_if_unclear([x for x in found if x.file.name in layout.columns], tree, images)
    if not (layout.columns or layout.captions or options.keep_columns):
        if unread := captions.unread_list(tree):
            doubt = f"{unread.name} may hold captions, in a form that is not read"
            raise question(f"{doubt}: save them as a CSV of file name and caption.", [_NO_COLUMNS])
    if layout.columns:  # the images to predict have a list of their names alone
        bare = (x for x in real if x.split == "test" and x.file.name not in layout.columns)
        if "test" not in layout.splits and not any(x.split for x in layout.columns.values()):
            choice = {x: replace(x.columns, describes=True) for x in bare}
            layout = by_list.with_lists(layout, choice)
    layout = replace(layout, splits=images.with_splits(layout.splits, images.counts))
    layout = by_list.with_lists(layout, by_list.split_lists(layout, real, images))
    return replace(layout, ignored=unused_lists(layout, found, real, "columns"))


class Images(ListedImages[ImagesLayout]):
    layout_type, task, kinds = ImagesLayout, "images", ("image",)
    looks_for = "images with no classes, and the columns of any list that names them"

    @classmethod
    def detect(cls, tree: Tree, options: Options) -> list[Reading]:
        if not tree.folders("image"):
            return []
        if (export := exported.find(tree)) and not export.columns.has_labels:
            return [Reading(export.layout(ImagesLayout))]
        images = Evidence(tree, options.split_of or {})
        if options.format:
            return [Reading(_layout(tree, options, images))]
        # As a table, such a list would be published without its images.
        lists = about_images(found_lists(tree, images)[0], images)
        if _name_most(lists, images):
            doubt = f"{lists[0].file.name} names the images, and gives them no classes."
            raise question(doubt, [AS_IMAGES])
        splits = set(map(images.split_around, images.counts))
        may_be_classes = len(images.counts) > len(splits)
        if not may_be_classes and (texts := captions.find(tree)) and texts.are_phrases:
            return [Reading(_layout(tree, options, images))]
        return []

    def __init__(self, layout: ImagesLayout, tree: Tree, options: Options) -> None:
        super().__init__(layout, tree, options)
        self._captions = within(layout.captions)
        if layout.captions:
            own = {x: n for x, n in tree.folders("txt", "").items() if x in self._captions}
            self.nearness = Nearness(tree.folders("image"), Counter(own), ())

    def role(self, file: File, kind: str) -> Role | None:
        is_caption = file.name in self._captions and captions.is_text(file)
        return "annotation" if is_caption else super().role(file, kind)

    def parse(self, file: File) -> Iterator[Item | Unpaired]:
        if file.name in self.layout.columns:
            yield from super().parse(file)
        else:
            yield captions.parse(file)

    def without_annotation(self, image: File) -> Sample:
        if self.layout.captions or any(
            columns.describes for columns in self.layout.columns.values()
        ):
            return super().without_annotation(image)
        return Sample(image.name, file=image)
