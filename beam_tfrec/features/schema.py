"""What every record of a dataset holds, and a sample as such a record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from beam_tfrec import features
from beam_tfrec.codecs import example
from beam_tfrec.codecs.example import Features
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features import image
from beam_tfrec.features.feature import Feature
from beam_tfrec.manifest import Key
from beam_tfrec.model import Sample, Task


@dataclass(frozen=True)
class Schema:
    task: Task = "images"
    annotations: tuple[str, ...] = ()  # the names of its features
    optional: tuple[str, ...] = ()  # those of them that some samples lack
    ids: dict[str, dict[str, int]] = field(default_factory=dict)  # by feature, then class
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)  # a table's, or `extra`'s
    image_encoding: str = "original"
    has_original_ids: bool = False
    rename_keys: Mapping[str, str] | None = None

    @cached_property
    def features(self) -> list[Feature]:
        return features.named(self.annotations)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "features"}

    @property
    def main_ids(self) -> dict[str, int]:
        """Those of the boxes if there are any, and else those of the label."""
        return self.ids.get(self.annotations[0], {}) if self.annotations else {}

    def _standard_keys(self) -> dict[str, Key]:
        keys = {}
        if self.task != "table":
            keys = image.keys(self.image_encoding, has_original_ids=self.has_original_ids)
        for feature in self.features:
            is_optional = feature.name in self.optional
            keys |= {
                x: replace(y, optional=is_optional and not y.is_list)
                for x, y in feature.keys.items()
            }
        if taken := keys.keys() & self.columns.keys():
            raise DatasetError(
                f"A sample's `extra` has the key {min(taken)}, which is the image's."
            )
        return keys | msgspec.convert(self.columns, dict[str, Key])

    def keys(self) -> dict[str, Key]:
        """As they are stored."""
        standard, names = self._standard_keys(), self.rename_keys or {}
        if unknown := names.keys() - standard.keys():
            known = ", ".join(standard)
            raise UsageError(
                f"--rename_keys: there is no key {min(unknown)}. The keys are {known}."
            )
        stored = {names.get(name, name): key for name, key in standard.items()}
        if len(stored) < len(standard):
            raise UsageError("--rename_keys gives two features the same key.")
        return dict(sorted(stored.items()))

    def encode(self, sample: Sample) -> Features:
        """A validated sample's values, under their standard keys and without its `extra`."""
        values = dict(image.encode(sample, has_original_ids=self.has_original_ids))
        for feature in self.features:
            values |= feature.encode(sample, self.ids.get(feature.name, {}))
        return values

    def serialize(self, values: Features, extra: bytes = b"") -> bytes:
        """The record. `extra` is an Example of the sample's own columns."""
        if names := self.rename_keys:
            values = {names.get(key, key): value for key, value in values.items()}
        # Two messages in a row parse as one, and Examples of different keys as their union.
        record = example.serialize(values)
        if not extra:
            return record
        merged: bytes = example.Example.FromString(record + extra).SerializeToString(
            deterministic=True
        )
        return merged
