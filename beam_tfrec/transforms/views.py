"""The findings and the class ids of a read, for pipelines that end in a sink of their own.

They join the graph only when they are asked for.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam

from beam_tfrec.engine.census import Census
from beam_tfrec.engine.describing import describe
from beam_tfrec.engine.origin import Origin
from beam_tfrec.features.schema import Schema
from beam_tfrec.model import Finding, Sample
from beam_tfrec.options import Options
from beam_tfrec.transforms import provenance
from beam_tfrec.transforms.count import Count
from beam_tfrec.transforms.parcels import opened
from beam_tfrec.transforms.provenance import Provenance
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import Workers


class ClassIds(dict[str, int]):
    """The id of each class, and the schema that they are part of."""

    schema: Schema


def _once(view: Callable[[Provenance, str], Any]) -> Callable[[Any], Any]:
    """A pipeline takes a step's name only once."""

    def remembered(samples: Any) -> Any:
        if view.__name__ not in vars(samples):
            label = f"{samples.producer.full_label.replace('/', '.')}.{view.__name__}"
            setattr(samples, view.__name__, view(provenance.own(samples), label))  # type: ignore[arg-type]
        return getattr(samples, view.__name__)

    return functools.update_wrapper(remembered, view)


def _describe(totals: tuple[Census, list[Origin]], options: Options) -> Iterator[Any]:
    census, origins = totals
    found: list[Finding] = []
    vouched = [origin._replace(is_guessed=False) for origin in origins]  # no run is there to ask
    schema = describe(census, vouched, options, found)
    ids = ClassIds(schema.main_ids)
    ids.schema = schema
    yield ids
    yield from (beam.pvalue.TaggedOutput("findings", finding) for finding in found)


@_once
def _described(read: Provenance, label: str) -> Any:
    counted = read.samples | f"{label}.Count" >> Count(read.options, read.workers)
    return counted.totals | label >> step(_describe, read.options, main=Any, findings=Any)


def classes(samples: Any) -> Any:
    return _described(samples).main


def _findings_in(parcel: bytes, workers: Workers) -> Iterator[Finding]:
    for item in opened([parcel], workers):
        if isinstance(item, Finding | Sample):
            yield from item.reasons if isinstance(item, Sample) else [item]


@_once
def findings(read: Provenance, label: str) -> Any:
    own = read.rest | label >> beam.FlatMap(_findings_in, read.workers)
    return (own, _described(read.samples).findings) | f"{label}.Flatten" >> beam.Flatten()
