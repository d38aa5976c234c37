"""Telling a dataset for segmentation from one whose folders or names are classes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from beam_tfrec.formats.classification import folder_names
from beam_tfrec.formats.classification.evidence import Images
from beam_tfrec.formats.shared.names import base_name, folder_of, stem, suffix
from beam_tfrec.formats.shared.plausibility import some_names

SEGMENTATION = "look like images and their masks, which pipelines.segmentation reads"
_MASK_NAME = r"(?i:[\da-f)][ _-](?:mask|seg|gt)\w*\.(?:png|tif+|gif|bmp)$)"
_FOLDERS_OF_A_PAIRING = 4


class Beside(NamedTuple):
    """Masks that lie among their images."""

    doubt: str
    pattern: str  # that their names match


def beside_images(images: Images) -> Beside | None:
    """Files such as 1_mask.png, or 1.png, in the folder of 1.jpg."""
    photos = {x.rpartition(".")[0] for x in images.sample if suffix(x) != "png"}
    twins = [x for x in images.sample if suffix(x) == "png" and x.rpartition(".")[0] in photos]
    named = [x for x in images.sample if re.search(_MASK_NAME, x)]
    for masks, pattern in ((named, _MASK_NAME), (twins, r"\.png$")):
        counts = {x: n for x, n in images.estimate(masks).items() if n < images.counts[x]}
        if 3 * sum(counts.values()) > images.counts.total():
            example = next(x for x in masks if folder_of(x) in counts)
            return Beside(f"Files such as {example} and those beside them {SEGMENTATION}", pattern)
    return None


def as_pairs(labels: Mapping[str, str]) -> str | None:
    """A doubt, if all of the classes have the same files' names, as inputs and targets do."""
    classes, held = set(labels.values()), {(stem(x), label) for x, label in labels.items()}
    are_paired = len(held) == len(classes) * len({name for name, _ in held})
    return f"The folders of {some_names(classes)} may hold pairs of images" if are_paired else None


def as_classes(labels: Mapping[str, str]) -> str | None:
    """A doubt, if the folders that give these labels hold images and masks."""
    suffixes = defaultdict(set)
    for image, label in labels.items():
        suffixes[label].add(suffix(image))
    masks = set(filter(folder_names.holds_masks, suffixes))
    in_png = {label for label, found in suffixes.items() if found == {"png"}}
    without_png = {label for label, found in suffixes.items() if "png" not in found}
    is_named = masks and any(map(folder_names.is_generic, suffixes.keys() - masks))
    is_shaped = in_png and without_png and (as_pairs(labels) or masks & in_png)
    if (is_named or is_shaped) and len(suffixes) <= _FOLDERS_OF_A_PAIRING:
        return f"The folders {some_names(suffixes)} {SEGMENTATION}"
    return None


def inside_classes(folders: list[str]) -> list[str]:
    """Of these folders inside the classes', each `masks` beside an `images`."""
    homes = {folder_of(x) for x in folders if folder_names.is_part(base_name(x))}
    return [x for x in folders if folder_of(x) in homes and folder_names.holds_masks(base_name(x))]


def as_subjects(classes: set[str]) -> str | None:
    """A doubt, if folders that each hold images and masks are only numbered."""
    are_numbered = all(re.search(r"\d", name) for name in classes)
    return f"The folders in {some_names(classes)} {SEGMENTATION}" if are_numbered else None
