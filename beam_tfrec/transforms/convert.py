"""The whole conversion as one graph, which is the same on every runner."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any

import apache_beam as beam
import msgspec
from apache_beam.pvalue import AsIter, AsSingleton, TaggedOutput

from beam_tfrec.engine import finding_list
from beam_tfrec.engine.census import Census
from beam_tfrec.engine.deal import deal
from beam_tfrec.engine.plan import Plan, make_plan
from beam_tfrec.engine.publish import publish
from beam_tfrec.engine.receipt import WrittenImage
from beam_tfrec.engine.shards import Shard
from beam_tfrec.folder import Manifest
from beam_tfrec.formats.shared.base import Format
from beam_tfrec.model import Finding
from beam_tfrec.options import Options
from beam_tfrec.report.tally import Tally
from beam_tfrec.transforms.read import ITEMS, Keyed, Read
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import CONVERTING, PUBLISHING, Workers
from beam_tfrec.transforms.write import KeyedByPart, WriteShards, by_share, count

Graph = Callable[[Options, Workers], beam.PTransform]
_ENTRIES = msgspec.msgpack.Decoder(list[Finding | WrittenImage])


def _plan(layout: Format, censuses: Iterable[Census], workers: Workers) -> Iterator[Any]:
    plan = make_plan(layout, reduce(Census.merge, censuses, Census()))
    yield plan
    if not plan.existing.up_to_date:
        workers.begin(CONVERTING, plan.pending, sum(x.parts for x in plan.sharding.values()))
        yield from by_share(plan.findings, workers)


def _deal(batch: bytes, plan: Plan, options: Options, workers: Workers) -> Iterator[Any]:
    if plan.existing.up_to_date:
        return
    hand = deal(workers.unpack(batch, ITEMS), plan, options)
    yield from ((part, workers.pack(payloads)) for part, payloads in hand.payloads.items())
    yield from by_share(hand.findings, workers)
    if hand.tally.counts:
        yield TaggedOutput("tallies", hand.tally)


def _sort_findings(
    group: tuple[int, Iterable[bytes]], output: str, workers: Workers
) -> Iterator[Any]:
    entries = (entry for parcel in group[1] for entry in workers.unpack(parcel, _ENTRIES))
    path, tally = finding_list.write_share(entries, output)
    for code, times in tally.findings.items():
        count(f"findings_{code}", times)
    if path:
        yield path
        yield TaggedOutput("tallies", tally)


def _publish(
    plan: Plan,
    options: Options,
    workers: Workers,
    shards: Iterable[Shard],
    shares: Iterable[str],
    *tallies: Iterable[Tally],
) -> Iterator[Manifest]:
    workers.begin(PUBLISHING)
    tally = reduce(Tally.merge, chain(*tallies), Tally())
    yield publish(plan, tally, list(shards), list(shares), options)


class Convert(beam.PTransform):
    """List, parse, plan, shuffle references, write and commit. Its one output is the manifest."""

    def __init__(self, options: Options, workers: Workers) -> None:
        super().__init__()
        self._options, self._site = options, workers

    def expand(self, begin: Any) -> Any:
        options, workers = self._options, self._site
        found = begin | Read(options, workers)
        planned = found.layout | "Plan" >> step(
            _plan, AsIter(found.censuses), workers, main=Any, findings=Keyed
        )
        plan = AsSingleton(planned.main)
        dealt = found.batches | "Deal" >> step(
            _deal, plan, options, workers, main=KeyedByPart, findings=Keyed, tallies=Any
        )
        written = dealt.main | WriteShards(plan, options, workers)
        findings = (
            (planned.findings, dealt.findings, written.findings)
            | beam.Flatten()
            | "GroupFindings" >> beam.GroupByKey()
            | "SortFindings" >> step(_sort_findings, options.folder, workers, main=str, tallies=Any)
        )
        results = written.shards, findings.main, dealt.tallies, written.tallies, findings.tallies
        publishing = step(_publish, options, workers, *map(AsIter, results), main=Any)
        return (planned.main | "Publish" >> publishing).main
