"""From the input's files to batches of samples or rows."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import apache_beam as beam
import msgspec
from apache_beam.pvalue import AsSingleton, TaggedOutput

from beam_tfrec import storage
from beam_tfrec.engine.census import Census
from beam_tfrec.formats import format_class
from beam_tfrec.formats.shared.base import Format
from beam_tfrec.model import Draft, Item, Rows, Sample, Work
from beam_tfrec.options import Options
from beam_tfrec.threads import map_ahead
from beam_tfrec.transforms.step import step
from beam_tfrec.transforms.workers import READING, Workers

ITEMS = msgspec.msgpack.Decoder(list[Item])
Keyed = tuple[int, bytes]
_BATCH_ITEMS = 4096
_BATCH_BYTES = 2 << 20
_FILES_A_TASK = 128
_BYTES_A_TASK = 1 << 18


def _bulk(item: Item) -> int:
    if isinstance(item, Draft):
        item = item.sample
    if isinstance(item, Sample):
        return len(item.image.data) if item.image else 128 * len(item.boxes)
    return len(item.data) if isinstance(item, Rows) else 0


def _batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += _bulk(item)
        if len(batch) >= _BATCH_ITEMS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _keyed(
    items: Iterable[Item], key: Callable[[Item], str] | None, origin: int, workers: Workers
) -> Iterator[Keyed]:
    """Parcels for a round: by its key's bucket, or else each batch to a worker of its own."""
    for number, batch in enumerate(_batches(items)):
        if key is None:
            yield hash((origin, number)), workers.pack(batch)
            continue
        buckets = defaultdict(list)
        for item in batch:
            buckets[zlib.crc32(key(item).encode()) % workers.buckets].append(item)
        yield from ((bucket, workers.pack(members)) for bucket, members in buckets.items())


def _survey(_: object, options: Options, workers: Workers) -> Iterator[Any]:
    layout = format_class(options.format)(options)
    tasks: list[Keyed] = []
    count = 0

    def without_work() -> Iterator[Item]:
        nonlocal count
        task: list[Work] = []
        size = 0
        for item in layout.survey():
            if not isinstance(item, Work):
                yield item
                continue
            task.append(item)
            size, count = size + item.file.size, count + 1
            if len(task) >= _FILES_A_TASK or size >= _BYTES_A_TASK:
                tasks.append((count, workers.pack(task)))
                task, size = [], 0
        if task:
            tasks.append((count, workers.pack(task)))

    for parcel in _keyed(without_work(), layout.rounds[0].key, 0, workers):
        yield parcel
        yield from (TaggedOutput("work", task) for task in tasks)
        tasks.clear()
    yield from (TaggedOutput("work", task) for task in tasks)
    workers.begin(READING, count)
    yield TaggedOutput("layout", layout)


def _opened(parcels: Iterable[bytes], workers: Workers) -> list[Any]:
    return [item for parcel in parcels for item in workers.unpack(parcel, ITEMS)]


def _parse(task: tuple[int, Iterable[bytes]], layout: Format, workers: Workers) -> Iterator[Keyed]:
    files = [work.file for work in _opened(task[1], workers)]
    for file in files:
        storage.expect(file)
    threads = min(len(files), storage.backend(files[0].path).in_flight)
    parse = layout.parse if threads == 1 else lambda file: list(layout.parse(file))
    items = chain.from_iterable(map_ahead(parse, files, threads))
    yield from _keyed(items, layout.rounds[0].key, task[0], workers)
    workers.advance(len(files))


def _round(
    group: tuple[int, Iterable[bytes]], number: int, layout: Format, workers: Workers
) -> Iterator[Any]:
    items = layout.rounds[number].step(_opened(group[1], workers), layout)
    if number + 1 < len(layout.rounds):
        yield from _keyed(items, layout.rounds[number + 1].key, group[0], workers)
        return
    census = Census()
    for batch in _batches(items):
        census.add(batch, layout.options)
        yield workers.pack(batch)
    yield TaggedOutput("census", census)


class Found(NamedTuple):
    batches: beam.PCollection[bytes]
    layout: beam.PCollection[Format]
    censuses: beam.PCollection[Census]


class Read(beam.PTransform):
    """Lists, parses and pairs on the workers, so the graph is as small for any dataset."""

    def __init__(self, options: Options, workers: Workers) -> None:
        super().__init__()
        self._options, self._site = options, workers

    def expand(self, begin: Any) -> Found:
        workers = self._site
        survey = (
            begin
            | beam.Impulse()
            | "List" >> step(_survey, self._options, workers, main=Keyed, work=Keyed, layout=Any)
        )
        layout = AsSingleton(survey.layout)
        tasks = survey.work | "Spread" >> beam.GroupByKey()
        parsed = tasks | "Parse" >> step(_parse, layout, workers, heavy=True, main=Keyed)
        parcels = (survey.main, parsed.main) | beam.Flatten()
        *earlier, last = range(len(format_class(self._options.format).rounds))
        for number in earlier:
            groups = parcels | f"Group{number}" >> beam.GroupByKey()
            paired = groups | f"Pair{number}" >> step(_round, number, layout, workers, main=Keyed)
            parcels = paired.main
        groups = parcels | "Group" >> beam.GroupByKey()
        counted = groups | "Count" >> step(_round, last, layout, workers, main=bytes, census=Any)
        return Found(counted.main, survey.layout, counted.census)
