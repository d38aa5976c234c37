"""The metadata with which `tfds.builder_from_directory` reads the shards."""

import json
from collections.abc import Sequence
from typing import Any

from beam_tfrec.features import class_list, of_dataset
from beam_tfrec.manifest import Class, Key, Manifest

Json = dict[str, Any]

_PACKAGE = "tensorflow_datasets.core.features"
_DTYPES = {"bytes": "string", "float": "float32", "int64": "int64"}
_UNKNOWN = -1
_MOST_UNUSED_IDS = 100_000


def _feature(python_class: str, **content: Json) -> Json:
    return {"pythonClassName": f"{_PACKAGE}.{python_class}", **content}


def _tensor(dtype: str, shape: Sequence[int], encoding: str = "none") -> Json:
    content = {"shape": {"dimensions": list(shape)}, "dtype": dtype, "encoding": encoding}
    return _feature("tensor_feature.Tensor", tensor=content)


def _image(channels: int) -> Json:
    content = {"shape": {"dimensions": [_UNKNOWN, _UNKNOWN, channels]}, "dtype": "uint8"}
    return _feature("image_feature.Image", image=content)


def _sequence(feature: Json) -> Json:
    return _feature("sequence_feature.Sequence", sequence={"feature": feature, "length": _UNKNOWN})


def _class_label(classes: list[Class]) -> Json:
    """TFDS has a name for every number up to the largest id, and they have to differ."""
    names = {x.id: x.name for x in classes}
    count = max(names, default=0) + 1
    content: Json = {"num_classes": count}
    if count - len(names) <= _MOST_UNUSED_IDS:
        listed = [names.get(id, f"<unused {id}>") for id in range(count)]
        content = {"names": listed} if len(set(listed)) == count else content
    # Only this form holds the names. The usual one has them in a further file, stripped of spaces.
    return _feature("class_label_feature.ClassLabel", jsonFeature={"json": json.dumps(content)})


def _as_stored(key: Key) -> Json:
    length = _UNKNOWN if key.length is None else key.length
    return _tensor(_DTYPES[key.type], [length] if key.is_list or key.optional else [])


def _pixels(manifest: Manifest) -> Json:
    splits, encoding = manifest.splits.values(), manifest.settings["image_encoding"]
    height, width, channels = (
        {x for split in splits for x in split.ranges[subject]}
        for subject in ("height", "width", "channels")
    )
    if encoding not in ("raw", "int64"):
        return _image(1 if channels == {1} else 3)
    # TFDS cannot take a shape from other features, so images of several sizes stay flat.
    shape = [*height, *width, *channels] if len(height) == len(width) == 1 else [_UNKNOWN]
    return _tensor("uint8", shape, "bytes" if encoding == "raw" else "none")


def features(manifest: Manifest) -> Json:
    """`features.json`: every feature under its stored key, with images and labels as such."""
    described = {key: _as_stored(feature) for key, feature in manifest.features.items()}
    if manifest.task != "table":
        described[manifest.stored_key("image/encoded")] = _pixels(manifest)
    for feature in of_dataset(manifest):
        if feature.class_keys:
            name = manifest.stored_key(feature.class_keys[0])
            label, key = _class_label(class_list(feature, manifest)), manifest.features[name]
            described[name] = _sequence(label) if key.is_list or key.optional else label
    return _feature("features_dict.FeaturesDict", featuresDict={"features": described})


def dataset_info(manifest: Manifest) -> Json:
    """`dataset_info.json`. Its name is the format's, as the bytes may not depend on any path."""
    info: Json = {
        "name": manifest.settings["format"],
        "version": "1.0.0",
        "fileFormat": "tfrecord",
        "splits": [
            {
                "name": name,
                "numBytes": split.size,
                "shardLengths": [shard.examples for shard in split.shards],
                "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
            }
            for name, split in manifest.splits.items()
        ],
    }
    if manifest.task == "classification":
        keys = (manifest.stored_key(key) for key in ("image/encoded", "image/class/label"))
        info["supervisedKeys"] = {"tuple": {"items": [{"featureKey": key} for key in keys]}}
    return info
