"""Telling masks from images, by their names and their pixels, and finding each one's image."""

import heapq
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

from beam_tfrec.features import mask_pixels
from beam_tfrec.features.image import same_shape
from beam_tfrec.findings import Rejection
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.folders import hinted_split
from beam_tfrec.formats.shared.nearness import is_image_folder
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import File
from beam_tfrec.options import Options
from beam_tfrec.splits import is_plain_folder, split_in_name, split_of_folder, words, words_apart

_WORD = (
    r"(?:mask|label|annotation|annot|anno?|seg(?:mentation|map)?(?:class|object)?|trimap|manual"
    r"|ground[ _-]?truth|gt(?:fine|coarse)?)s?"
)
_FOLDER_WORD = rf"(?:{_WORD}|(?:semantic|instance|panoptic)s?)"
_IN_FOLDER = re.compile(rf"(?i)(?:(?<![a-z])|(?<=train)|(?<=val)|(?<=test)){_FOLDER_WORD}(?![a-z])")
_ENDING = re.compile(rf"(?i)(?<=[^ _.-])(?:[ _.-]+|(?<=\d)){_WORD}(?:\d?|[ _.-]+[a-z]+|_\d)$")
_BEGINNING = re.compile(rf"(?i){_WORD}(?:[ _.-]+(?=.)|(?=\d))")
_ANY_ENDING = re.compile(r"(?<=.)[ _.-]+[^\W_]*[^\W\d_][^\W_]*$")
_ANY_BEGINNING = re.compile(r"[^\W\d_]+[ _.-]*(?=\d)")
_PART = re.compile(r"(?i)\d|(part|set|group|batch|site)[ _-]?[a-z]$")
_PREDICTED = re.compile(r"(?i)(?<![a-z])(pred(ict(ed|ion)?)?|result|inference)s?(?![a-z])")
_DRAWN = re.compile(r"colou?r|vi[sz]|overlay|preview|output|depth|edge")
_Way = tuple[bool, str, str]  # whether the images are named like masks; and both patterns
_SAMPLED, _LISTED, _GROUPS_OPENED, _FILES_OPENED = 64, 512, 40, 3
_FEW_VALUES, _FEW_FOLDERS = 32, 4
_COMPRESSION_ERROR = 6  # in levels, on average
_RUN_OF_A_MASK = 5  # in pixels, on average. A photograph's is below 2.


@lru_cache(maxsize=4096)
def as_labels(folder: str) -> str:
    """The folder under a name that shows what it has in common with its images' folder."""
    return _IN_FOLDER.sub("_labels_", words_apart(folder))


def names_masks(name: str) -> bool:
    """Whether a folder or a column is named for them."""
    return _IN_FOLDER.search(words_apart(name)) is not None


class Kind(NamedTuple):
    """What files have in common that are all masks, or all not."""

    folder: str  # the words of the folder that says what they are, less any split
    stem: str  # a pattern
    suffix: str
    split: str

    @property
    def is_named_mask(self) -> bool:
        return self.stem != "*" or names_masks(self.folder)


@lru_cache(maxsize=4096)
def _folder_kind(folder: str) -> tuple[str, str]:
    parts = [_IN_FOLDER.sub(r" \g<0> ", words_apart(x)) for x in folder.split("/")[::-1]]
    telling = next((x for x in parts if _IN_FOLDER.search(x) or is_image_folder(x)), None)
    tokens = re.split(r"[\s_.-]+", telling) if telling else words(parts[0])
    kind = " ".join(x.lower() for x in tokens if x and not split_in_name(x))
    return kind, next(filter(None, map(split_in_name, parts)), "")


def kind_of(path: str) -> Kind:
    stem, (folder, split) = names.stem(path), _folder_kind(names.folder_of(path))
    if ending := _ENDING.search(stem):
        pattern = f"*{ending[0]}"
    else:
        pattern = f"{beginning[0]}*" if (beginning := _BEGINNING.match(stem)) else "*"
    return Kind(folder, pattern.lower(), names.suffix(path), split)


def is_mask(file: File | bytes) -> bool:
    try:
        runs = mask_pixels.decode(file)
    except Rejection:
        return False
    if _RUN_OF_A_MASK * len(runs.lengths) <= runs.lengths.sum() or len(runs.values) <= 4:
        return True
    # JPEG leaves noise all over a mask of fine detail.
    distances = mask_pixels.nearest(runs.colours, [0, 0xFFFFFF])[1]
    return bool(runs.counts()[distances < 32].sum() > 0.95 * runs.lengths.sum())


def _may_annotate(png: File, photo: File) -> bool:
    """It has the photograph's shape, and differs from it wherever it is not black or clear."""
    try:
        one, other = (x.painted(x.colours) for x in map(mask_pixels.decode, (png, photo)))
    except Rejection:
        return False
    if one.shape != other.shape or not one.any():
        return same_shape(one.shape, other.shape) or one.shape == other.shape[::-1]
    own, others = (mask_pixels.channels(x[one > 0]) for x in (one, other))
    return bool(abs(own - others).mean() > _COMPRESSION_ERROR)


def _rank(file: File) -> tuple[int, str]:
    return zlib.crc32(file.name.encode()), file.name


def _images(tree: Tree) -> Iterator[File]:
    """All of them, from another listing."""
    return (x for x in tree.input.files() if names.is_image(x.name) and not tree.filter.reason(x))


def _with_twins(kinds: dict[Kind, list[File]]) -> Iterator[Kind]:
    """PNGs that have the names of photographs, not by chance and not as their copies."""
    photos = {names.stem(x.name): x for kind in kinds if kind.suffix != "png" for x in kinds[kind]}
    for kind in (x for x in kinds if x.suffix == "png"):
        twins = [(x, photos[stem]) for x in kinds[kind] if (stem := names.stem(x.name)) in photos]
        opened = twins[:_FILES_OPENED] * (2 * len(twins) > len(kinds[kind]))
        if 2 * sum(starmap(_may_annotate, opened)) > len(opened):
            yield kind


def _by_kind(files: Iterable[File]) -> dict[Kind, list[File]]:
    kinds = defaultdict(list)
    for file in sorted(files, key=_rank):
        kinds[kind_of(file.name)].append(file)
    return kinds


def _is_mask_of(file: File, namesakes: list[File]) -> bool:
    """It has a few flat values, and the size of a photograph of its name."""
    with suppress(Rejection):
        own = mask_pixels.decode(file)
        if 1 < len(own.values) <= _FEW_VALUES and is_mask(file):
            photos = (x for x in namesakes[:_FEW_FOLDERS] if not is_mask(x))
            return any(
                mask_pixels.decode(x).size == own.size and _may_annotate(file, x) for x in photos
            )
    return False


def _unnamed(kinds: dict[Kind, list[File]]) -> dict[Kind, list[File]]:
    """Masks that only their pixels show to be masks, as in `vessels/` beside `images/`."""
    by_stem = defaultdict(list)
    for kind, files in kinds.items():
        for file in files:
            by_stem[kind.split, names.stem(file.name)].append(file)
    found = {}
    for kind in sorted(kinds, key=lambda x: (-len(kinds[x]), x))[:_GROUPS_OPENED]:
        is_derived = _DRAWN.search(kind.folder) or _PREDICTED.search(kind.folder)
        if kind.suffix in ("jpg", "jpeg") or is_image_folder(kind.folder) or is_derived:
            continue
        twins = [(x, by_stem[kind.split, names.stem(x.name)]) for x in kinds[kind]]
        twins = [(x, [y for y in others if y != x]) for x, others in twins if len(others) > 1]
        opened = twins[:_FILES_OPENED] * (2 * len(twins) > len(kinds[kind]))
        if 2 * sum(starmap(_is_mask_of, opened)) > len(opened):
            found[kind] = kinds[kind][:_SAMPLED]
    return found


def unnamed_mask(tree: Tree) -> File | None:
    """One that may be a mask, where a few folders hold files of the same names."""
    if len({_folder_kind(x)[0] for x in tree.folders("image")}) > _FEW_FOLDERS:
        return None
    return next((x[0] for x in _unnamed(_by_kind(tree.files("image"))).values()), None)


def sampled_masks(tree: Tree, options: Options) -> dict[Kind, list[File]]:
    """Some files of each kind that holds masks, if any name hints at masks."""
    files = tree.files("image")
    if options.annotations or options.images:  # the tree holds only what --images names
        files = heapq.nsmallest(_LISTED, filter(tree.input.may_annotate, _images(tree)), _rank)
    kinds = _by_kind(files)
    is_meant = options.format or options.annotations
    others = [x for x in kinds if is_meant and not is_image_folder(x.folder)]
    if options.annotations and options.format:
        return {kind: found[:_SAMPLED] for kind, found in kinds.items()}
    named = [x for x in kinds if x.is_named_mask]
    for group in (named, _with_twins(kinds), others):
        masks, suspects = {}, list(group)
        for kind in sorted(suspects, key=lambda x: (-len(kinds[x]), x))[:_GROUPS_OPENED]:
            opened = kinds[kind][:_FILES_OPENED]
            if 2 * sum(map(is_mask, opened)) >= len(opened):
                masks[kind] = kinds[kind][:_SAMPLED]
        if masks:
            # What holds in one split holds in all.
            known = {kind._replace(split=""): None for kind in masks}
            masks = {x: kinds[x][:_SAMPLED] for x in suspects if x._replace(split="") in known}
            return masks | _unnamed({x: kinds[x] for x in kinds if x not in masks})
    return {x: kinds[x][:_SAMPLED] for x in named if options.format}


def _keys(stem: str, pattern: str = "*") -> Iterator[tuple[str, str]]:
    """What a name may share with its partner's, each with the pattern that gives it."""
    yield stem, "*"
    if pattern != "*":
        before, _, after = pattern.partition("*")
        yield stem[len(before) : len(stem) - len(after)], pattern
    if ending := _ANY_ENDING.search(stem):
        yield stem[: ending.start()], f"*{ending[0]}"
    if beginning := _ANY_BEGINNING.match(stem):
        yield stem[beginning.end() :], f"{beginning[0]}*"


class Paired(NamedTuple):
    """One kind of masks, and their images."""

    kind: Kind
    sample: list[File]
    folders: set[str]
    names: str
    image_names: str
    image_kinds: set[Kind]
    is_most: bool  # whether most of the sample has an image
    rivals: list[str]  # patterns of paths, if many an image has a mask that fits each


def _pattern(path: str, key: str) -> str:
    """What the path would be for any image, of any split."""
    *folders, name = path.split("/")
    levels = ["*" if split_of_folder(x) or key == x.lower() else x for x in folders]
    return "/".join((*levels, re.sub(re.escape(key), "*", name, count=1, flags=re.IGNORECASE)))


def _rivals(masks: dict[str, set[File]], images: dict[str, set[File]]) -> list[str]:
    """From the masks and the images that go by each name, as `1_car` and `1_flipped` go by `1`."""
    crowded = [key for key in sorted(images) if len(masks[key]) > len(images[key])]
    if 4 * len(crowded) <= len(images):
        return []
    return sorted({_pattern(file.name, key) for key in crowded for file in masks[key]})


def _other_namings(ways: dict[_Way, set[str]], best: _Way, sampled: int) -> list[str]:
    """Patterns of paths, if masks such as `2_kidney` would be passed over for `1_liver`."""
    left = {x: ways[x] - ways[best] for x in ways if best[1] not in ("*", x[1])}
    many = {x: paths for x, paths in left.items() if len(paths) > max(1, sampled // 10)}
    return sorted(
        {
            _pattern(path, key)
            for way, paths in (many and many | {best: ways[best]}).items()
            for path in paths
            for key, pattern in _keys(names.stem(path).lower(), way[1])
            if pattern == way[1]
        }
    )


def _paired(
    masks: dict[Kind, list[File]], every: Iterable[File], tree: Tree, options: Options
) -> tuple[list[Paired], set[str]]:
    wanted: dict[str, dict[tuple[Kind, str], set[str]]] = defaultdict(lambda: defaultdict(set))
    for kind, sample in masks.items():
        for file in sample:
            for key, pattern in _keys(names.stem(file.name).lower(), kind.stem):
                wanted[key][kind, pattern].add(file.name)
    folders: dict[Kind, set[str]] = defaultdict(set)
    matches: dict[Kind, dict[_Way, set[str]]] = defaultdict(lambda: defaultdict(set))
    image_kinds, images = defaultdict(set), set()
    namesakes: dict[Kind, dict[str, set[File]]] = defaultdict(lambda: defaultdict(set))
    partners: dict[Kind, dict[str, set[File]]] = defaultdict(lambda: defaultdict(set))
    for file in every:
        own, folder = kind_of(file.name), names.folder_of(file.name)
        if own in masks and (not options.annotations or tree.input.may_annotate(file)):
            folders[own].add(folder)
            for key, _ in _keys(names.stem(file.name).lower(), own.stem):
                if key in wanted:
                    namesakes[own._replace(suffix="")][key].add(file)
        elif tree.input.may_be_image(file):
            images.add(folder)
            for key, image_pattern in _keys(names.stem(file.name).lower()):
                for (kind, pattern), sampled in wanted.get(key, {}).items():
                    if not (kind.split and own.split) or kind.split == own.split:
                        way = own.is_named_mask, pattern, image_pattern
                        matches[kind][way].update(sampled)
                        image_kinds[kind, way].add(own)
                        partners[kind][key].add(file)
    found = []
    for kind, ways in sorted(matches.items()):
        way = min(ways, key=lambda x: (-len(ways[x]), x[0], len(x[1] + x[2]), x))
        pattern, of_images = f"{way[1]}.{kind.suffix}", image_kinds[kind, way]
        is_most = 2 * len(ways[way]) >= len(masks[kind])
        rivals = _rivals(namesakes[kind._replace(suffix="")], partners[kind])
        rivals = rivals or _other_namings(ways, way, len(masks[kind]))
        naming = pattern, way[2]
        found.append(Paired(kind, masks[kind], folders[kind], *naming, of_images, is_most, rivals))
    return found, images


def paired(
    masks: dict[Kind, list[File]], tree: Tree, options: Options
) -> tuple[list[Paired], set[str]]:
    """The kinds whose names lead to images; and the folders of all that is no mask.

    The tree samples files of one name together. Only masks that it leaves alone need a listing.
    """
    sample = tree.files("image")
    found, images = _paired(masks, sample, tree, options)
    is_whole = len(sample) == tree.kinds()["image"]
    is_clear = sum(x.is_most and not x.rivals for x in found) == len(masks)
    if options.annotations or options.images or not (is_whole or is_clear):
        found, images = _paired(masks, _images(tree), tree, options)
    return [x for x in found if x.is_most or x.rivals or options.format], images


def _are_batches(found: list[Paired]) -> bool:
    """Numbered folders such as `img1/` and `img2/`, each with images and masks of its own."""
    kinds = {(re.sub(r"\d+", "", x.kind.folder), x.kind.stem) for x in found}
    stems = [stem for x in found for stem in {names.stem(file.name) for file in x.sample}]
    are_beside = all({y.folder for y in x.image_kinds} == {x.kind.folder} for x in found)
    return len(kinds) == 1 and are_beside and len(set(stems)) == len(stems)


def alternatives(found: list[Paired]) -> list[list[Paired]]:
    """Sets of masks of which each could be the dataset's, such as two annotators'."""
    if standard := [x for x in found if x.kind.folder == "segmentation class"]:
        return [standard]
    families = defaultdict(list)
    for one in found:
        families[one.kind.folder, one.kind.stem].append(one)
    splits = [split for own in families.values() for split in {x.kind.split for x in own}]
    is_one = len(splits) == len(set(splits)) or _are_batches(found)
    return [found] if is_one else list(families.values())


def are_predicted(one: Paired, images: set[str]) -> bool:
    """Whether a word in their paths says so, which is not in the images' too."""
    paths = (words_apart(x) for x in (one.names, *one.folders))
    return any(map(_PREDICTED.search, paths)) and not all(
        _PREDICTED.search(words_apart(x)) for x in images
    )


def lie_in_classes(folders: Iterable[str]) -> bool:
    """Whether they are like `benign/masks` and `malignant/masks`, where the classes may count."""
    parts = (x.split("/") for x in folders)
    homes = {next((x for x in own[::-1] if not is_plain_folder(as_labels(x))), "") for own in parts}
    others = {x for x in homes if names_masks(x) or hinted_split(as_labels(x)) or _PART.search(x)}
    return len(homes - others - {""}) > 1
