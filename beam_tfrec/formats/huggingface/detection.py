"""Which columns hold the image, the label and the objects."""

import contextlib
import posixpath
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import cast

from beam_tfrec.codecs import images
from beam_tfrec.errors import DatasetError
from beam_tfrec.features.image import read_image
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.huggingface import boxes, columns, metadata
from beam_tfrec.formats.huggingface.columns import Field
from beam_tfrec.formats.huggingface.layout import HuggingfaceLayout, Objects
from beam_tfrec.formats.segmentation import legend
from beam_tfrec.formats.segmentation.evidence import Evidence
from beam_tfrec.formats.segmentation.files import is_mask, names_masks
from beam_tfrec.formats.segmentation.layout import Masks
from beam_tfrec.formats.shared import index_files, names, packed, shapes
from beam_tfrec.formats.shared.folders import split_folders
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import Reading
from beam_tfrec.model import File
from beam_tfrec.options import Options
from beam_tfrec.splits import canonical_split, split_in_name, split_of_folder, words

_LABELS = ("label", "labels", "class", "classes", "category", "categories")
_OBJECT_CLASSES = (*_LABELS, "category_id", "class_id", "label_id", "name")
_BOXES = ("bbox", "bboxes", "box", "boxes")
_BOXES_IN_JSON = re.compile(rf'(?i)"({"|".join(_BOXES)})"\s*:\s*\[')
_ROWS_AS_EVIDENCE, _FILES_AS_EVIDENCE = 128, 4
_MASKS_OPENED, _MASKS_AS_EVIDENCE, _ROWS_OF_MASKS = 3, 32, 512


def _own_name(path: str) -> str:
    return path.rpartition(".")[2].lower()


def _siblings(fields: dict[str, Field], path: str) -> dict[str, Field]:
    """The fields that have a value for each box."""
    home = path.rpartition(".")[0]
    return {x: y for x, y in fields.items() if x.rpartition(".")[0] == home and y.depth == 1}


def _class_field(
    fields: dict[str, Field], usual: tuple[str, ...], given: str | None, masks: Collection[str] = ()
) -> str | None:
    possible = [path for path, field in fields.items() if field.may_be_class]
    listed = [path for path in possible if fields[path].class_names]
    named = [path for path in possible if _own_name(path) in usual]
    likely = [path for path in listed if path in named] or listed + named
    return packed.choose("label_column", given, [*masks, *likely], [*masks, *possible])


def _rows(file: File) -> Iterator[columns.Row]:
    return (row for row in columns.read_rows(file) if isinstance(row, dict))


def _cells(file: File, column: str, count: int, among: int = 0) -> list[bytes]:
    """So many, spread over the first `among` of them, since rows may be sorted by class."""
    cells = filter(None, (columns.image_cell(row, column)[0] for row in _rows(file)))
    return list(islice(cells, 0, max(count, among), max(1, among // count)))


def _mask_columns(file: File, possible: list[str]) -> list[str]:
    """Those that are named for masks and hold some, if that leaves one for the images."""
    named = [x for x in possible if names_masks(x)] if len(possible) > 1 else []
    masks = [x for x in named if any(map(is_mask, _cells(file, x, _MASKS_OPENED)))]
    return masks if masks != possible else []


def _image_size(file: File, row: columns.Row, image: str, tree: Tree) -> tuple[int, int]:
    data, path = columns.image_cell(row, image)
    beside = posixpath.join(names.folder_of(file.name), names.as_path(path))
    if not data and names.is_image(path) and (found := tree.input.find(beside)):
        return read_image(found)[1].upright_size
    return images.read_header(data or b"").upright_size


def _seen_boxes(file: File, image: str, objects: Objects, tree: Tree) -> Iterator[boxes.Seen]:
    annotated = (row for row in _rows(file) if columns.value_at(row, objects.boxes))
    for row in islice(annotated, _ROWS_AS_EVIDENCE):
        with contextlib.suppress(Rejection):
            size = _image_size(file, row, image, tree)
            yield from [boxes.Seen(x, area, size) for x, _, area, _ in objects.of(row)]


def _box_field(fields: dict[str, Field]) -> str | None:
    named = (x for x, y in fields.items() if _own_name(x) in _BOXES and y.is_number)
    return next((x for x in named if fields[x].depth == 2), None)


def _objects(
    files: list[File], fields: dict[str, Field], image: str, tree: Tree, options: Options
) -> Objects | None:
    if (path := _box_field(fields)) is None:
        return None
    siblings = _siblings(fields, path)
    if (classes := _class_field(siblings, _OBJECT_CLASSES, options.label_column)) is None:
        if options.label_column:
            return None
        raise DatasetError(
            f"{files[0].name} has boxes, in {path}, and no classes for them. Name their field with "
            f"--label_column, or write the boxes as plain features with --label_column=none."
        )
    numbers = {_own_name(x).replace("_", ""): x for x, y in siblings.items() if not y.is_binary}
    objects = Objects(path, classes, area=numbers.get("area"), crowd=numbers.get("iscrowd"))
    largest = index_files.largest(files, _FILES_AS_EVIDENCE)
    seen = [box for file in largest for box in _seen_boxes(file, image, objects, tree)]
    units = cast(shapes.Units, options.box_units or shapes.units_of(x.numbers for x in seen))
    objects.units = units or "pixels"
    given = cast(boxes.Order | None, options.box_order)
    objects.order = given or boxes.settle_order(seen, objects.units, files[0].name)
    return objects


def _splits(files: list[File], options: Options) -> dict[str, list[str]]:
    """Beside a usual split, whatever stands before `-00000-of` is one too: extra, test_hard."""
    shards = (packed.SHARD.fullmatch(names.base_name(file.name)) for file in files)
    stems = {file.name: x["stem"] for file, x in zip(files, shards, strict=True) if x}
    every = set(stems.values())

    def own(path: str) -> str | None:
        stem = stems.get(path, "")
        if not stem or split_of_folder(stem) or index_files.OTHER_SPLITS & {*words(stem)}:
            return None
        if split := split_in_name(stem):
            is_distinct = any(split_in_name(x) == split and words(x) != words(stem) for x in every)
        else:
            is_distinct = any(map(split_in_name, every))
        return canonical_split(stem) if is_distinct else None

    return packed.splits_of(files, options, own)


def _shows_images(file: File) -> bool:
    with contextlib.suppress(DatasetError):
        return bool(columns.image_columns(file, columns.read_footer(file)))
    return False


def _with_objects(file: File) -> columns.Footer | None:
    """The footer of JSON Lines that gives images boxes. Any other is a list of columns."""
    start = head(file).decode(errors="replace")
    if f'"{metadata.IMAGE}"' not in start or not _BOXES_IN_JSON.search(start):
        return None
    footer = columns.read_footer(file)
    return footer if metadata.IMAGE in footer.fields and _box_field(footer.fields) else None


def _footers(files: list[File], tree: Tree, options: Options) -> dict[File, columns.Footer]:
    """Of the Parquet files if they hold images, and else of the image folders' metadata."""
    parquet = [file for file in files if not columns.is_metadata(file)]
    largest = index_files.largest(parquet, _FILES_AS_EVIDENCE)
    if parquet and (options.format or any(map(_shows_images, largest))):
        return index_files.examine(parquet, columns.read_footer)
    lists = list(filter(columns.is_metadata, files))
    if not tree.folders("image") or not index_files.may_hold(lists, _with_objects):
        return {}
    return index_files.examine(lists, _with_objects)


def readings(files: list[File], tree: Tree, options: Options) -> list[Reading]:
    footers = _footers(files, tree, options)
    files = list(footers)
    by_fields = {frozenset(footers[x].fields): x for x in sorted(files, key=lambda x: x.size)}
    held = {own: columns.image_columns(x, footers[x]) for own, x in by_fields.items()}
    fields_of = {x: own for x in files if held[own := frozenset(footers[x].fields)]}
    if not (files := packed.one_dataset(fields_of, tree)):
        return []
    fields, possible = footers[files[0]].fields, held[fields_of[files[0]]]
    rows = sum(footers[file].rows for file in files)
    empty = {x: sum(footers[file].empty.get(x, 0) for file in files) for x in possible}
    filled = [x for x in possible if empty[x] < rows] or possible
    annotated = min(
        files, key=lambda x: (split_in_name(names.base_name(x.name)) != "train", -x.size)
    )
    of_masks = _mask_columns(annotated, filled)
    pictures = [x for x in filled if x not in of_masks]
    image = packed.choose("image_column", options.image_column, pictures, possible) or ""
    objects = _objects(files, fields, image, tree, options)
    plain = {path: x for path, x in fields.items() if "." not in path}
    # A label that --label_column finds among the images is a mask, whatever it is called.
    of_masks = [x for x in possible if x != image and x in (*of_masks, options.label_column)]
    label = None if objects else _class_field(plain, _LABELS, options.label_column, of_masks)
    masks = None
    if label and label in of_masks:
        cells = _cells(
            annotated, label, _MASKS_AS_EVIDENCE, min(footers[annotated].rows, _ROWS_OF_MASKS)
        )
        seen = Evidence(f"{label} in {annotated.name}", cells)
        masks = Masks(label, legend.detect(seen, tree, options))
    folders = list(tree.folders("image")) if empty[image] else []
    layout = HuggingfaceLayout(
        splits=_splits(files, options) or split_folders(folders, known_only=True),
        images=folders,
        annotations=[file.name for file in files],
        image=image,
        label=None if masks else label,
        multi_label=bool(label and fields[label].depth),
        objects=objects,
        masks=masks,
        classes=masks.legend.source if masks else None,
    )
    return [Reading(layout, images=rows)]
