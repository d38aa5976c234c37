"""The manifest's account of a run, and whether that run may be published."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from beam_tfrec import folder
from beam_tfrec.engine.plan import Plan
from beam_tfrec.features.records import renamed_types
from beam_tfrec.findings import KINDS
from beam_tfrec.folder import Manifest
from beam_tfrec.options import Options
from beam_tfrec.report.tally import Tally
from beam_tfrec.version import FORMAT_VERSION, __version__

_SEVERITY = ("rejected", "skipped", "repaired", "noted")
_FIRST_SPLITS = ("train", "trainval", "val", "test")


def _split_order(name: str) -> tuple[int, str]:
    return (_FIRST_SPLITS.index(name) if name in _FIRST_SPLITS else len(_FIRST_SPLITS)), name


def _split(name: str, plan: Plan, tally: Tally) -> dict[str, Any]:
    fates, classes = tally.of("fate", name), tally.of("class", name)
    ranges = sorted((subject, x) for (split, subject), x in tally.ranges.items() if split == name)
    return {
        "examples": fates["written"],
        "rejected": fates["rejected"],
        "skipped": fates["skipped"],
        "classes": {label: classes[label] for label in plan.ids},
        "image_formats": dict(sorted(tally.of("image_format", name).items())),
        "ranges": {subject: list(extremes) for subject, extremes in ranges},
        "shards": [],
    }


def _findings(tally: Tally) -> dict[str, dict[str, Any]]:
    codes = sorted(tally.findings, key=lambda code: (_SEVERITY.index(KINDS[code][0]), code))
    return {
        code: {
            "action": KINDS[code][0],
            "count": tally.findings[code],
            "source": tally.examples[code][0].source,
            "message": tally.examples[code][0].message,
        }
        for code in codes
    }


def _advice(tally: Tally, options: Options) -> Iterator[str]:
    """Where the data trips a trainer's default."""
    most = max((high for (_, x), (_, high) in tally.ranges.items() if x == "objects"), default=0)
    if most > 99:
        yield (
            f"An image has {most} boxes. EfficientDet asserts fewer than 100: set "
            f"max_instances_per_image to {most + 1}."
        )
    if most > 100:
        yield f"yolov3-tf2 crashes on more than 100 boxes: set --yolo_max_boxes={most}."
        yield (
            "Model Garden and the Object Detection API silently drop boxes past 100: set "
            f"max_num_instances (Model Garden) or max_number_of_boxes (the API) to {most}."
        )
    if options.task == "classification" and (pngs := tally.of("image_format")["png"]):
        yield (
            f"{pngs:,} of the images are PNG, and Model Garden's classification input expects "
            "JPEG: set decode_jpeg_only to false."
        )


def summarise(plan: Plan, tally: Tally, options: Options) -> Manifest:
    """The manifest, less its files."""
    fates = tally.of("fate")

    def listed(ids: dict[str, int]) -> list[dict[str, Any]]:
        return [{"id": id, "name": name} for name, id in ids.items()]

    return {
        "generator": folder.GENERATOR,
        "version": __version__,
        "format_version": FORMAT_VERSION,
        "fingerprint": plan.fingerprint,
        "task": options.task,
        "settings": options.settings(),
        "classes": listed(plan.ids),
        "coarse_classes": listed(plan.coarse_ids),
        "features": renamed_types(plan.features, options.rename_keys) if plan.features else {},
        "samples": {"found": plan.found} | {x: fates[x] for x in ("written", *_SEVERITY[:2])},
        "splits": {x: _split(x, plan, tally) for x in sorted(plan.sharding, key=_split_order)},
        "findings": _findings(tally),
        "advice": list(_advice(tally, options)),
        "side_files": [],
    }


def _allowed(max_rejected: str | None, samples: int) -> int:
    if max_rejected is None:
        return max(1, samples // 100)
    if max_rejected.endswith("%"):
        return math.floor(Fraction(max_rejected[:-1]) * samples / 100)
    return int(max_rejected)


def objection(manifest: Manifest, options: Options) -> str | None:
    """Why the dataset is not fit to publish, if it is not."""
    for name, split in manifest["splits"].items():
        rejected, samples = split["rejected"], split["rejected"] + split["examples"]
        if not split["examples"]:
            cause = (
                f"all {rejected:,} of its samples were rejected" if rejected else "it got no sample"
            )
            hint = "Give it a larger share." if name in (options.split_ratios or ()) else ""
            return f"The split {name} is empty: {cause}. {hint}".strip()
        if rejected > (allowed := _allowed(options.max_rejected, samples)):
            return (
                f"{rejected:,} of the {samples:,} samples of {name} were rejected, and {allowed:,} "
                f"may be. Correct them, or go without them with --max_rejected={rejected}."
            )
    return None
