"""Choosing the one layout of an input, or asking which it is."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError, QuestionError, UsageError
from beam_tfrec.formats import foreign, format_class
from beam_tfrec.formats.shared.image_files import ImageFiles, with_given_splits
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import Layout, Reading, question
from beam_tfrec.options import FORMATS, Options

# A format gives way to those above it. A CSV beside annotation files is made from them, as in the
# Object Detection API's tutorials; any images lie in folders; and any list is a table.
_RANKS = (
    ("voc", "coco", "yolo", "labelme", "cvat", "cifar", "mnist", "huggingface", "webdataset"),
    ("csv_boxes",),
    ("segmentation",),
    ("classification",),
    ("images", "tfrecord"),
    ("table",),
)


class _Claim(NamedTuple):
    """A format's word that the input is its own: how it reads it, or why it cannot."""

    format: str
    readings: list[Reading]
    error: DatasetError | None = None

    def annotates_most(self, images: int) -> bool:
        counts = [reading.images for reading in self.readings] or [None]
        return any(count is None or 2 * count >= images for count in counts)


def _claims(formats: Iterable[str], tree: Tree, options: Options) -> Iterator[_Claim]:
    for format in formats:
        try:
            if readings := format_class(format).detect(tree, options):
                yield _Claim(format, readings)
        except DatasetError as error:
            yield _Claim(format, [], error)


def _best_claims(formats: list[str], tree: Tree, options: Options) -> list[_Claim]:
    """Those of the highest rank; and of the next, if they would leave most images out."""
    claims: list[_Claim] = []
    images = 0 if tree.input.named else tree.kinds()["image"]  # a file's neighbours do not count
    for rank in _RANKS:
        claims += _claims((x for x in rank if x in formats), tree, options)
        if strong := [x for x in claims if x.annotates_most(images)]:
            # A format that only raised an error has not shown that it annotates most images.
            is_settled = any(x.readings for x in strong) and all(x.format in rank for x in claims)
            return strong if is_settled else claims
    return claims


def _pipelines(claims: list[_Claim]) -> Iterator[tuple[str, str]]:
    return ((f"python -m pipelines.{x.format}", format_class(x.format).looks_for) for x in claims)


def contents(tree: Tree) -> str:
    """What the input holds, for a message that it holds no dataset."""
    kinds = [(kind, n) for kind, n in tree.kinds().most_common() if kind != "project"][:5]
    counts = ", ".join(f"{n:,} like {tree.files(kind)[0].name}" for kind, n in kinds)
    return f"Files there: {counts}." if kinds else "No data file is there."


def _nothing_fits(tree: Tree, options: Options) -> DatasetError:
    wanted = format_class(options.format).looks_for if options.format else "a dataset"
    hints = [foreign.foreign_annotations(tree)]
    if options.format:
        unguided = dataclasses.replace(options.without_answers(), format=None)
        others = _best_claims([x for x in FORMATS if x != options.format], tree, unguided)
        if not hints[0]:
            sound = (x for x in others if x.readings or isinstance(x.error, QuestionError))
            hints = [f"It may be for pipelines.{claim.format}." for claim in sound]
    said = filter(None, hints if any(hints) else [foreign.foreign_files(tree)])
    return DatasetError(
        " ".join([f"Looked for {wanted} in {tree.input.title}. {contents(tree)}", *said])
    )


def _recognise(tree: Tree, options: Options) -> _Claim | None:
    formats = options.possible_formats()
    if not formats:
        raise UsageError("No format takes all of these flags.")
    claims = _best_claims(formats, tree, options)
    if not tree.folders("image") and not any(x.readings for x in claims):
        # Projects keep their records, and the annotations of images that they do not keep.
        claims = [
            x for x in _claims({"tfrecord"} & {*formats}, tree, options) if x.readings
        ] or claims
    if all(format_class(x.format).task not in ("detection", "segmentation") for x in claims):
        if claims and (annotations := foreign.foreign_annotations(tree)):
            raise question(f"{annotations} The input can be read without it.", _pipelines(claims))
    if len(claims) > 1:
        raise question(f"{tree.input.title} can be read in several formats.", _pipelines(claims))
    if claims or "classification" not in formats or foreign.foreign_annotations(tree):
        return next(iter(claims), None)
    # Images with no sign of their classes: that format knows what to ask, once it is named.
    named = dataclasses.replace(options, format="classification")
    claims = list(_claims(["classification"], tree, named))
    asking = next((x for x in claims if isinstance(x.error, QuestionError)), None)
    if asking or not tree.folders("image"):
        return asking
    claims = [*(x for x in claims if x.readings), _Claim("images", [])]
    raise question(
        f"Nothing shows how the images are labelled. {contents(tree)}", _pipelines(claims)
    )


def detect(tree: Tree, options: Options) -> Layout:
    """The only layout that fits. It raises a QuestionError where there are several."""
    if options.format:
        claim = next(_claims([options.format], tree, options), None)
    else:
        claim = _recognise(tree, options)
    if not claim:
        raise _nothing_fits(tree, options)
    if error := claim.error:
        hint = type(error) is DatasetError and foreign.foreign_annotations(tree)
        raise DatasetError(f"{error} {hint}") if hint else error
    readings = claim.readings
    if len(readings) > 1:
        answers = ((reading.flags, reading.meaning) for reading in readings)
        raise question(f"{tree.input.title} can be read in several ways.", answers)
    layout = readings[0].layout
    if options.split_of and issubclass(format := format_class(layout.format), ImageFiles):
        layout = replace(layout, splits=with_given_splits(format, layout, tree, options))
    return replace(layout, flags=options.answers(layout.format))
