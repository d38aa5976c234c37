"""Validating one part's samples, and building their records."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.codecs.example import Features
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.receipt import Receipt, WrittenImage
from beam_tfrec.engine.shuffle import KEY_BYTES, source_id
from beam_tfrec.features.image import DIGEST
from beam_tfrec.features.validation import validate
from beam_tfrec.model import Sample
from beam_tfrec.options import Options
from beam_tfrec.report.statistics import Statistics
from beam_tfrec.report.tally import GALLERY
from beam_tfrec.threads import map_ahead

_Waiting = tuple[Sample, bytes]  # with its `extra` as an Example
_DECODER = msgspec.msgpack.Decoder(_Waiting)
# In bytes. A smaller image spends most of its time in Python, where threads only take turns.
_WORTH_A_THREAD = 32_000
_FILES_AHEAD = 16


def _announced(payloads: list[bytes]) -> Iterator[_Waiting]:
    """The samples. The disk learns of each some way ahead, and reads while others are checked."""
    waiting: deque[_Waiting] = deque()
    for payload in payloads:
        waiting.append(_DECODER.decode(memoryview(payload)[KEY_BYTES:]))
        if file := waiting[-1][0].file:
            storage.expect(file)
        if len(waiting) > _FILES_AHEAD:
            yield waiting.popleft()
    yield from waiting


def _file_size(numbered: tuple[int, _Waiting]) -> int:
    file = numbered[1][0].file
    return file.size if file else 0


def build_records(
    payloads: list[bytes],
    receipt: Receipt,
    plan: Plan,
    options: Options,
    spare_cores: Callable[[], int],
) -> Iterator[bytes | None]:
    """A record for each payload in turn, or None where it is rejected. Fills in the receipt."""
    schema, split = plan.schema, receipt.split
    assert schema is not None
    options = dataclasses.replace(options, channels=plan.channels)

    def build(numbered: tuple[int, _Waiting]) -> tuple[Sample, Features, bytes]:
        position, (sample, extra) = numbered
        id = source_id(receipt.number, plan.sharding[split].parts, position)
        if plan.keep_source_ids:
            id = int(sample.original_id or 0)
        sample = validate(replace(sample, source_id=id), schema.features, options)
        if sample.fate:
            return sample, {}, b""
        values = schema.encode(sample)
        return sample, values, schema.serialize(values, extra)

    def build_all() -> Iterator[tuple[Sample, Features, bytes]]:
        """On threads to hide the input's latency, or once other parts have left cores idle."""
        samples, threads, cores = enumerate(_announced(payloads)), 1, 1
        while threads == 1 and (numbered := next(samples, None)):
            yield (built := build(numbered))
            if file := built[0].file:
                cores = 1 + (spare_cores() if file.size > _WORTH_A_THREAD else 0)
                threads = max(cores, storage.backend(file.path).in_flight)
        yield from map_ahead(build, samples, threads, weight=_file_size, cores=cores)

    gallery = -(-GALLERY // len(plan.sharding)) if receipt.number == 0 else 0
    statistics = Statistics(schema, split, receipt.number, gallery)
    for sample, values, record in build_all():
        if sample.findings:
            receipt.findings += (replace(finding, split=split) for finding in sample.reasons)
        if record:
            statistics.add(sample, values)
            name, digest = sample.file.name if sample.file else sample.title, values[DIGEST][1][0]
            receipt.written_images.append(
                WrittenImage(digest[:32], name, split, sample.label or "")
            )
        yield record or None
    statistics.add_to(receipt.tally)
