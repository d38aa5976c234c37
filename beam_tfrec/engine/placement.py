"""The splits that each sample is written to, or why it is written to none."""

from collections.abc import Iterable, Mapping

import google_crc32c
from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.engine import shuffle
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.selection import Selection
from beam_tfrec.findings import flag
from beam_tfrec.model import Sample
from beam_tfrec.options import Options
from beam_tfrec.threads import map_ahead


def _content_id(sample: Sample) -> int:
    if sample.file and not sample.fate:
        size, crc32c = sample.file.size, storage.checksum(sample.file)
    else:
        data = sample.image.data if sample.image else (sample.source + sample.where).encode()
        size, crc32c = len(data), google_crc32c.value(data)
    return int(shuffle.content_id(size, crc32c))


def _divided(samples: list[Sample], plan: Plan, options: Options) -> list[tuple[Sample, str]]:
    threads = storage.backend(options.source).in_flight
    contents = list(map_ahead(_content_id, samples, threads))
    names = list(plan.selection.ratios)
    shares = shuffle.shares_of(contents, plan.selection.ratios, options.split_seed)
    return [(sample, names[share]) for sample, share in zip(samples, shares.tolist(), strict=True)]


def _with_listed_classes(sample: Sample, ids: Mapping[str, int]) -> Sample:
    if sample.label is not None and sample.label not in ids:
        return flag(sample, "class_not_kept", f"Its class, {sample.label!r}, is not listed")
    for box in sample.boxes:
        if box.name not in ids:
            sample = flag(sample, "box_dropped", f"The class {box.name!r} is not listed")
    return replace(sample, boxes=tuple(box for box in sample.boxes if box.name in ids))


def left_out(sample: Sample, selection: Selection) -> Sample:
    """A sample that no chosen split holds, with that as its one finding."""
    codes = {found.code for found in sample.findings}
    # Where nothing at all was found, a list's missing files are the cause.
    if sample.fate == "skipped" or ("files_missing" in codes and not selection.defined):
        return sample
    splits, sample = sample.splits or selection.default, replace(sample, findings=())
    if not selection.defined or (splits and selection.defined.isdisjoint(splits)):
        name = sample.filename or sample.where or "An entry"
        detail = f"{name} is in a split with no annotations"
        return flag(replace(sample, where=""), "split_unannotated", detail)
    if not splits:
        lack = "has no image, and " if "image_missing" in codes else ""
        return flag(sample, "not_listed", f"It {lack}is in none of the dataset's splits")
    return flag(sample, "split_not_chosen", f"It is only in {' and '.join(splits)}")


def place(samples: Iterable[Sample], plan: Plan, options: Options) -> list[tuple[Sample, str]]:
    """Each sample with each split that it is written to; with "" if there is none."""
    selection = plan.selection
    placed: list[tuple[Sample, str]] = []
    to_divide: list[Sample] = []
    for found in samples:
        sample = found
        if options.drop_unlisted_classes and not sample.fate and not plan.failure:
            sample = _with_listed_classes(sample, plan.ids)
        splits = selection.kept(sample.splits)
        if not splits:
            placed.append((left_out(sample, selection), ""))
        for split in splits:
            if split != selection.divided:
                placed.append((sample, split))
            elif sample.fate or not plan.failure:
                to_divide.append(sample)
    return placed + _divided(to_divide, plan, options) if to_divide else placed
