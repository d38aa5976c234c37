"""Writing one part of a shard, unless an earlier run left it finished."""

import contextlib
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from beam_tfrec import folder, storage
from beam_tfrec.engine.building import build_records
from beam_tfrec.engine.commit import staging_path
from beam_tfrec.engine.existing import Piece, is_intact
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.receipt import Receipt
from beam_tfrec.engine.shuffle import KEY_BYTES, Part
from beam_tfrec.options import Options
from beam_tfrec.storage.spills import without_locations
from beam_tfrec.storage.streams import Checksummed

_PROGRESS_STEP = 16
# Writes records to a file in TFRecord's framing. A table's come a column of them at a time.
Sink = Callable[[Iterable[Any], Checksummed], None]


def _receipt_path(output: str, fingerprint: str) -> str:
    return f"{output}/{folder.RECEIPTS}/{fingerprint}"


def _finished(fingerprint: str, plan: Plan, output: str) -> tuple[Receipt, Piece] | None:
    staged = None
    piece = plan.existing.parts.get(fingerprint)
    if piece is None:
        if (staged := storage.stat(staging_path(output, fingerprint))) is None:
            return None
        piece = Piece(staged.path, 0, staged.size)
    with contextlib.suppress(msgspec.DecodeError):
        data = storage.read_if_present(_receipt_path(output, fingerprint))
        receipt = msgspec.msgpack.decode(data or b"", type=Receipt)
        if staged is None or is_intact(staged, receipt.size, receipt.crc32c):
            return receipt, piece
        storage.backend(output).delete(staged)
    return None


def _counted(
    built: Iterable[bytes | None], receipt: Receipt, advance: Callable[[int], None]
) -> Iterator[bytes]:
    done = 0
    for done, record in enumerate(built, 1):
        if record is None:
            receipt.tally.count(receipt.split, "fate", "rejected")
        else:
            receipt.lengths.append(len(record))
            yield record
        if done % _PROGRESS_STEP == 0:
            advance(_PROGRESS_STEP)
    advance(done % _PROGRESS_STEP)


def _rows_in_order(
    payloads: list[bytes], receipt: Receipt, advance: Callable[[int], None]
) -> Iterator[Any]:
    from beam_tfrec.tables import bundles

    for block in bundles.in_order(payloads):
        receipt.lengths += bundles.lengths(block).tolist()
        yield block
        advance(len(block))


def write_part(
    part: Part,
    payloads: list[bytes],
    plan: Plan,
    options: Options,
    *,
    sink: Sink,
    spare_cores: Callable[[], int],
    advance: Callable[[int], None],
) -> tuple[Receipt, Piece | None]:
    """The part's receipt, and where its bytes are. Any number of attempts may run at once."""
    output, (split, number) = options.folder, part
    of_rows = plan.schema is not None and plan.schema.task == "table"
    payloads.sort()
    hasher = hashlib.sha256(
        repr((plan.recipe, part, plan.sharding[split], len(plan.sharding))).encode()
    )
    for payload in payloads:
        hasher.update(
            payload if of_rows else payload[:KEY_BYTES] + without_locations(payload[KEY_BYTES:])
        )
    receipt = Receipt(hasher.hexdigest()[:32], split, number)
    if not options.check_only and (finished := _finished(receipt.fingerprint, plan, output)):
        advance(len(finished[0].lengths) if of_rows else len(payloads))
        return finished

    if of_rows:
        records = _rows_in_order(payloads, receipt, advance)
    else:
        built = build_records(payloads, receipt, plan, options, spare_cores)
        records = _counted(built, receipt, advance)

    piece = None
    if options.check_only:
        for _ in records:
            pass
    else:
        path = staging_path(output, receipt.fingerprint)
        with storage.create(path, once=True) as file:
            measured = Checksummed(file)
            sink(records, measured)
        receipt.size, receipt.crc32c = measured.size, measured.crc32c
        piece = Piece(path, 0, receipt.size)
    receipt.tally.count(split, "fate", "written", len(receipt.lengths))
    if piece:
        storage.write(_receipt_path(output, receipt.fingerprint), msgspec.msgpack.encode(receipt))
    return receipt, piece
