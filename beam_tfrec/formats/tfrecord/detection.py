"""Which keys hold the image and its annotations, and which file names the classes."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace

from beam_tfrec.codecs import jpeg, png
from beam_tfrec.errors import DatasetError
from beam_tfrec.features import boxes, image, mask_pixels, segmentation
from beam_tfrec.features.feature import Record
from beam_tfrec.features.label import Label
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import class_lists, index_files, names, packed, shapes, text
from beam_tfrec.formats.shared.format import own_class_lists
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.tfrecord import records
from beam_tfrec.formats.tfrecord.layout import TfrecordLayout
from beam_tfrec.layout import Reading, flag_text, question
from beam_tfrec.model import File, Task
from beam_tfrec.options import Options
from beam_tfrec.splits import split_of_file
from beam_tfrec.storage.blobs import title

LABEL, LABEL_TEXT = Label.class_keys
_RECORDS_AS_EVIDENCE, _FILES_AS_EVIDENCE = 64, 4  # of a split in a folder
_LARGEST_LIST = 4 << 20  # a graph is a .pbtxt too
_TFDS_NAMES = ".labels.txt"


class _Evidence(NamedTuple):
    """What one record shows, without its pixels."""

    keys: frozenset[str]
    images: list[str]
    labels: dict[str, int]  # the keys that are commonly a label, with their lengths
    edges: list[tuple[float, ...]]
    classes: dict[str, list[tuple[int | None, str]]]  # of its boxes, and of its label
    mask_values: frozenset[int]


def image_keys(record: Record) -> list[str]:
    """Those that hold one image: a file, or as many bytes as the record's size has pixels."""

    def holds_image(key: str, values: Any) -> bool:
        if values[0].startswith((jpeg.SIGNATURE, png.SIGNATURE)):
            return True
        stored = image.decode(records.as_record(record.features, key))
        return key in records.spellings("image/encoded") or bool(
            stored and stored.is_raw and len(values[0]) > 255
        )

    single = (
        (key, x) for key, (type, x) in record.features.items() if type == "bytes" and len(x) == 1
    )
    return [key for key, values in single if holds_image(key, values)]


def _evidence(record: Record) -> _Evidence:
    found, mask_values = record.features, frozenset[int]()
    with contextlib.suppress(Rejection):
        if mask := record.first(segmentation.ENCODED):
            mask_values = frozenset(mask_pixels.decode(mask).values.tolist())
    usual = (x for x in (*records.spellings(LABEL), LABEL_TEXT) if x in found)
    images = [
        x for x in image_keys(record) if x not in (segmentation.ENCODED, *records.OBJECT_KEYS)
    ]
    edges = zip(*(found[x][1] if x in found else () for x in boxes.EDGES), strict=False)
    return _Evidence(
        frozenset(found),
        images,
        {x: len(found[x][1]) for x in usual if found[x][0] != "float" and x not in images},
        [box for box in edges if not isinstance(box[0], bytes)],
        {"boxes": record.classes(*boxes.CLASS_KEYS), "label": record.classes(LABEL, LABEL_TEXT)},
        mask_values,
    )


def _look(file: File) -> list[_Evidence]:
    stored = islice(records.read(file), _RECORDS_AS_EVIDENCE)
    return [_evidence(records.as_record(x.features)) for x in stored]


def _with_records(files: list[File]) -> list[File]:
    """Checkpoints and text are named `-00000-of-00001` too, so one of such a series has to show."""
    series = defaultdict(list)
    for file in files:
        shard = packed.SHARD.fullmatch(file.name)
        series[shard["stem"] if shard else file.name].append(file)

    def shows(file: File) -> bool:
        with contextlib.suppress(DatasetError):
            return "rec" in names.suffix(file.name) or any(records.read(file))
        return names.suffix(file.name) == "gz"

    return [file for own in series.values() if any(map(shows, own[:2])) for file in own]


def _some(files: list[File]) -> Iterator[File]:
    groups: dict[tuple[str, str | None], list[File]] = {}
    for file in sorted(files, key=lambda file: -file.size):
        groups.setdefault((names.folder_of(file.name), split_of_file(file.name)), []).append(file)
    return (file for group in groups.values() for file in group[:_FILES_AS_EVIDENCE])


def class_names(file: File, task: Task) -> dict[int, str]:
    """TFDS numbers its lines from 0 for any task, and may repeat a name."""
    if file.name.endswith(_TFDS_NAMES):
        return packed.numbered(text.lines(text.read_text(file)))
    return dict(class_lists.read_classes(file, task).entries)


def _class_list(
    used: set[Any], key: str, home: str, task: Task, tree: Tree, options: Options
) -> str | None:
    """The list that agrees with the records' ids and names."""
    if own := tree.input.find(f"{home}/{key.replace('/', '-')}{_TFDS_NAMES}".lstrip("/")):
        return own.name
    if options.classes or not used:
        return None
    is_named = any(name != str(id) for id, name in used)
    fitting: dict[frozenset[tuple[int, str]], File] = {}
    for file in (x for x in own_class_lists(tree) if x.size < _LARGEST_LIST):
        with contextlib.suppress(DatasetError):
            listed = class_names(file, task)
            known = {*listed.items(), *((None, name) for name in listed.values())}
            if used <= known if is_named else {id for id, _ in used if id >= 0} <= listed.keys():
                fitting.setdefault(frozenset(listed.items()), file)
    if len(fitting) > 1 and not is_named:
        answers = (
            (flag_text("classes", title(file.path)), f"They are {min(listed)[1]} and so on.")
            for listed, file in fitting.items()
        )
        raise question("The records have only class ids, and several lists may name them.", answers)
    return fitting[min(fitting, key=len)].name if fitting else None


def readings(files: list[File], tree: Tree, options: Options) -> list[Reading]:
    files = _with_records(files)
    looks = index_files.examine(list(_some(files)), _look)
    of_rows = {file for file, own in looks.items() if own and not any(x.images for x in own)}
    if not (seen := [x for file, own in looks.items() if file not in of_rows for x in own]):
        return []
    files = packed.one_dataset({file: () for file in files if file not in of_rows}, tree)
    keys = sorted({key for x in seen for key in x.keys})
    images = sorted({key for x in seen for key in x.images})
    image_key = packed.choose("image_column", options.image_column, images, keys) or ""
    mask = segmentation.ENCODED if any(x.mask_values for x in seen) else None
    edges = [box for x in seen for box in x.edges]
    labels = sorted({key for x in seen for key, length in x.labels.items() if length})
    labels = [key for key in (LABEL, LABEL_TEXT) if key in labels][:1] or labels
    # ImageNet's records have boxes, but only the whole image has a class.
    has_classes = any(x.classes["boxes"] for x in seen) or not (edges or labels)
    has_boxes = not mask and has_classes and boxes.EDGES[0] in keys
    label = (
        None
        if mask or has_boxes
        else packed.choose("label_column", options.label_column, labels, keys)
    )
    if edges and not (mask or has_boxes or label or options.label_column):
        answer = flag_text("label_column", packed.NO_COLUMN), "Write the images without them."
        raise question(f"{files[0].name} has boxes, but no {boxes.ID} or {boxes.NAME}.", [answer])
    layout = TfrecordLayout(
        splits=packed.splits_of(files, options),
        annotations=[file.name for file in files],
        image=image_key,
        label=label,
        multi_label=any(x.labels.get(label or "", 0) > 1 for x in seen),
        box_units=(shapes.units_of(edges) or "fractions") if has_boxes else None,
        mask=mask,
        binary_masks=frozenset().union(*(x.mask_values for x in seen)) == {0, 255},
    )
    used = {pair for x in seen for pair in x.classes["boxes" if has_boxes else "label"] if pair[1]}
    if mask:
        used = {(id, str(id)) for x in seen for id in x.mask_values - {255}}
    if layout.task != "images":
        home, key = names.folder_of(files[0].name), label or "objects/label"
        layout = replace(layout, classes=_class_list(used, key, home, layout.task, tree, options))
    return [Reading(layout)]
