"""Bringing annotations, images and split lists together, one file name at a time.

Each function sees only the items that share a name, so no worker needs the list of all files.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, TypeVar

from msgspec.structs import replace

from beam_tfrec import storage
from beam_tfrec.findings import flag
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.nearness import Candidates, by_name
from beam_tfrec.model import Annotation, Awaited, File, FileCount, Sample, SplitLine, Unpaired

_Item = TypeVar("_Item")
_NAME = attrgetter("name")


def own_stem(item: Unpaired | Sample | FileCount) -> str:
    """What an image, its annotation and its lines in split lists have in common."""
    if isinstance(item, Sample):
        return names.stem(item.file.name if item.file else item.source).lower()
    if isinstance(item, FileCount):
        return ""
    return names.stem(item.image_path if isinstance(item, Annotation) else item.name).lower()


def first_stem(item: Unpaired) -> str:
    """An annotation that gives its image another name looks for that one first."""
    name = (item.other_name or item.image_path) if isinstance(item, Annotation) else item.name
    return names.stem(name).lower()


def _groups(items: Iterable[_Item], key: Callable[[_Item], str]) -> Iterable[list[_Item]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return found.values()


def _are_copies(images: list[File]) -> bool:
    return len({x.size for x in images}) == 1 and len(set(map(storage.checksum, images))) == 1


def _with_images(
    annotations: list[Annotation], images: list[File], format: ImageFiles[Any]
) -> tuple[list[Sample], list[File]]:
    """A sample for each annotation, and the images that none claims."""
    samples, claimed, candidates = [], [], by_name(images)
    for annotation in annotations:
        sample, best = format.choose_image(annotation, candidates)
        claimed += best
        if not best:
            named = replace(sample, filename=sample.filename or annotation.image_path)  # to exclude
            sample = format.without_image(named, annotation.image_path, images)
        elif len(best) > 1 and not _are_copies(best):
            found = " and ".join(sorted(image.name for image in best)[:3])
            sample = flag(sample, "image_ambiguous", f"It fits {found} equally")
        else:
            image = min(best, key=_NAME)
            # An annotation may hold its own copy of the image.
            sample = replace(sample, file=sample.file or image, filename=format.filename(image))
        samples.append(sample)
    return samples, [] if claimed == images else sorted(set(images) - set(claimed), key=_NAME)


def _with_lines(
    samples: list[Sample], lines: list[SplitLine], format: ImageFiles[Any]
) -> list[Sample]:
    """The samples in the splits that list them, and one for each line that means none."""
    listed: dict[int, set[str]] = defaultdict(set)
    missing = defaultdict(list)
    named = [(format.listed_name(x), index) for index, x in enumerate(samples)]
    scopes: dict[str, Candidates[int]] = {}
    for line in lines:
        if (scope := line.scope) not in scopes:
            scopes[scope] = Candidates([x for x in named if samples[x[1]].source.startswith(scope)])
        meant = format.nearness.closest(line.name, scope, None, scopes[scope])
        if not meant and not scope:  # the dataset may lie in a folder, with its list
            home = names.folder_of(line.source)
            meant = format.nearness.closest(line.name, home, None, scopes[scope])
        if not meant:  # a list among the annotations may name an image that has none
            alone = Candidates([x for x in named if _has(samples[x[1]], "annotation_missing")])
            meant = format.nearness.closest(line.name, scope, None, alone)
        if not meant and len(only := scopes[scope].all) == 1 and "/" not in line.name:
            meant = [index for _, index in only if not format.splits_by_folder(samples[index])]
        if not meant and line.source in format.lists.tables and "/" not in line.name:
            meant = [0] if len(samples) == 1 else []
        for index in meant:
            listed[index].add(line.split)
        if not meant:
            missing[scope, line.name].append(line)
    for index, splits in listed.items():
        samples[index] = replace(samples[index], splits=tuple(sorted(splits)))
    for (_, name), mentions in missing.items():
        source = min(mentions, key=lambda x: (x.split == "trainval", x.source)).source
        wanted = tuple(sorted({x.split for x in mentions}))
        lost = Sample(source, filename=name, splits=wanted, annotated=False)
        detail = f"It lists {name}, which has no image and no annotation"
        # A table often describes a larger collection, of which this is a part.
        code = "label_without_image" if source in format.lists.tables else "files_missing"
        samples.append(flag(lost, code, detail))
    return samples


def _by_folder(sample: Sample, format: ImageFiles[Any]) -> Sample:
    """One that neither its annotation nor a list puts in a split."""
    if splits := format.splits_by_folder(sample):
        return replace(sample, splits=splits)
    if sample.source.startswith(format.listed_folders) and sample.fate != "skipped":
        return flag(sample, "not_listed", "It is in no split list")
    return sample


def _is_lone_image(sample: Sample) -> bool:
    return sample.file is not None and sample.file.name == sample.source and not sample.mask


def _pair(
    groups: Iterable[list[Unpaired]], format: ImageFiles[Any]
) -> Iterator[Sample | FileCount]:
    claimed = 0
    for group in groups:
        annotations, images, lines = [], [], []
        for item in group:
            if isinstance(item, Annotation):
                annotations.append(item)
            elif isinstance(item, File):
                images.append(item)
            elif isinstance(item, SplitLine):
                lines.append(item)
        samples, lone = _with_images(annotations, images, format) if annotations else ([], images)
        claimed += len(images) - len(lone)
        for image in lone:
            alone = format.without_annotation(image)
            samples.append(replace(alone, filename=format.filename(image)))
        for sample in _with_lines(samples, lines, format) if lines else samples:
            yield sample if sample.splits else _by_folder(sample, format)
    yield FileCount(claimed)


def pair(items: list[Unpaired], format: ImageFiles[Any]) -> Iterator[Sample | FileCount]:
    """Samples for the annotations, with their images and splits; and for whatever is left over."""
    return _pair(_groups(items, own_stem), format)


def _has(sample: Sample, code: str) -> bool:
    return any(finding.code == code for finding in sample.findings)


def _judge(sample: Sample, rivals: list[Sample], index: int) -> Sample:
    """One of several annotations of one image, in an order where the better claims come first."""
    for number, rival in enumerate(rivals):
        if number == index:
            continue
        other = rival.title
        together = sample.splits == rival.splits or not set(sample.splits).isdisjoint(rival.splits)
        differing = "labels" if sample.labels != rival.labels else ""
        differing = "boxes" if set(sample.boxes) != set(rival.boxes) else differing
        same = not differing and (sample.label, sample.extra) == (rival.label, rival.extra)
        same = same and sample.mask == rival.mask
        if same and number < index and sample.splits == rival.splits:
            return flag(sample, "annotation_repeated", f"{other} says the same of {rival.filename}")
        if same:
            continue
        if _has(sample, "image_borrowed") and not _has(rival, "image_borrowed"):
            detail = f"Its own image is missing, and {rival.filename} belongs to {other}"
            return flag(replace(sample, findings=()), "image_missing", detail)
        equal_claims = _has(sample, "image_borrowed") == _has(rival, "image_borrowed")
        by_size = _has(sample, "image_by_size") or _has(rival, "image_by_size")
        if together and equal_claims and differing and sample.label is None and not by_size:
            # Writing either would leave out the other's objects.
            detail = f"{other} has other {differing} for this image"
            return flag(sample, "annotations_conflict", detail)
    return sample


def settle(items: Iterable[Sample | FileCount]) -> Iterator[Sample | FileCount]:
    """Decide between the samples that claim one image, and count the images that none does."""
    claims = defaultdict(list)
    for item in items:
        if isinstance(item, Sample) and item.file:
            claims[item.file.path].append(item)
        else:
            yield item
    lone: Counter[str] = Counter()
    for samples in claims.values():
        if len(samples) == 1:
            [sample] = samples
            if _is_lone_image(sample):
                lone[sample.reasons[0].code if sample.fate == "skipped" else ""] += 1
            yield sample
            continue
        lone[""] += any(map(_is_lone_image, samples))
        annotated = [sample for sample in samples if sample.annotated]
        yield from (sample for sample in annotated if sample.fate)
        rivals = sorted(
            (sample for sample in annotated if not sample.fate),
            key=lambda sample: (_has(sample, "image_borrowed"), sample.source, sample.where),
        )
        yield from (_judge(sample, rivals, index) for index, sample in enumerate(rivals))
    yield from (FileCount(count, reason) for reason, count in lone.items())


def _is_entangled(item: Unpaired) -> bool:
    return isinstance(item, Awaited) or (isinstance(item, Annotation) and bool(item.other_name))


def _with_other_images(group: list[Unpaired], format: ImageFiles[Any]) -> Iterator[Unpaired]:
    images = by_name(item for item in group if isinstance(item, File))
    for item in group:
        if isinstance(item, Annotation) and item.other_name:
            home = names.folder_of(item.sample.source)
            best = format.nearness.closest(item.other_name, home, None, images)
            yield replace(item, other_image=best[0]) if len(best) == 1 else item
        elif not isinstance(item, Awaited):
            yield item


def pair_at_once(
    items: list[Unpaired], format: ImageFiles[Any]
) -> tuple[Iterator[Sample | FileCount], list[Unpaired]]:
    """The samples of each name that no annotation ties to another name, which is nearly all.

    The rest has to meet again by `own_stem` to `pair`, and then once more to `settle`.
    """
    plain = []
    entangled: list[Unpaired] = []
    for group in _groups(items, first_stem):
        if any(map(_is_entangled, group)):
            entangled += _with_other_images(group, format)
        else:
            plain.append(group)
    return settle(_pair(plain, format)), entangled
