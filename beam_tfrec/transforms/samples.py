"""The steps that `WriteDataset` takes inside each part, one `Sample` an element.

They are for pipelines that look at the pixels, or that end in a sink of their own.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsSingleton, TaggedOutput
from msgspec.structs import replace

from beam_tfrec import features
from beam_tfrec.engine import shuffle
from beam_tfrec.engine.users_samples import checked
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features.feature import Feature
from beam_tfrec.features.schema import Schema
from beam_tfrec.features.validation import validate
from beam_tfrec.model import Finding, Sample
from beam_tfrec.options import Options, parse_options
from beam_tfrec.transforms import provenance
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import Workers


def _in_order(group: tuple[int, Iterable[Sample]], seed: int, parts: int) -> Iterator[Sample]:
    part, samples = group
    ordered = sorted(samples, key=lambda x: (shuffle.sample_key(x, seed), x.source, x.splits))
    for position, sample in enumerate(ordered):
        yield replace(sample, source_id=shuffle.source_id(part, parts, position))


class ShuffleSamples(beam.PTransform):
    """Deals samples to `parts` groups by a seeded hash, sorts each, and numbers them.

    Put it before `ValidateSamples`, so that references are shuffled and not images.
    """

    def __init__(self, seed: int = 0, parts: int = 64) -> None:
        super().__init__()
        self._seed, self._parts = seed, parts

    def expand(self, samples: Any) -> Any:
        seed, parts = self._seed, self._parts
        keyed = samples | "Key" >> beam.Map(
            lambda sample: (shuffle.part_of(shuffle.sample_key(sample, seed), parts), sample)
        ).with_output_types(tuple[int, Any])
        return keyed | beam.GroupByKey() | "Sort" >> beam.FlatMap(_in_order, seed, parts)


def _features_of(sample: Sample, *, masks: bool) -> list[Feature]:
    """With no census to tell, a sample that has no label is one of detection."""
    own = (feature.name for feature in features.ALL if feature.is_on(sample))
    is_unlabelled = sample.label is None and sample.labels is None
    return features.named([*own, *["boxes"] * is_unlabelled, *["masks"] * masks])


def _validate(given: Sample, options: Options, workers: Workers) -> Iterator[Any]:
    sample = checked(given)
    if not sample.fate:
        sample = validate(sample, _features_of(sample, masks=options.masks), options)
    if sample.fate:
        yield TaggedOutput(
            "rest", workers.pack([replace(sample, splits=sample.splits or ("train",))])
        )
    else:
        yield sample
    yield from (TaggedOutput("issues", finding) for finding in sample.reasons)


class Validated(NamedTuple):
    samples: beam.PCollection[Sample]
    issues: beam.PCollection[Finding]


class ValidateSamples(beam.PTransform):
    """Loads and checks each image, and makes box edges fractions. Takes `convert`'s options."""

    def __init__(self, format: str | None = None, **options: object) -> None:
        super().__init__()
        self._options = parse_options(format, options)

    def expand(self, samples: Any) -> Any:
        options, workers = self._options, Workers()
        done = samples | step(_validate, options, workers, main=Any, issues=Any, rest=bytes)
        provenance.attach(provenance.Provenance(done.main, done.rest, None, options, workers))
        return Validated(done.main, done.issues)


def _own_extra(sample: Sample, options: Options) -> bytes:
    """Typed by this sample's values alone."""
    from beam_tfrec.engine import extras
    from beam_tfrec.tables.schema import feature_types

    columns = feature_types(extras.kinds([sample], options), options, [])
    [extra] = extras.encode([sample], columns, options)
    if isinstance(extra, str):
        raise DatasetError(f"The `extra` of {sample.title}: {extra}.")
    return extra


def _build(sample: Sample, ids: Mapping[str, int], options: Options) -> bytes:
    if sample.image is None or not sample.source_id:
        raise UsageError("BuildExamples needs samples from ShuffleSamples and ValidateSamples.")
    names = tuple(feature.name for feature in _features_of(sample, masks=options.masks))
    read: Schema = getattr(ids, "schema", Schema())
    schema = dataclasses.replace(
        read,
        annotations=tuple(x.name for x in features.named((*read.annotations, *names))),
        ids=read.ids or {name: dict(ids) for name in names},
        has_original_ids=read.has_original_ids or sample.original_id is not None,
        rename_keys=options.rename_keys or read.rename_keys,
    )
    try:
        values = schema.encode(sample)
    except KeyError as name:
        raise DatasetError(f"{sample.title} has the class {name}, which has no id.") from None
    options = dataclasses.replace(options, rename_keys=schema.rename_keys)
    return schema.serialize(values, _own_extra(sample, options) if sample.extra else b"")


class BuildExamples(beam.PTransform):
    """Serialized `tf.train.Example`s. `classes` is `ReadSamples`' own, or a dict of name to id."""

    def __init__(self, classes: Any, **options: object) -> None:
        """It takes `masks`, `rename_keys` and `schema`."""
        super().__init__()
        self._classes, self._options = classes, parse_options(None, options)

    def expand(self, samples: Any) -> Any:
        ids = self._classes if isinstance(self._classes, dict) else AsSingleton(self._classes)
        return samples | beam.Map(_build, ids, self._options)
