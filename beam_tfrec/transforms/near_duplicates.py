"""`FindNearDuplicates`: the pairs of images that are the same picture."""

from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam

from beam_tfrec.quality import bins, search
from beam_tfrec.quality.bins import Entry
from beam_tfrec.quality.search import Groups
from beam_tfrec.quality.signatures import Signature
from beam_tfrec.transforms.parcels import Keyed
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import Workers, decoder


def scatter(entries: list[Entry[Any]], workers: Workers) -> Iterator[Keyed]:
    if entries:
        for bucket, own in bins.by_bucket(entries, workers.shares):
            yield bucket, workers.pack(own)


def compare(
    group: tuple[int, Iterable[bytes]], payload: Any, workers: Workers, groups: Groups | None = None
) -> list[tuple[Any, Any, int]]:
    """`groups` gives a payload's group in each of some groupings, such as its split and its class.

    An image is then paired once for each grouping, and only with one of another group.
    """
    bucket, parcels = group
    of_entries = decoder(list[tuple[Signature, payload]])
    entries = [entry for parcel in parcels for entry in workers.unpack(parcel, of_entries)]
    return search.copies(entries, bucket, workers.shares, groups)


def _pairs(group: tuple[int, Iterable[bytes]], payload: Any, workers: Workers) -> Iterator[Any]:
    if found := compare(group, payload, workers):
        yield [(lesser, greater) for lesser, greater, _ in found]


class FindNearDuplicates(beam.PTransform):
    """Takes lists of `(signature, payload)`, and gives lists of `(lesser, greater)` payloads.

    Signatures come from `quality.survey.signature_of`; leave out those that are None. Payloads are
    of the type `payload`, which MessagePack can hold and which has an order. Each image is paired
    with the closest lesser one that is confirmed to be the same picture, so there are about as many
    pairs as copies. One image may be the greater of several pairs, and a pair may come twice.

    Once the greater of each pair is dropped, no two are left that a run would report. The bounds
    in `quality.search` make the one exception: a copy may stay if several other pictures have
    grids closer to its own than its original has.
    """

    def __init__(self, workers: Workers, payload: Any = Any) -> None:
        super().__init__()
        self._workers, self._payload = workers, payload

    def expand(self, entries: Any) -> Any:
        scattered = entries | "Scatter" >> step(scatter, self._workers, main=Keyed)
        comparing = step(_pairs, self._payload, self._workers, main=Any)
        return (scattered.main | beam.GroupByKey() | "Compare" >> comparing).main
