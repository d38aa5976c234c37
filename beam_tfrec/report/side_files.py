"""The small files that trainers read beside the shards."""

from collections.abc import Iterator

from google.protobuf import text_encoding

from beam_tfrec import folder
from beam_tfrec.manifest import Class, Manifest, as_json
from beam_tfrec.report import tfds


def label_map(classes: list[Class]) -> str:
    escaped = ((x.id, text_encoding.CEscape(x.name, as_utf8=True)) for x in classes)
    return "".join(f'item {{\n  id: {id}\n  name: "{name}"\n}}\n' for id, name in escaped)


def class_names(classes: list[Class]) -> str:
    """A line for each class, whatever its name holds."""
    return "".join(" ".join(x.name.splitlines()) + "\n" for x in classes)


def side_files(manifest: Manifest) -> Iterator[tuple[str, bytes]]:
    if manifest.task in ("detection", "classification", "segmentation"):
        yield folder.LABEL_MAP, label_map(manifest.classes).encode()
        yield folder.CLASS_NAMES, class_names(manifest.classes).encode()
    if manifest.settings["compression"] == "none":  # TFDS reads no gzipped shards
        yield folder.TFDS_INFO, as_json(tfds.dataset_info(manifest))
        yield folder.TFDS_FEATURES, as_json(tfds.features(manifest))
