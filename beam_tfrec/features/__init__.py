"""Each kind of annotation, in one file that checks, encodes, decodes and draws it."""

from collections.abc import Iterable, Sequence

from beam_tfrec.features.boxes import Boxes
from beam_tfrec.features.feature import Feature, Record
from beam_tfrec.features.label import CoarseLabel, Label
from beam_tfrec.features.masks import Masks
from beam_tfrec.manifest import Class, Manifest
from beam_tfrec.model import Task

# In the order in which they are fitted. The first of a dataset's has its `classes`.
ALL = BOXES, MASKS, LABEL, COARSE_LABEL = Boxes(), Masks(), Label(), CoarseLabel()
OF_TASK: dict[Task, Feature] = {"detection": BOXES, "classification": LABEL}


def named(names: Iterable[str]) -> list[Feature]:
    wanted = set(names)
    return [feature for feature in ALL if feature.name in wanted]


def task_of(features: Sequence[Feature]) -> Task:
    return next((task for task, own in OF_TASK.items() if own in features), "images")


def of_dataset(manifest: Manifest) -> list[Feature]:
    stored = manifest.features if manifest.task != "table" else ()
    return [x for x in ALL if manifest.stored_key(next(iter(x.keys))) in stored]


def of_record(record: Record) -> list[Feature]:
    return [feature for feature in ALL if feature.is_in(record)]


def class_list(feature: Feature, manifest: Manifest) -> list[Class]:
    """The manifest's list that holds, or is to hold, a feature's classes."""
    if manifest.task and feature is OF_TASK.get(manifest.task):
        return manifest.classes
    others = {LABEL.name: manifest.image_classes, COARSE_LABEL.name: manifest.coarse_classes}
    return others.get(feature.name, [])


def classes_in(record: Record) -> list[tuple[int | None, str]]:
    """Those of its objects, or else of the whole image."""
    return next(filter(None, (feature.classes(record) for feature in OF_TASK.values())), [])
