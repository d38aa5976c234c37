"""The decisions that need the whole dataset: its schema, its shards and what can be kept."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from beam_tfrec.engine import choosing, shuffle
from beam_tfrec.engine.appending.earlier import Earlier
from beam_tfrec.engine.census import Census
from beam_tfrec.engine.describing import describe
from beam_tfrec.engine.existing import Existing, Piece, inspect_output
from beam_tfrec.engine.origin import Origin
from beam_tfrec.engine.selection import split_to_divide
from beam_tfrec.errors import DatasetError, UsageError
from beam_tfrec.features.schema import Schema
from beam_tfrec.manifest import Files
from beam_tfrec.model import Finding, Sample
from beam_tfrec.options import Options
from beam_tfrec.report.quota import Quota, allot
from beam_tfrec.version import __version__

SHARD_BYTES = 128_000_000
# A shard is written in parts, and these joined, where it would otherwise be too much for one
# worker's memory or leave the other workers idle. The data alone decides, so the bytes are fixed.
_FEW_SHARDS = 4
_ENOUGH_PARTS = 8
_PART_IMAGES = range(32, 32_000)
_PART_BYTES = 512_000_000
_PART_WORK = 192_000_000  # about a second; a shard of photos that are stored as they are is one
_PARTS_FOR_ANY_CLUSTER = 2048
_TABLE_PART_BYTES = range(8_000_000, 128_000_000)  # its records are sorted in memory


class Sharding(NamedTuple):
    shards: int
    parts: int  # of all shards together; each holds one range of the shuffle's hash


@dataclass
class Plan:
    settings: dict[str, Any]
    origins: Sequence[Origin] = ()
    files: Files = field(default_factory=Files)
    found: int = 0  # samples, once for each chosen split that holds them
    pending: int = 0
    sharding: dict[str, Sharding] = field(default_factory=dict)
    divided: str | None = None  # the split that --split_ratios is to divide
    schema: Schema | None = None  # None if the run has failed
    channels: int | None = None  # of every stored image; None where each keeps its own
    keep_source_ids: bool = False
    quota: Quota = field(default_factory=Quota)  # of the report's pictures
    findings: list[Finding] = field(default_factory=list)
    recipe: str = ""  # a digest of all that shapes a record besides its sample
    fingerprint: str = ""  # a digest of the recipe, the layouts and every sample
    existing: Existing = field(default_factory=Existing)
    earlier: Earlier | None = None  # the dataset that is appended to; `sharding` is of the rest
    failure: DatasetError | None = None  # why no image is to be read

    @property
    def is_table(self) -> bool:
        return self.schema is not None and self.schema.task == "table"

    def last_source_id(self, split: str) -> int:
        """Before this run."""
        return self.earlier.split(split).last_source_id if self.earlier else 0

    def source_id(self, sample: Sample, part: shuffle.Part, position: int) -> int:
        if slot := sample.slot:
            return slot.source_id
        if self.keep_source_ids:
            return int(sample.original_id or 0)
        split, number = part
        own = shuffle.source_id(number, self.sharding[split].parts, position)
        return self.last_source_id(split) + own

    def shard_of(self, part: shuffle.Part) -> int:
        if self.earlier and part in self.earlier.parts:
            return self.earlier.parts[part].shard
        shards, parts = self.sharding[part[0]]
        return part[1] * shards // parts

    def earlier_piece(self, part: shuffle.Part) -> Piece | None:
        """None if it is a new part, or if its shard is damaged."""
        known = self.earlier.parts.get(part) if self.earlier else None
        return known and self.existing.parts.get(known.fingerprint)


def _power_of_two(value: float) -> int:
    """The nearest. Small changes to the data then change no count, and so move no sample."""
    return 1 << max(0, round(math.log2(max(value, 1))))


def _shards(size: float, options: Options, earlier: Earlier | None) -> int:
    by_size = min(_power_of_two(size / SHARD_BYTES), 65_536)
    asked = options.num_shards or by_size
    return min(asked, by_size) if earlier else asked  # a day's few samples need few


def _in_parts(shards: int, wanted: float) -> Sharding:
    return Sharding(shards, shards * _power_of_two(wanted / shards))


def _of_rows(shards: int, size: float, options: Options) -> Sharding:
    # Joining parts takes a third as long as writing them, unless they have to be packed.
    is_worth_joining = shards == 1 or options.compression == "gzip"
    enough = min(_ENOUGH_PARTS, size / _TABLE_PART_BYTES.start) if is_worth_joining else 1
    return _in_parts(shards, max(enough, size / _TABLE_PART_BYTES.stop))


def _of_images(shards: int, size: float, samples: float, work: float) -> Sharding:
    enough = min(_ENOUGH_PARTS, samples / _PART_IMAGES.start) if shards < _FEW_SHARDS else 1
    by_work = min(work / _PART_WORK, _PARTS_FOR_ANY_CLUSTER)
    return _in_parts(shards, max(enough, by_work, samples / _PART_IMAGES.stop, size / _PART_BYTES))


def for_new_rows(plan: Plan, sizes: Counter[str], options: Options) -> Plan:
    """Once it is known how many bytes of each split's rows the earlier dataset lacks."""
    sharding = {
        x: _of_rows(_shards(sizes[x], options, plan.earlier), sizes[x], options)
        for x in plan.sharding
    }
    return replace(plan, sharding=sharding)


def _keeps_source_ids(census: Census) -> bool:
    """Own ids are unique only within one annotation file."""
    files = Counter(split for split, _ in census.id_sources)
    return census.having["small_id"] == census.having["image"] and set(files.values()) == {1}


def _channels(census: Census, options: Options) -> int | None:
    """Unencoded images all have as many, so that they can be reshaped."""
    if options.channels or options.image_encoding not in ("raw", "int64"):
        return options.channels
    return 1 if census.having["grey"] == census.having["image"] else 3


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def settings_of(formats: Sequence[str], options: Options) -> dict[str, Any]:
    distinct = list(dict.fromkeys(formats))
    return {"format": "_".join(distinct) or "python"} | options.settings(distinct)


def _sharding(
    census: Census, divided: str | None, options: Options, earlier: Earlier | None
) -> dict[str, Sharding]:
    ratios = options.split_ratios or {}
    portions = {split: (split, 1.0) for split in {*census.found, *ratios} - {"", divided}}
    portions |= {split: (divided, ratio) for split, ratio in ratios.items() if divided}
    sharding = {}
    for split, (whole, ratio) in sorted(portions.items()):
        size, samples, work = (x[whole] * ratio for x in (census.bytes, census.new, census.work))
        shards = _shards(size, options, earlier)
        is_table = census.having["row"]
        sharding[split] = (
            _of_rows(shards, size, options) if is_table else _of_images(shards, size, samples, work)
        )
    return sharding


def _look_at_output(plan: Plan, options: Options) -> None:
    """An appended dataset's fingerprint has its history, to tell it from a fresh one."""
    earlier, of_input = plan.earlier, plan.fingerprint
    if earlier and earlier.manifest.appended_to:
        plan.fingerprint = _digest(of_input, earlier.manifest.appended_to)
    plan.existing = inspect_output(options, plan.settings, plan.fingerprint, plan.sharding, earlier)
    plan.existing.up_to_date &= not options.check_only
    if earlier and not plan.existing.up_to_date:
        plan.recipe = _digest(plan.recipe, earlier.manifest.fingerprint)
        plan.fingerprint = _digest(of_input, earlier.manifest.fingerprint)


def make_plan(
    census: Census,
    origins: Sequence[Origin],
    options: Options,
    earlier: Earlier | None = None,
    *,
    divides: bool,
) -> Plan:
    """With `divides`, --split_ratios is yet to be applied. That reads every image once more."""
    unused = {reason: count for reason, count in sorted((+census.files).items()) if reason}
    splits = set(census.found) - {""}
    divides = divides and bool(splits) and not choosing.is_needed(options)  # that has divided
    divided = split_to_divide(splits, splits, options) if divides else None
    plan = Plan(
        settings_of([origin.format for origin in origins], options),
        origins,
        Files(sum(origin.files_found for origin in origins), census.files[""], unused),
        census.found.total(),
        census.pending.total(),
        _sharding(census, divided, options, earlier),
        divided,
        channels=_channels(census, options),
        keep_source_ids=_keeps_source_ids(census),
        quota=allot(+census.samples_with, census.pending.total()),
        earlier=earlier,
    )
    if earlier:
        earlier.check_settings(plan.settings)
    try:
        schema = describe(census, origins, options, plan.findings, earlier and earlier.manifest)
        schema.keys()  # refuses keys that clash
    except DatasetError as error:
        plan.failure = error.with_traceback(None)
        return plan
    plan.schema = schema
    if options.append and plan.is_table and options.stratify and options.group_by:
        raise UsageError(
            "With both --stratify and --group_by, a table's new rows could be parted from their "
            "group's earlier ones. Leave out --stratify to use --append."
        )
    if earlier:
        earlier.check_records(schema, plan.channels)
    shape = asdict(schema), plan.channels, plan.keep_source_ids
    plan.recipe = _digest(__version__, plan.settings, shape)
    plan.fingerprint = _digest(plan.recipe, [origin.layout for origin in origins], census.digest)
    if earlier or not options.check_only:
        _look_at_output(plan, options)
    return plan
