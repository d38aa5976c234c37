"""Bringing annotations, images and split lists together, one file name at a time.

Each step sees only the items that share a key, so no worker needs the list of all files.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.findings import flag
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.base import Round
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.places import Namesakes, by_name
from beam_tfrec.model import Draft, File, Item, Listed, Sample


def stem_key(item: Item) -> str:
    """What an image, its annotation and its lines in split lists have in common."""
    if isinstance(item, Draft):
        name = item.wants
    elif isinstance(item, Sample):
        name = item.file.name if item.file else item.source
    else:
        name = item.name if isinstance(item, File | Listed) else ""
    return names.stem(name).lower()


def groups(items: Iterable[Item], key: Callable[[Item], str]) -> Iterable[list[Item]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return found.values()


def _are_copies(images: list[File]) -> bool:
    return len({x.size for x in images}) == 1 and len(set(map(storage.checksum, images))) == 1


def _with_images(drafts: list[Draft], images: list[File], layout: ImageFiles) -> Iterator[Sample]:
    claimed: set[str] = set()
    namesakes = by_name(images if drafts else ())
    for draft in drafts:
        sample, best = layout.choose_image(draft, namesakes)
        claimed.update(image.path for image in best)
        if not best:
            yield layout.without_image(sample, draft.wants)
        elif len(best) > 1 and not _are_copies(best):
            found = " and ".join(sorted(image.name for image in best)[:3])
            yield flag(sample, "image_ambiguous", f"It fits {found} equally")
        else:
            image = min(best, key=lambda file: file.name)
            yield replace(sample, file=image, filename=layout.filename(image))
    for image in images:
        if image.path not in claimed and (alone := layout.without_annotation(image)):
            yield replace(alone, filename=layout.filename(image))


def _with_splits(
    samples: list[Sample], lines: list[Listed], layout: ImageFiles
) -> Iterator[Sample]:
    listed: list[set[str]] = [set() for _ in samples]
    missing = defaultdict(list)
    named = [(layout.listed_name(x), index) for index, x in enumerate(samples)] if lines else []
    scopes = {
        scope: Namesakes([x for x in named if samples[x[1]].source.startswith(scope)])
        for scope in {line.scope for line in lines}
    }
    for line in lines:
        meant = layout.places.closest(line.name, line.scope, None, scopes[line.scope])
        if not meant:  # a list among the annotations may name an image that has none
            alone = Namesakes([x for x in named if _has(samples[x[1]], "annotation_missing")])
            meant = layout.places.closest(line.name, line.scope, None, alone)
        for index in meant:
            listed[index].add(line.split)
        if not meant:
            missing[line.scope, line.name].append(line)
    for (_, name), mentions in missing.items():
        source = min(mentions, key=lambda x: (x.split == "trainval", x.source)).source
        lost = Sample(source, splits=tuple(sorted({x.split for x in mentions})), annotated=False)
        yield flag(lost, "files_missing", f"It lists {name}, which has no image and no annotation")
    for sample, splits in zip(samples, listed, strict=True):
        found = tuple(sorted(splits)) or sample.splits or layout.splits_by_folder(sample)
        if not found and sample.source.startswith(layout.listed_folders):
            if sample.fate != "skipped":
                sample = flag(sample, "not_listed", "It is in no split list")  # noqa: PLW2901
        yield replace(sample, splits=found)


def pair(items: list[Item], layout: ImageFiles) -> Iterator[Item]:
    """Samples for the drafts, with their images and splits; and for whatever is left over."""
    for group in groups(items, stem_key):
        drafts, images, lines = [], [], []
        for item in group:
            if isinstance(item, Draft):
                drafts.append(item)
            elif isinstance(item, File):
                images.append(item)
            elif isinstance(item, Listed):
                lines.append(item)
            else:
                yield item
        yield from _with_splits(list(_with_images(drafts, images, layout)), lines, layout)


def _has(sample: Sample, code: str) -> bool:
    return any(found.code == code for found in sample.findings)


def _judge(sample: Sample, rivals: list[Sample], index: int) -> Sample:
    """One of several annotations of one image, in an order where the better claims come first."""
    for place, rival in enumerate(rivals):
        if place == index:
            continue
        other = f"{rival.source}, {rival.where}" if rival.where else rival.source
        together = sample.splits == rival.splits or not set(sample.splits).isdisjoint(rival.splits)
        same = sample.label == rival.label and set(sample.boxes) == set(rival.boxes)
        if same and place < index and sample.splits == rival.splits:
            return flag(sample, "annotation_repeated", f"{other} says the same of {rival.filename}")
        if same:
            continue
        if _has(sample, "image_borrowed") and not _has(rival, "image_borrowed"):
            detail = f"Its own image is missing, and {rival.filename} belongs to {other}"
            return flag(replace(sample, findings=()), "image_missing", detail)
        equal_claims = _has(sample, "image_borrowed") == _has(rival, "image_borrowed")
        by_size = _has(sample, "image_by_size") or _has(rival, "image_by_size")
        if together and equal_claims and sample.label is None and not by_size:
            # Writing either would leave out the other's objects.
            return flag(sample, "annotations_conflict", f"{other} has other boxes for this image")
    return sample


def settle(items: list[Item], _: ImageFiles) -> Iterator[Item]:
    """Decide between the samples that claim one image."""
    claims = defaultdict(list)
    for item in items:
        if isinstance(item, Sample) and item.file:
            claims[item.file.path].append(item)
        else:
            yield item
    for samples in claims.values():
        if len(samples) == 1:
            yield samples[0]
            continue
        annotated = [sample for sample in samples if sample.annotated]
        yield from (sample for sample in annotated if sample.fate)
        rivals = sorted(
            (sample for sample in annotated if not sample.fate),
            key=lambda sample: (_has(sample, "image_borrowed"), sample.source, sample.where),
        )
        yield from (_judge(sample, rivals, index) for index, sample in enumerate(rivals))


def _pair_and_settle(items: list[Item], layout: ImageFiles) -> Iterator[Item]:
    return settle(list(pair(items, layout)), layout)


# Enough wherever an annotation's image has the name that the annotation is filed under.
BY_NAME = (Round(stem_key, _pair_and_settle),)
