"""Dealing samples and rows to the parts of their shards."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np
from msgspec.structs import replace

from beam_tfrec.engine import shuffle
from beam_tfrec.engine.placement import left_out, place
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.shuffle import KEY_BYTES, Part
from beam_tfrec.model import Finding, Item, Rows, Sample
from beam_tfrec.options import Options
from beam_tfrec.report.tally import Tally


@dataclass
class Hand:
    """What one batch of items comes to."""

    # A payload is a key and a sample, so that sorting shuffles; or a bundle of a table's records.
    payloads: dict[Part, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    findings: list[Finding] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


def _deal_samples(samples: list[Sample], plan: Plan, options: Options, hand: Hand) -> None:
    encode = msgspec.msgpack.Encoder().encode
    for sample, split in place(samples, plan, options):
        if fate := sample.fate:
            hand.tally.count(split, "fate", fate)
            hand.findings += (replace(found, split=split) for found in sample.reasons)
        elif not plan.failure:
            key = shuffle.sample_key(sample, options.seed)
            part = split, shuffle.part_of(key, plan.sharding[split].parts)
            hand.payloads[part].append(key.to_bytes(KEY_BYTES) + encode(sample))


def _deal_rows(rows: Rows, plan: Plan, options: Options, hand: Hand) -> None:
    from beam_tfrec.tables import bundles
    from beam_tfrec.tables.encode import encode_rows

    selection = plan.selection
    if not (names := selection.kept(rows.splits)):
        span = f"Rows {rows.first + 1:,} to {rows.first + rows.count:,}"
        hand.findings += left_out(Sample(rows.source, span, splits=rows.splits), selection).findings
        hand.tally.count("", "fate", "skipped", rows.count)
        return
    encoded, findings = encode_rows(rows, plan.features, options)
    written, shares = np.asarray(encoded.is_valid()), np.zeros(rows.count, int)
    if names[0] == selection.divided:
        contents, whole = np.arange(rows.first, rows.first + rows.count), encoded.drop_null()
        contents[written] = shuffle.content_id(bundles.lengths(whole), bundles.checksums(whole))
        names = list(selection.ratios)
        shares = shuffle.shares_of(contents, selection.ratios, options.split_seed)
    for found, share in zip(findings, shares[~written], strict=True):
        hand.findings.append(replace(found, split=names[share]))
        hand.tally.count(names[share], "fate", "rejected")

    keys = shuffle.row_keys(rows, options.seed)
    order = np.argsort(keys)
    for share, split in enumerate(names):
        own = order[(written & (shares == share))[order]]
        parts = shuffle.part_of(keys[own], plan.sharding[split].parts)
        numbers, starts = np.unique(parts, return_index=True)
        for part, places in zip(numbers.tolist(), np.split(own, starts)[1:], strict=True):
            hand.payloads[split, part].append(bundles.bundle(keys[places], encoded.take(places)))


def deal(items: Iterable[Item], plan: Plan, options: Options) -> Hand:
    hand, samples = Hand(), []
    for item in items:
        if isinstance(item, Sample):
            samples.append(item)
        elif isinstance(item, Finding):
            hand.findings.append(item)
        elif isinstance(item, Rows) and not plan.failure:
            _deal_rows(item, plan, options, hand)
    _deal_samples(samples, plan, options, hand)
    return hand
