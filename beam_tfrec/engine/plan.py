"""The decisions that need the whole dataset: classes, splits, shards and what can be kept."""

import hashlib
import json
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from beam_tfrec.engine import classes
from beam_tfrec.engine.census import Census
from beam_tfrec.engine.existing import Existing, inspect_output
from beam_tfrec.engine.selection import Selection, select
from beam_tfrec.errors import DatasetError
from beam_tfrec.features import records
from beam_tfrec.findings import finding
from beam_tfrec.formats.shared.base import Format
from beam_tfrec.model import Finding
from beam_tfrec.options import Options
from beam_tfrec.version import __version__

SHARD_BYTES = 128_000_000
# A shard is written in parts, and these joined, where it would otherwise be too much for one
# worker's memory or leave the other workers idle. The data alone decides, so the bytes are fixed.
_FEW_SHARDS = 4
_ENOUGH_PARTS = 8
_PART_IMAGES = range(32, 32_000)
_PART_BYTES = 512_000_000
_TABLE_PART_BYTES = range(8_000_000, 128_000_000)  # its records are sorted in memory


class Sharding(NamedTuple):
    shards: int
    parts: int  # of all shards together; each holds one range of the shuffle's hash


@dataclass
class Plan:
    selection: Selection = field(default_factory=Selection)
    found: int = 0  # samples, once for each chosen split that holds them
    pending: int = 0
    sharding: dict[str, Sharding] = field(default_factory=dict)
    ids: dict[str, int] = field(default_factory=dict)
    coarse_ids: dict[str, int] = field(default_factory=dict)
    keep_source_ids: bool = False
    features: records.FeatureTypes = field(default_factory=dict)  # before --rename_keys
    findings: list[Finding] = field(default_factory=list)
    recipe: str = ""  # a digest of all that shapes a record besides its sample
    fingerprint: str = ""  # a digest of the recipe and every sample
    existing: Existing = field(default_factory=Existing)
    failure: str | None = None  # why no image is to be read


def _power_of_two(value: float) -> int:
    """The nearest. Small changes to the data then change no count, and so move no sample."""
    return 1 << max(0, round(math.log2(max(value, 1))))


def plan_shards(samples: float, size: float, options: Options) -> Sharding:
    shards = options.num_shards or min(_power_of_two(size / SHARD_BYTES), 65_536)
    if options.task == "table":
        enough = min(_ENOUGH_PARTS, size / _TABLE_PART_BYTES.start)
        wanted = max(enough, size / _TABLE_PART_BYTES.stop)
    else:
        enough = min(_ENOUGH_PARTS, samples / _PART_IMAGES.start) if shards < _FEW_SHARDS else 1
        wanted = max(enough, samples / _PART_IMAGES.stop, size / _PART_BYTES)
    return Sharding(shards, shards * _power_of_two(wanted / shards))


def _sharding(census: Census, selection: Selection, options: Options) -> dict[str, Sharding]:
    samples: dict[str, float] = dict.fromkeys(
        (name for split in sorted(selection.chosen) for name in selection.shares(split)), 0
    )
    sizes = samples.copy()
    for splits, count in sorted(census.pending.items()):
        for split in selection.kept(splits):
            for name, share in selection.shares(split).items():
                samples[name] += count * share
                sizes[name] += census.bytes[splits] * share
    return {name: plan_shards(samples[name], sizes[name], options) for name in samples}


def _keeps_source_ids(census: Census, selection: Selection) -> bool:
    """Own ids are unique only within one annotation file."""
    pairs = {
        (split, file) for splits, file in census.id_sources for split in selection.kept(splits)
    }
    files = Counter(split for split, _ in pairs)
    return not census.large_ids and set(files.values()) == {1}


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


def _describe_records(plan: Plan, census: Census, layout: Format) -> None:
    options = layout.options
    if options.task == "table":
        from beam_tfrec.tables.schema import feature_types

        plan.features = feature_types(census.kinds, options, plan.findings)
    else:
        layout.check_classes(list(census.classes))
        plan.ids = classes.class_ids(census, layout.given, options, plan.findings)
        plan.coarse_ids = classes.coarse_class_ids(census, plan.findings)
        plan.keep_source_ids = _keeps_source_ids(census, plan.selection)
        plan.features = records.image_feature_types(options, plan.coarse_ids)
    records.renamed_types(plan.features, options.rename_keys)


def plan_records(layout: Format, census: Census) -> Plan:
    """All of the plan that does not depend on the output folder."""
    options = layout.options
    if not census.annotated.total():
        failure = f"No annotated sample was found. {layout.nothing_found()}"
        return Plan(found=census.found.total(), failure=failure)
    selection = select(census, options)
    found = sum(n * max(1, len(selection.kept(splits))) for splits, n in census.found.items())
    plan = Plan(selection, found, sharding=_sharding(census, selection, options))
    plan.pending = sum(n * len(selection.kept(splits)) for splits, n in census.pending.items())
    if selection.divided not in (None, "train"):
        detail = f"--split_ratios found no train, and only {selection.divided}"
        plan.findings.append(finding("split_divided", ".", detail))
    try:
        if not plan.pending:
            raise DatasetError(f"No sample is left to write. {layout.nothing_found()}")
        _describe_records(plan, census, layout)
    except DatasetError as error:
        plan.failure = str(error)
    return plan


def make_plan(layout: Format, census: Census) -> Plan:
    options, plan = layout.options, plan_records(layout, census)
    if plan.failure:
        return plan
    shape = plan.ids, plan.coarse_ids, plan.keep_source_ids, plan.features
    plan.recipe = _digest(__version__, options.settings(), shape)
    plan.fingerprint = _digest(plan.recipe, census.digest)
    if not options.check_only:
        plan.existing = inspect_output(options, plan.fingerprint, plan.sharding)
    return plan
