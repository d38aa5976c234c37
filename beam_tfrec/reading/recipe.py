"""What a sample is made of, whichever framework takes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from beam_tfrec import features, folder
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features.boxes import CROWD
from beam_tfrec.features.feature import Feature, Tensors
from beam_tfrec.manifest import Key
from beam_tfrec.reading.arguments import require, require_one_of, shaping_for
from beam_tfrec.reading.catalog import Catalog, Path, read_catalog
from beam_tfrec.reading.columns import columns_of
from beam_tfrec.reading.fitting import Canvas

SIDES = "image/height", "image/width"
_MOST_UNUSED_IDS = 100_000


def dataset_at(path: Path, reader: str) -> Catalog:
    catalog = read_catalog(path)
    if catalog.task is None:
        raise DatasetError(
            f"{catalog.path} is no folder with a {folder.MANIFEST}, which {reader} needs. "
            "beam_tfrec.Records reads any TFRecord file."
        )
    return catalog


def _common_size(catalog: Catalog) -> tuple[int, int] | None:
    """The height and width of every image, if they are all alike."""
    (height, tallest), (width, widest) = catalog.range("height"), catalog.range("width")
    return (height, width) if (height, width) == (tallest, widest) else None


def _checked_keys(catalog: Catalog, keys: Sequence[str], label: str | None) -> list[str]:
    """The stored keys to give beside the label, and beside an image's own."""
    require(
        isinstance(keys, Iterable) and not isinstance(keys, str), "keys", keys, "a list of keys"
    )
    keys, columns = list(keys), columns_of(catalog)
    for key in keys:
        require_one_of("keys", key, catalog.features)
    if label is not None:
        require(columns, "label", label, "a table, or images with columns, to take it from")
        require_one_of("label", label, columns)
    if catalog.task == "table":
        return [key for key in keys or columns if key != label]
    if catalog.task == "images" and label is None:
        keys = keys or columns
    given = ("image", *(("label",) if catalog.task == "classification" else ()))
    for key in set(given).intersection([*keys, label]):
        raise UsageError(f"A sample has its own {key!r}: rename that column with --rename_keys.")
    return keys


class Recipe:
    """A reader's arguments, checked against the dataset."""

    def __init__(
        self, catalog: Catalog, arguments: Mapping[str, Any], keys: Sequence[str], label: str | None
    ) -> None:
        self.catalog, self.label, self.is_table = catalog, label, catalog.task == "table"
        self.keys = _checked_keys(catalog, keys, label)
        # Whoever asks which objects are crowds means to deal with them.
        crowds = {"crowds": True} if catalog.stored_key(CROWD) in self.keys else {}
        self.shaping = shaping = shaping_for(catalog, arguments, crowds)
        self.common_size = None if self.is_table else _common_size(catalog)
        canvas = shaping.canvas()
        self.canvas = None if self.common_size and canvas == Canvas(self.common_size) else canvas
        self.is_random = self.canvas is not None and self.canvas.random
        self.features = features.of_dataset(catalog)[: 1 if shaping.counts_lines else None]
        self.is_raw = catalog.settings.get("image_encoding") in ("raw", "int64")
        renamed = catalog.settings.get("rename_keys") or {}
        standard = {new: old for old, new in renamed.items()}
        self.extras = [standard.get(key, key) for key in (*self.keys, *filter(None, [label]))]
        self.needs = [*self.extras, *(key for x in self.features for key in x.needs(shaping))]

    def stored_features(self, *more: str) -> dict[str, Key]:
        """Only those that are needed."""
        keys = [*self.needs, *more]
        if not self.is_table:
            keys += ["image/encoded", *(() if self.common_size else SIDES)]
        return {x: self.catalog.features[x] for x in map(self.catalog.stored_key, keys)}

    def under_standard_keys(self, stored: Tensors) -> Tensors:
        renamed = self.catalog.settings.get("rename_keys") or {}
        return stored | {old: stored[new] for old, new in renamed.items() if new in stored}

    def class_ids(self, feature: Feature) -> list[int]:
        """In the order of `classes.txt`."""
        return [x.id for x in features.class_list(feature, self.catalog)]

    def class_names(self) -> Sequence[str] | Mapping[int, str]:
        """The name of each label. A list, unless ids lie too far apart for one."""
        names = {x.id: x.name for x in self.catalog.classes}
        if self.shaping.counts_lines and self.catalog.task != "segmentation":
            return list(names.values())
        if self.catalog.task == "detection":
            names = {0: "background"} | names
        if (count := max(names, default=-1) + 1) - len(names) > _MOST_UNUSED_IDS:
            return names
        return [names.get(id, f"<unused {id}>") for id in range(count)]

    def pair(self, sample: Tensors) -> tuple[Any, Any]:
        """The input and the target."""
        if self.label is not None:
            inputs = self.keys if self.is_table else ["image", *self.keys]
            given = {key: sample[key] for key in inputs}
            return given if self.is_table or self.keys else sample["image"], sample[self.label]
        targets = {key: x for key, x in sample.items() if key != "image"}
        is_single = targets.keys() in ({"label"}, {"mask"}, {"boxes"})
        return sample["image"], next(iter(targets.values())) if is_single else targets


@dataclass(frozen=True)
class Trace:
    """How a reader's samples came about, so that scoring can retrace it."""

    recipe: Recipe
    splits: list[str]
    in_order: bool  # whether it gives every record, as they are stored
