"""Each kind of annotation, in one file that checks, encodes, decodes and draws it."""

from collections.abc import Iterable, Sequence

from beam_tfrec.features.boxes import Boxes
from beam_tfrec.features.feature import Feature, Record
from beam_tfrec.features.keypoints import Keypoints
from beam_tfrec.features.label import CoarseLabel, Label
from beam_tfrec.features.labels import Labels
from beam_tfrec.features.masks import Masks
from beam_tfrec.features.segmentation import Segmentation
from beam_tfrec.manifest import Class, Manifest
from beam_tfrec.model import Task

# In the order in which they are fitted. The first of a dataset's has its `classes`.
BOXES, MASKS, KEYPOINTS, SEGMENTATION = Boxes(), Masks(), Keypoints(), Segmentation()
LABEL, LABELS, COARSE_LABEL = Label(), Labels(), CoarseLabel()
ALL = BOXES, MASKS, KEYPOINTS, SEGMENTATION, LABEL, LABELS, COARSE_LABEL
OF_TASK: dict[Task, Feature] = {
    "detection": BOXES,
    "segmentation": SEGMENTATION,
    "classification": LABEL,
}


def named(names: Iterable[str]) -> list[Feature]:
    wanted = set(names)
    return [feature for feature in ALL if feature.name in wanted]


def task_of(features: Sequence[Feature]) -> Task:
    lists = {feature.classes_of for feature in features}
    return next((task for task, own in OF_TASK.items() if own.name in lists), "images")


def of_dataset(manifest: Manifest) -> list[Feature]:
    def is_stored(feature: Feature) -> bool:
        name, key = next(iter(feature.keys.items()))
        stored = manifest.features.get(manifest.stored_key(name))
        return stored is not None and stored.is_list == key.is_list

    return list(filter(is_stored, ALL)) if manifest.task != "table" else []


def of_record(record: Record) -> list[Feature]:
    return [feature for feature in ALL if feature.is_in(record)]


def class_list(feature: Feature, manifest: Manifest) -> list[Class]:
    """The manifest's list that holds, or is to hold, a feature's classes."""
    if manifest.task == task_of([feature]) != "images":
        return manifest.classes
    others = {
        LABEL.name: manifest.image_classes,
        COARSE_LABEL.name: manifest.coarse_classes,
        SEGMENTATION.name: manifest.mask_classes,
    }
    return others.get(feature.classes_of, [])


def classes_in(record: Record) -> list[tuple[int | None, str]]:
    """Those of its objects, or else of the whole image."""
    return next(filter(None, (feature.classes(record) for feature in OF_TASK.values())), [])
