"""The features of an image's record."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import astuple

from beam_tfrec.codecs.example import Features, FeatureType
from beam_tfrec.errors import UsageError
from beam_tfrec.model import Box, Image, Sample
from beam_tfrec.options import Options

FeatureTypes = dict[str, dict[str, Any]]  # as the manifest has them
DIGEST_KEY = "image/key/sha256"
_Columns = dict[str, tuple[FeatureType, Sequence[Any]]]


def _image_features(sample: Sample) -> _Columns:
    image = sample.image
    assert image is not None, "validation loads the image"
    features: _Columns = {
        "image/encoded": ("int64", image.data)
        if image.format == "int64"
        else ("bytes", (image.data,)),
        "image/format": ("bytes", (image.format.encode(),)),
        "image/height": ("int64", (image.height,)),
        "image/width": ("int64", (image.width,)),
        "image/channels": ("int64", (image.channels,)),
        "image/filename": ("bytes", (sample.filename.encode(),)),
        "image/source_id": ("bytes", (b"%d" % sample.source_id,)),
        DIGEST_KEY: ("bytes", (hashlib.sha256(image.data).hexdigest().encode(),)),
    }
    if image.format in ("raw", "int64"):
        features["image/shape"] = "int64", (image.height, image.width, image.channels)
    if sample.original_id is not None:
        features["image/original_id"] = "bytes", (sample.original_id.encode(),)
    return features


def image_features(
    sample: Sample,
    ids: Mapping[str, int],
    coarse_ids: Mapping[str, int] | None = None,
    *,
    masks: bool = False,
) -> _Columns:
    """The features of a validated sample."""
    features = _image_features(sample)
    if sample.label is not None:
        features["image/class/label"] = "int64", (ids[sample.label],)
        features["image/class/text"] = "bytes", (sample.label.encode(),)
        if coarse_ids:
            coarse = [sample.coarse_label] if sample.coarse_label else []
            features["image/class/coarse_label"] = "int64", [coarse_ids[x] for x in coarse]
            features["image/class/coarse_text"] = "bytes", [x.encode() for x in coarse]
        return features
    boxes = sample.boxes
    names, xmin, ymin, xmax, ymax, difficult, truncated, views, crowd, areas, pngs = (
        zip(*map(astuple, boxes), strict=True) if boxes else [()] * len(Box.__struct_fields__)
    )
    features |= {
        "image/object/bbox/xmin": ("float", xmin),
        "image/object/bbox/xmax": ("float", xmax),
        "image/object/bbox/ymin": ("float", ymin),
        "image/object/bbox/ymax": ("float", ymax),
        "image/object/class/text": ("bytes", list(map(str.encode, names))),
        "image/object/class/label": ("int64", list(map(ids.__getitem__, names))),
        "image/object/area": ("float", areas),
        "image/object/is_crowd": ("int64", bytes(crowd)),
        "image/object/difficult": ("int64", bytes(difficult)),
        "image/object/truncated": ("int64", bytes(truncated)),
        "image/object/view": ("bytes", list(map(str.encode, views))),
    }
    if masks:
        features["image/object/mask"] = "bytes", pngs
    return features


def image_feature_types(options: Options, coarse_ids: Mapping[str, int]) -> FeatureTypes:
    """The type of each feature, read off a blank record so that the two cannot disagree."""
    blank = Sample(
        "",
        image=Image(b"", options.image_encoding, 0, 0, 0),
        label="" if options.task == "classification" else None,
        original_id="" if options.format == "coco" else None,
    )
    features = image_features(blank, {"": 0}, coarse_ids, masks=options.masks)
    return {
        key: {"type": kind, "list": len(values) != 1 and "/class/coarse" not in key}
        for key, (kind, values) in features.items()
    }


def renamed(features: Features, names: Mapping[str, str] | None) -> Features:
    return {names.get(key, key): value for key, value in features.items()} if names else features


def renamed_types(types: FeatureTypes, names: Mapping[str, str] | None) -> FeatureTypes:
    names = names or {}
    if unknown := names.keys() - types.keys():
        raise UsageError(
            f"--rename_keys: there is no key {min(unknown)}. The keys are {', '.join(types)}."
        )
    result = {names.get(key, key): kind for key, kind in types.items()}
    if len(result) < len(types):
        raise UsageError("--rename_keys gives two features the same key.")
    return dict(sorted(result.items()))
