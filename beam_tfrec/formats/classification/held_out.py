"""A list that labels a held-out split, where paths label the others."""

from collections.abc import Mapping

from beam_tfrec.errors import DatasetError
from beam_tfrec.formats.classification.by_list import known_columns, with_label, with_lists
from beam_tfrec.formats.classification.evidence import Candidate, Images
from beam_tfrec.formats.classification.layout import ClassificationLayout
from beam_tfrec.formats.classification.list_columns import FoundList
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.plausibility import some_names
from beam_tfrec.layout import flag_text, question
from beam_tfrec.splits import split_in_name


def _held_out_split(listed: FoundList, images: Images) -> str | None:
    """That of the images that it names, which may lie in a folder such as bikes_test."""
    folders = set(map(names.folder_of, listed.named))
    found = {images.split_around(x) or split_in_name(names.base_name(x)) for x in folders}
    is_apart = len(found) == 1 and folders.isdisjoint(images.wanted)
    if listed.split:
        return listed.split if listed.split in found or is_apart else None
    return found.pop() if is_apart else None


def with_labels(
    candidate: Candidate,
    lists: list[FoundList],
    images: Images,
    renamed: Mapping[str, str],
    *,
    asks: bool,
) -> ClassificationLayout:
    """A split without class folders may have a list, in which a column holds the classes."""
    layout, classes = candidate.layout, set(candidate.labels.values())
    for listed in lists:
        split = _held_out_split(listed, images)
        own = [x for x in listed.named if images.split_around(x) in (split, None)] or listed.named
        if not split or not candidate.labels.keys().isdisjoint(own):
            continue
        values = {x: set(listed.table.values(x)) for x in listed.other_columns}
        fitting = [x for x in values if {renamed.get(y, y) for y in values[x]} <= classes]
        known = known_columns(listed)
        if columns := [x for x in known if x in fitting] or fitting * (len(fitting) == 1):
            layout = with_lists(layout, {listed: with_label(listed, columns[0])}, split)
        elif asks and known and len(values[known[0]]) == len(classes):
            raise _which_classes(
                listed, sorted(values[known[0]], key=lambda x: (len(x), x)), candidate
            )
    return layout


def _which_classes(listed: FoundList, labels: list[str], candidate: Candidate) -> DatasetError:
    classes = sorted(set(candidate.labels.values()))
    orders = (map("=".join, zip(labels, x, strict=True)) for x in (classes, classes[::-1]))
    answers = [(flag_text("rename_classes", ",".join(x)), "Or any other pairs.") for x in orders]
    return question(
        f"{listed.file.name} has the labels {some_names(labels)}, and the other images have the "
        f"classes {some_names(classes)}.",
        [*answers, (candidate.flags, "Leave the list and its images out.")],
    )
