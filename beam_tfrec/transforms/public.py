"""Transforms for users' own pipelines. Each takes or gives one `Sample` an element."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.pvalue import AsIter, AsSingleton, TaggedOutput
from msgspec.structs import replace

from beam_tfrec.codecs import example
from beam_tfrec.engine import shuffle
from beam_tfrec.engine.census import Census
from beam_tfrec.engine.placement import place
from beam_tfrec.engine.plan import Plan, plan_records
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features import records
from beam_tfrec.features.validation import validate
from beam_tfrec.formats.shared.base import Format
from beam_tfrec.model import Finding, Sample
from beam_tfrec.options import Options, parse_options
from beam_tfrec.transforms.read import ITEMS, Read
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import Workers


class Dataset(NamedTuple):
    samples: beam.PCollection[Sample]  # each in one split, which is `sample.splits[0]`
    issues: beam.PCollection[Finding]
    classes: beam.PCollection[dict[str, int]]  # one element: the id of each class


class Validated(NamedTuple):
    samples: beam.PCollection[Sample]
    issues: beam.PCollection[Finding]


def _plan(layout: Format, censuses: Iterable[Census]) -> Iterator[Any]:
    plan = plan_records(layout, reduce(Census.merge, censuses, Census()))
    if plan.failure:
        raise DatasetError(plan.failure)
    yield plan
    yield TaggedOutput("classes", plan.ids)
    yield from (TaggedOutput("issues", found) for found in plan.findings)


def _place(batch: bytes, plan: Plan, options: Options) -> Iterator[Any]:
    items = Workers().unpack(batch, ITEMS)
    issues = [item for item in items if isinstance(item, Finding)]
    for sample, split in place((x for x in items if isinstance(x, Sample)), plan, options):
        if sample.fate:
            issues += sample.reasons
        else:
            yield replace(sample, splits=(split,))
    yield from (TaggedOutput("issues", found) for found in issues)


class ReadSamples(beam.PTransform):
    """Lists and parses an image dataset, and reads no image. Takes `convert`'s input options."""

    def __init__(self, format: str = "voc", **options: object) -> None:
        super().__init__()
        self._options = parse_options(format, options)
        if self._options.task == "table":
            raise UsageError("A table has no samples to transform: use beam_tfrec.convert.")

    def expand(self, begin: Any) -> Dataset:
        found = begin | Read(self._options, Workers())
        planned = found.layout | "Plan" >> step(
            _plan, AsIter(found.censuses), main=Any, classes=Any, issues=Any
        )
        placed = found.batches | "Place" >> step(
            _place, AsSingleton(planned.main), self._options, main=Any, issues=Any
        )
        issues = (planned.issues, placed.issues) | beam.Flatten()
        return Dataset(placed.main, issues, planned.classes)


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

    def expand(self, samples: beam.PCollection[Sample]) -> beam.PCollection[Sample]:
        seed, parts = self._seed, self._parts
        keyed = samples | "Key" >> beam.Map(
            lambda sample: (shuffle.part_of(shuffle.sample_key(sample, seed), parts), sample)
        ).with_output_types(tuple[int, Any])
        return keyed | beam.GroupByKey() | "Sort" >> beam.FlatMap(_in_order, seed, parts)


def _validate(sample: Sample, options: Options) -> Iterator[Any]:
    checked = validate(sample, options)
    if not checked.fate:
        yield checked
    yield from (TaggedOutput("issues", found) for found in checked.reasons)


class ValidateSamples(beam.PTransform):
    """Loads and checks each image, and makes box edges fractions. Takes `convert`'s options."""

    def __init__(self, format: str = "voc", **options: object) -> None:
        super().__init__()
        self._options = parse_options(format, options)

    def expand(self, samples: beam.PCollection[Sample]) -> Validated:
        checked = samples | step(_validate, self._options, main=Any, issues=Any)
        return Validated(checked.main, checked.issues)


def _build(sample: Sample, ids: dict[str, int], masks: bool) -> bytes:
    if sample.image is None or not sample.source_id:
        raise UsageError("BuildExamples needs samples from ShuffleSamples and ValidateSamples.")
    return example.serialize(records.image_features(sample, ids, masks=masks))


class BuildExamples(beam.PTransform):
    """Serialized `tf.train.Example`s. `classes` is `ReadSamples`' own, or a dict of name to id."""

    def __init__(self, classes: Any, *, masks: bool = False) -> None:
        super().__init__()
        self._classes, self._masks = classes, masks

    def expand(self, samples: beam.PCollection[Sample]) -> beam.PCollection[bytes]:
        ids = self._classes if isinstance(self._classes, dict) else AsSingleton(self._classes)
        return samples | beam.Map(_build, ids, self._masks)
