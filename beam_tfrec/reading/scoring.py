"""A detector's boxes, taken back to the stored images and scored as COCO scores them."""

import contextlib
import copy
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from beam_tfrec import features
from beam_tfrec.errors import UsageError
from beam_tfrec.features.boxes import edges_of
from beam_tfrec.features.feature import Record
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import whole_split
from beam_tfrec.reading.export.coco import Json, objects_of, size_of
from beam_tfrec.reading.fitting import Array, moved_boxes
from beam_tfrec.reading.opened import read_shard
from beam_tfrec.reading.recipe import Recipe, Trace

Prediction = Mapping[str, Any]
Predictions = Prediction | Iterable[Prediction]
_TO_CORNERS: dict[str, Callable[..., Sequence[Array]]] = {
    "xyxy": lambda x0, y0, x1, y1: (x0, y0, x1, y1),
    "yxyx": lambda y0, x0, y1, x1: (x0, y0, x1, y1),
    "xywh": lambda x, y, w, h: (x, y, x + w, y + h),
    "center_xywh": lambda x, y, w, h: (x - w / 2, y - h / 2, x + w / 2, y + h / 2),
}
_MOST_DETECTIONS = 100  # of a class in an image, as COCO has it
_SAMPLES_TRIED = 20


class _Found(NamedTuple):
    """In one image."""

    boxes: Array
    labels: Array
    scores: Array


def _array(value: Any) -> Array:
    """Of any framework's tensor, on any device."""
    return np.asarray(value.tolist() if hasattr(value, "tolist") else value, np.float64)


def _by_image(predictions: Predictions) -> Iterator[_Found]:
    for given in [predictions] if isinstance(predictions, Mapping) else predictions:
        if not isinstance(given, Mapping) or not {"boxes", "labels"} <= given.keys():
            raise UsageError("A prediction is a dict of boxes, labels, and scores or confidence.")
        boxes, labels = _array(given["boxes"]), _array(given["labels"])
        scores = _array(given.get("scores", given.get("confidence", np.ones(labels.shape))))
        if boxes.size != 4 * labels.size or scores.shape != labels.shape:
            raise UsageError("A prediction needs four numbers and a score for each of its labels.")
        found = _Found(boxes.reshape(*labels.shape, 4), labels.astype(np.int64), scores)
        yield from map(_Found, *found) if labels.ndim > 1 else [found]


def _transform_moves_boxes(dataset: Any) -> bool:
    if not (transform := getattr(dataset, "transform", None)):
        return False
    plain = copy.copy(dataset)
    plain.transform = None
    for position in range(min(len(dataset), _SAMPLES_TRIED)):
        image, target = plain[position]
        before = target["boxes"].tolist()
        if transform(image, target)[1]["boxes"].tolist() != before:
            return True
    return False


def _trace(dataset: Any) -> Trace:
    trace = getattr(dataset, "trace", None)
    if not isinstance(trace, Trace) or trace.recipe.catalog.task != "detection":
        raise UsageError("Scoring takes a detection dataset just as load or TorchDataset gave it.")
    if not trace.in_order:
        raise UsageError("Scoring needs the images in stored order: shuffle=False, and no worker.")
    if trace.recipe.is_random or _transform_moves_boxes(dataset):
        raise UsageError(
            "Scoring has to retrace how each image was fitted, so give image_size and fit, "
            "with no random shorter_side and no transform that moves boxes."
        )
    return trace


def _images(trace: Trace, predictions: Predictions) -> Iterator[tuple[Record, _Found]]:
    catalog, found = trace.recipe.catalog, list(_by_image(predictions))
    split = whole_split(catalog, *trace.splits)
    if len(found) != split.examples:
        raise UsageError(
            f"There are predictions for {len(found):,} images, and the dataset has "
            f"{split.examples:,}. Give one epoch's, with no drop_remainder."
        )
    records = (x for shard in split.shards for x in read_shard(catalog, shard))
    return zip((Record(values.parse(x), catalog) for x in records), found, strict=True)


class _Way(NamedTuple):
    """From fractions of a stored image to fractions of what the model saw."""

    size: Array  # the stored width and height
    scale: Array
    shift: Array

    @classmethod
    def of(cls, record: Record, recipe: Recipe) -> "_Way":
        size, canvas = np.array(size_of(record)), recipe.canvas
        if not canvas:
            return cls(size, np.ones(2), np.zeros(2))
        return cls(size, *canvas.motion(np, size[::-1], canvas.place(np, size[::-1])))

    def back(self, boxes: Array) -> Array:
        """Corners as COCO's left, top, width and height, in stored pixels."""
        corners = ((boxes.reshape(-1, 2, 2) - self.shift) / self.scale).clip(0, 1) * self.size
        return np.hstack([corners[:, 0], corners[:, 1] - corners[:, 0]])


def _results(recipe: Recipe, record: Record, found: _Found) -> Iterator[Json]:
    shaping, way = recipe.shaping, _Way.of(record, recipe)
    boxes = np.stack(_TO_CORNERS[shaping.box_order](*found.boxes.T), axis=1)
    if shaping.box_units == "pixels":
        boxes /= np.tile(recipe.canvas.size[::-1] if recipe.canvas else way.size, 2)
    listed = recipe.class_ids(features.BOXES)
    ids = dict(enumerate(listed)) if shaping.counts_lines else {id: id for id in listed}
    rows = way.back(boxes.clip(0, 1)).tolist(), found.labels.tolist(), found.scores.tolist()
    for box, label, confidence in zip(*rows, strict=True):
        if label in ids and box[2] > 0 and box[3] > 0:  # the rest is padding
            yield {"category_id": ids[label], "bbox": box, "score": confidence}


def _truth(recipe: Recipe, record: Record) -> Iterator[Json]:
    """As `export` writes it; but after a crop, only what the model could see."""
    objects = objects_of(record)
    if not recipe.canvas or recipe.canvas.fit != "crop":
        yield from objects
        return
    way, edges = _Way.of(record, recipe), np.array(edges_of(record), np.float32)
    boxes, in_sight = moved_boxes(np, edges, way.scale, way.shift)
    for whole, box, is_seen in zip(objects, way.back(boxes).tolist(), in_sight, strict=True):
        if is_seen:
            part = math.prod(box[2:]) / math.prod(whole["bbox"][2:])
            yield whole | {"bbox": box, "area": whole["area"] * part}


def coco_results(dataset: Any, predictions: Predictions) -> list[Json]:
    """The predictions as COCO's results, which match the annotations that `export` writes.

    The arguments are those of `score`.
    """
    trace = _trace(dataset)
    return [
        {"image_id": int(record.first("image/source_id")), **result}
        for record, found in _images(trace, predictions)
        for result in _results(trace.recipe, record, found)
    ]


def _indexed(by_image: list[list[Json]], class_ids: list[int]) -> COCO:
    objects = ({"image_id": n, **x} for n, own in enumerate(by_image) for x in own)
    coco: Any = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(len(by_image))],
        "categories": [{"id": id} for id in class_ids],
        "annotations": [
            {"id": id, "area": math.prod(x["bbox"][2:]), **x} for id, x in enumerate(objects, 1)
        ],
    }
    coco.createIndex()
    return coco


def _mean(values: Array) -> float:
    """COCO has -1 where there is nothing to find."""
    return float(known.mean()) if (known := values[values >= 0]).size else math.nan


def score(dataset: Any, predictions: Predictions) -> dict[str, Any]:
    """COCO's average precision of a detector's boxes.

    Args:
        dataset: What `load` or `TorchDataset` gave, not shuffled.
        predictions: Dicts of `boxes`, `labels`, and `scores` or `confidence`, each for an image or
            a batch, in the dataset's order. Boxes and labels are as the dataset gives its own.

    Returns:
        `AP`, `AP50`, `AP75`, `AP_small`, `AP_medium`, `AP_large`, `AR`, and `classes`, the AP of
        each by name. Each is from 0 to 1, or NaN where there is no such object.
    """
    trace, truth, results = _trace(dataset), [], []
    recipe, classes = trace.recipe, trace.recipe.catalog.classes
    for record, found in _images(trace, predictions):
        truth.append(list(_truth(recipe, record)))
        results.append(list(_results(recipe, record, found)))
    ids = recipe.class_ids(features.BOXES)
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_indexed(truth, ids), _indexed(results, ids), "bbox")
        evaluation.params.maxDets = [max(_MOST_DETECTIONS, *map(len, truth))]
        evaluation.evaluate()
        evaluation.accumulate()
    # By threshold of overlap, recall, class and size. The first size is all.
    precision = evaluation.eval["precision"][..., 0]
    sizes = enumerate(("AP", "AP_small", "AP_medium", "AP_large"))
    return {
        **{name: _mean(precision[..., size]) for size, name in sizes},
        "AP50": _mean(precision[0, ..., 0]),
        "AP75": _mean(precision[5, ..., 0]),
        "AR": _mean(evaluation.eval["recall"][..., 0, 0]),
        "classes": {x.name: _mean(precision[..., n, 0]) for n, x in enumerate(classes)},
    }
