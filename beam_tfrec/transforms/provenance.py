"""What travels beside the samples, so that `WriteDataset` knows it whatever steps lie between."""

from typing import Any, NamedTuple

import apache_beam as beam

from beam_tfrec.options import Options
from beam_tfrec.transforms.workers import Workers

_ATTRIBUTE = "beam_tfrec_provenance"


class Provenance(NamedTuple):
    samples: beam.PCollection[Any]
    rest: beam.PCollection[bytes]  # parcels of findings, classes, and samples that are left out
    origins: beam.PCollection[Any] | None
    options: Options
    workers: Workers


def attach(provenance: Provenance) -> None:
    setattr(provenance.samples, _ATTRIBUTE, provenance)


def own(samples: Any) -> Provenance | None:
    return getattr(samples, _ATTRIBUTE, None)


def upstream(samples: Any) -> list[Provenance]:
    """Those of every `ReadSamples` and `ValidateSamples` that the elements came through."""
    found, waiting, seen = [], [samples], set()
    while waiting:
        if (collection := waiting.pop(0)) in seen:
            continue
        seen.add(collection)
        if provenance := own(collection):
            found.append(provenance)
        if not (provenance and provenance.origins) and getattr(collection, "producer", None):
            waiting += collection.producer.inputs
    return found
