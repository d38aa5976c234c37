"""Readings in which a part of each file's name is its class."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from beam_tfrec.formats.classification import folder_names
from beam_tfrec.formats.classification.evidence import NEARLY_ALL, Candidate, Images
from beam_tfrec.formats.classification.layout import ClassificationLayout, label_in_name
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.folders import tops
from beam_tfrec.formats.shared.plausibility import implausibility, some_names
from beam_tfrec.layout import flag_text, within
from beam_tfrec.splits import split_in_name, split_of_folder

_END = r"(?i:[ -]+copy(?: \d+)?)?(?: \(\d+\))?\.\w+$"  # with what a file manager adds to a copy
_NAME_THEN_NUMBER = r"^(\D+?)[\s._-]*\(?\d+\)?" + _END  # cat.12, cat0002, great_dane_7, cat (3)
_SPLIT_THEN_NAME = r"^(?i:train|val|valid|test)[._-]" + _NAME_THEN_NUMBER[1:]  # train_cat_1
# 3_1234, and User.3.12 as OpenCV's face recognisers have it
_CLASS_THEN_NUMBER = r"^(?i:(?:user|class|label)[._-]?)?(\d{1,3})[._-]\d+" + _END
_NAME_THEN_ID = r"^(\D+?)[\s._-](?:\d+(?:[\s._-]\d+)+|[\da-f-]{16,})" + _END  # cat_2_15, cat.HASH
_CONVENTIONS = _NAME_THEN_NUMBER, _SPLIT_THEN_NAME, _CLASS_THEN_NUMBER, _NAME_THEN_ID
_SPARSEST_IDS = 10  # class ids count from 0 or 1, though some may be absent
# No convention, but worth offering: the first or the last word, and all but that.
_OTHER_PATTERNS = (
    r"^([^\s._-]+)[\s._-].*\.",
    r"[\s._-]([^\s._-]+)\.\w+$",
    r"^(.+)[\s._-].+\.",
    r"^[^\s._-]+[\s._-](.+)\.",
)
_SPELLINGS: list[Callable[[str], str]] = [str, str.lower, lambda name: name.removesuffix("s")]
_WITHOUT_EXTENSION = (r"^([^\s._-]+)[\s._-]", r"[\s._-]([^\s._-]+)$")


def _labels(pattern: str, images: Images) -> dict[str, str]:
    return {x: label for x in images.sample if (label := label_in_name(x, pattern))}


def _labelled_folders(labels: dict[str, str], images: Images) -> set[str]:
    """Names of test images that fit the pattern by chance give classes that train does not have."""
    classes = {label for x, label in labels.items() if names.folder_of(x) in images.wanted}
    fitting = images.estimate(x for x, label in labels.items() if label in classes)
    is_held_out = images.split_around
    return images.wanted | {
        x for x, count in fitting.items() if is_held_out(x) and 2 * count > images.counts[x]
    }


def _candidate(pattern: str, folders: set[str], images: Images) -> Candidate:
    labels = {x: y for x, y in _labels(pattern, images).items() if names.folder_of(x) in folders}
    splits = images.splits(folders)
    if pattern == _SPLIT_THEN_NAME and not splits:
        for glob in sorted({re.sub(r"([._-])[^/]*$", r"\1*", image) for image in labels}):
            splits.setdefault(split_in_name(names.base_name(glob)) or "", []).append(glob)
    layout = ClassificationLayout(
        images=tops(folders),
        label_pattern=pattern,
        splits=splits,
        unlabelled=images.apart_from(folders),
    )
    return Candidate(layout, flag_text("label_pattern", pattern), labels)


def _guessed(pattern: str, images: Images) -> Candidate:
    labels = _labels(pattern, images)
    matched = {names.folder_of(image) for image in labels}
    return _candidate(pattern, _labelled_folders(labels, images) & matched, images)


def _doubt(candidate: Candidate, images: Images) -> str | None:
    labels, pattern = candidate.labels, candidate.layout.label_pattern
    classes = set(labels.values())
    if pattern == _CLASS_THEN_NUMBER:
        numbers = {re.findall(r"\d+", names.stem(image))[1] for image in labels}
        are_ids = max(map(int, classes)) < _SPARSEST_IDS * len(classes)
        is_convention = are_ids and len(classes) <= len(numbers)
    else:
        are_generic = any(map(folder_names.is_generic_prefix, classes))
        are_several = len(set(map(str.lower, classes))) > 1
        is_divided = pattern != _SPLIT_THEN_NAME or len(candidate.layout.splits) > 1  # train_car_1
        is_convention = pattern in _CONVENTIONS and are_several and is_divided and not are_generic
    if not is_convention:
        return f"It is not clear that names such as {min(labels)} hold classes"
    if images.coverage(labels) < NEARLY_ALL:
        return images.uncovered(labels)
    held_out = images.estimate(_labels(pattern or "", images).keys() - labels.keys())
    for folder, count in held_out.items():
        if images.split_around(folder) and count >= NEARLY_ALL * images.counts[folder]:
            return f"The names in {folder} would give other classes than {some_names(classes)}"
    by_split: dict[str, Counter[str]] = defaultdict(Counter)
    for image, label in labels.items():
        by_split[images.split_around(image) or "train"][label] += 1
    if len(labels) > 3 and len(classes) == len(labels):
        return f"Each image would have a class of its own, such as {some_names(classes)}"
    return implausibility(by_split)


def _is_worth_offering(candidate: Candidate, images: Images) -> bool:
    classes = Counter(candidate.labels.values())
    if all(map(split_of_folder, classes)) or 2 * images.coverage(candidate.labels) < 1:
        return False
    are_serial = all(map(str.isdecimal, classes)) and (
        len(classes) == classes.total() or any(len(x) > 2 and x[0] == "0" for x in classes)
    )
    is_convention = candidate.layout.label_pattern in _CONVENTIONS
    return is_convention or not (are_serial or implausibility({"": classes}))


def candidates(images: Images, given: set[str]) -> Iterator[Candidate]:
    """`given` are the classes of --classes, which vouch for a pattern that gives them."""
    seen = []
    have_extensions = 2 * sum(map(names.is_image, images.sample)) > len(images.sample)
    others = _OTHER_PATTERNS if have_extensions else _WITHOUT_EXTENSION
    for pattern in (*_CONVENTIONS, *others):
        candidate = _guessed(pattern, images)
        classes = set(candidate.labels.values())
        if candidate.labels in seen or not _is_worth_offering(candidate, images):
            continue
        seen.append(candidate.labels)
        if classes <= given and images.coverage(candidate.labels) >= NEARLY_ALL:
            yield candidate
        elif len(classes) > 1:
            yield candidate._replace(doubt=_doubt(candidate, images))


def with_named_images(candidate: Candidate, images: Images) -> ClassificationLayout:
    """A split without class folders may start its files' names with the classes of the others."""
    layout, unlabelled = candidate.layout, within(candidate.layout.unlabelled)
    loose = [x for x in images.sample if x in unlabelled and images.split_around(x)]
    classes = sorted({*candidate.labels.values()}, key=lambda x: (-len(x), x))
    for spell in _SPELLINGS:
        spelt = {spell(x): x for x in classes if not x[0].isdigit()}
        # No other word may follow, since cat_food and cat_and_dog are no cats.
        pattern = rf"^({'|'.join(map(re.escape, spelt))})(?i:[\W\d_]|test|val)*\.\w+$"
        labels = {x: label for x in loose if (label := label_in_name(x, pattern))}
        counts = images.estimate(labels)
        folders = {x for x, count in counts.items() if count >= NEARLY_ALL * images.counts[x]}
        if folders and len(spelt) == len(classes) and len({*labels.values()}) > 1:
            labelled = [x for x in images.counts if x in folders or x not in unlabelled]
            return replace(
                layout,
                images=sorted({*layout.images, *folders}),
                splits=images.with_splits(layout.splits, folders),
                label_pattern=pattern,
                class_names=layout.class_names | {x: y for x, y in spelt.items() if x != y},
                unlabelled=images.apart_from(labelled),
            )
    return layout


def chosen(pattern: str, images: Images) -> Candidate:
    """Even so, a test folder is unlabelled if its names give other classes than train's."""
    labels = _labels(pattern, images)
    folders = _labelled_folders(labels, images) if images.coverage(labels) else set(images.counts)
    return _candidate(pattern, folders, images)
