"""Writing shuffled parts with Beam's TFRecord sink, and joining them into shards."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apache_beam as beam
import msgspec
from apache_beam.io import WriteToTFRecord
from apache_beam.metrics import Metrics
from apache_beam.pvalue import AsSingleton, TaggedOutput
from zlib_ng import zlib_ng

from beam_tfrec.engine import finding_list
from beam_tfrec.engine.parts import write_part
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.receipt import WrittenImage
from beam_tfrec.engine.shards import Shard, WrittenPart, assemble
from beam_tfrec.engine.shuffle import Part
from beam_tfrec.model import Finding
from beam_tfrec.options import Options
from beam_tfrec.report.tally import Tally
from beam_tfrec.storage.streams import Checksummed
from beam_tfrec.transforms.read import Keyed
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import Workers

_PAYLOADS = msgspec.msgpack.Decoder(list[bytes])
_PARTS = msgspec.msgpack.Decoder(list[WrittenPart])
_GZIP_STREAM = 16 + zlib_ng.MAX_WBITS
KeyedByPart = tuple[Part, bytes]


def count(name: str, amount: int) -> None:
    """For the runner's own display. Runners may miscount, so nothing depends on these."""
    Metrics.counter("beam_tfrec", name).inc(amount)


def by_share(entries: Iterable[Finding | WrittenImage], workers: Workers) -> Iterator[TaggedOutput]:
    shares = defaultdict(list)
    for entry in entries:
        shares[finding_list.share_of(entry, workers.shares)].append(entry)
    return (TaggedOutput("findings", (key, workers.pack(found))) for key, found in shares.items())


class _Gzipped:
    """For Beam's `CompressedFile`, which is slower, and whose bytes depend on the system's zlib."""

    def __init__(self, file: Checksummed) -> None:
        self._file, self._deflater = file, zlib_ng.compressobj(wbits=_GZIP_STREAM)

    def write(self, data: bytes) -> None:
        self._file.write(self._deflater.compress(data))

    def close(self) -> None:
        self._file.write(self._deflater.flush())


def _frame(sink: Any, options: Options, records: Iterable[bytes], file: Checksummed) -> None:
    gzipped = _Gzipped(file) if options.compression == "gzip" else None
    target = gzipped or file
    is_framed = options.task == "table"
    write = target.write if is_framed else functools.partial(sink.write_encoded_record, target)
    for record in records:
        write(record)
    if gzipped:
        gzipped.close()


def _write(
    group: tuple[Part, Iterable[bytes]], sink: Any, plan: Plan, options: Options, workers: Workers
) -> Iterator[Any]:
    (split, number), parcels = group
    payloads = [payload for parcel in parcels for payload in workers.unpack(parcel, _PAYLOADS)]
    receipt, piece = write_part(
        (split, number),
        payloads,
        plan,
        options,
        frame=functools.partial(_frame, sink, options),
        spare_cores=workers.spare_cores,
        advance=workers.advance,
    )
    workers.finish_part()
    count("samples_written", len(receipt.lengths))
    count("bytes_written", receipt.size)
    yield TaggedOutput("tallies", receipt.tally)
    yield from by_share([*receipt.findings, *receipt.written_images], workers)
    if piece and receipt.lengths:
        shards, parts = plan.sharding[split]
        written = WrittenPart(number, receipt.fingerprint, piece, receipt.crc32c, receipt.lengths)
        yield (split, number * shards // parts), workers.pack([written])


def _assemble(
    group: tuple[Part, Iterable[bytes]], options: Options, workers: Workers
) -> Iterator[Shard]:
    (split, number), parcels = group
    yield assemble(split, number, (x for p in parcels for x in workers.unpack(p, _PARTS)), options)


class Written(NamedTuple):
    shards: beam.PCollection[Shard]
    findings: beam.PCollection[Keyed]
    tallies: beam.PCollection[Tally]


class WriteShards(WriteToTFRecord):
    """`WriteToTFRecord` with its sink, but not its way of dealing records to files.

    That way sends every image through a shuffle, starts at a random file, numbers files by UUID
    and pads with empty ones. Here references are grouped, and each part builds its own records.
    """

    def __init__(self, plan: AsSingleton, options: Options, workers: Workers) -> None:
        super().__init__(options.folder)
        self._arguments = plan, options, workers

    def expand(self, parcels: beam.PCollection[KeyedByPart]) -> Written:
        plan, options, workers = self._arguments
        write = step(
            _write,
            self._sink,
            plan,
            options,
            workers,
            heavy=True,
            main=KeyedByPart,
            findings=Keyed,
            tallies=Any,
        )
        parts = parcels | "Shuffle" >> beam.GroupByKey() | "Write" >> write
        groups = parts.main | "GroupParts" >> beam.GroupByKey()
        shards = groups | "Assemble" >> step(_assemble, options, workers, heavy=True, main=Any)
        return Written(shards.main, parts.findings, parts.tallies)
