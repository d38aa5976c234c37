"""Asking about a reading, of any format, that leaves a telling part of the input unexplained."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from beam_tfrec.errors import DatasetError, QuestionError
from beam_tfrec.formats.shared import delimited, names
from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.pipelines import AS_CLASSES, AS_MASKS
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import question, within
from beam_tfrec.model import File
from beam_tfrec.wording import plural

# Pictures are made from such files, or systems put them beside each: they annotate nothing.
_NO_ANNOTATIONS = {*names.MEDIA_SUFFIXES, "dcm", "xmp", "identifier"}
_LABEL = re.compile(r"(class|label|category)(name|id)?$")
_TABLES_OPENED = 16
_AS_IMAGES = "python -m pipelines.images", "There are no classes."


def _may_annotate(path: str, kind: str) -> bool:
    from beam_tfrec.formats.segmentation.files import names_masks  # which tables do not load

    if kind == "image":
        return names_masks(names.folder_of(path))
    return names.may_be_data(path) and names.suffix(path) not in _NO_ANNOTATIONS


def _files_for_each_image(format: ImageFiles[Any], tree: Tree) -> Iterator[QuestionError]:
    """Paths give the classes, though most images have a file that may say more."""
    ignored = within(format.layout.ignored)
    for kind in sorted(tree.kinds()):
        files = (x for x in tree.files(kind) if _may_annotate(x.name, kind))
        unused = [x.name for x in files if x.name in ignored or not format.role(x, kind)]
        counts, homes = tree.folders(kind), set(map(names.folder_of, unused))
        count = sum(counts[home] for home in homes)
        images = tree.kinds()["image"] - count * (kind == "image")
        if len(unused) > names.STRAY_IMAGES and 2 * count > images:
            other = AS_MASKS if kind == "image" else _AS_IMAGES
            doubt = f"{plural(count, 'file')} such as {unused[0]} may annotate the images"
            yield question(f"{doubt}, and would not be read.", [AS_CLASSES, other])


def _gives_classes(file: File, stems: set[str]) -> bool:
    """Whether a table starts with images, and with classes that are no files."""
    lines = head(file).decode(errors="replace").splitlines()[:-1]
    with suppress(DatasetError, ValueError):
        heading, *rows = (cells for _, cells in delimited.rows("\n".join(lines), file.name))
        places = [n for n, x in enumerate(heading) if _LABEL.search(delimited.plain_name(x))]
        columns = [{row[n] for row in rows if n < len(row)} for n in places]
        has_classes = any(
            1 < len(x) < len(rows) and not any(map(names.is_image, x)) for x in columns
        )
        return has_classes and any(
            names.stem(x) in stems for row in rows for x in row if names.is_image(x)
        )
    return False


def _labels_beside_masks(tree: Tree) -> Iterator[QuestionError]:
    stems = {names.stem(file.name) for file in tree.files("image")}
    for file in (x for x in tree.files("csv", "tsv")[:_TABLES_OPENED] if _gives_classes(x, stems)):
        doubt = f"The images have masks, and {file.name} also gives each a class."
        yield question(doubt, [AS_MASKS, (AS_CLASSES[0], "The list gives their classes.")])


def questions(format: Format[Any], tree: Tree) -> Iterator[QuestionError]:
    """What has to be asked before a detected layout is used."""
    layout = format.layout
    if isinstance(format, ImageFiles) and layout.format == "classification":
        if not (format.options.format or layout.flags or format.layout.annotations):
            yield from _files_for_each_image(format, tree)
    elif layout.format == "segmentation":
        if not (format.options.format or format.options.annotations or layout.flags):
            yield from _labels_beside_masks(tree)
