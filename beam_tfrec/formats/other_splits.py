"""Splits that an input gives in another way than its format's: read, or asked about."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from beam_tfrec.errors import DatasetError, QuestionError
from beam_tfrec.formats.csv_boxes.detection import glance
from beam_tfrec.formats.shared import delimited, names, split_lists, text
from beam_tfrec.formats.shared.folders import hinted_split
from beam_tfrec.formats.shared.format import Format
from beam_tfrec.formats.shared.image_files import ImageFiles
from beam_tfrec.formats.shared.split_lists import Columns, Known, Rows, keys_of, stem_of
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import flag_text, question, some_paths
from beam_tfrec.model import Annotation, File
from beam_tfrec.splits import canonical_split, split_in_name, split_of_folder, words, words_apart

_SPLIT_COLUMN = re.compile(
    r"(data(set)?)?(split|subset|set|partition|usage|phase)(name|type)?|is(train|test|val)\w*"
)
_WORD = re.compile(r"[^\W\d_]+?((?<=[a-z])(?=[A-Z])|(?![^\W\d_]))")
_PLAIN = frozenset(("train", "val", "test"))
_MOST_SPLITS = 5
_MOST_LISTS = 64  # more files of one kind that are named for splits are samples


class _Division(NamedTuple):
    splits: dict[str, str]  # of entries, as --split_of takes them
    members: dict[str, set[str]]  # the paths that each split has
    is_plain: bool = True  # whether the splits' names are beyond doubt


class _Samples:
    """What the summary of the listing knows of them."""

    def __init__(self, format: ImageFiles[Any], tree: Tree) -> None:
        self._format, self._tree = format, tree
        roles = [(x, format.role(x, kind)) for kind in format.kinds for x in tree.files(kind)]
        self.annotations = [file for file, role in roles if role == "annotation"]
        self.images = [file for file, role in roles if role == "image"]
        self.share_files = format.reads_split_lists and not format.has_file_each

    @cached_property
    def known(self) -> Known:
        return Known.of(self._tree)

    @property
    def stems(self) -> set[str]:
        return self.known.stems

    @cached_property
    def _listed(self) -> tuple[set[str], set[str]]:
        """The stems of annotated images, and the splits that files of many annotations name."""
        if not self.share_files:
            return {stem_of(x.name.removesuffix(".json")) for x in self.annotations}, set()
        stems, splits = set(), set[str]()
        for item in (item for file in self.annotations for item in self._format.parse(file)):
            if isinstance(item, Annotation):
                stems.add(stem_of(item.image_path))
                splits.update(item.sample.splits)
        return stems, splits

    @cached_property
    def annotated(self) -> list[File]:
        """The images that are known to be. This may read every annotation, so it comes last."""
        return [x for x in self.images if stem_of(x.name) in self._listed[0]] or self.images

    @property
    def name_own_splits(self) -> bool:
        return bool(self._listed[1] - {"train"})


def _division(named: dict[str, tuple[str, set[str]]], *, is_plain: bool) -> _Division:
    members: dict[str, set[str]] = defaultdict(set)
    for split, paths in named.values():
        members[split] |= paths
    return _Division({entry: x[0] for entry, x in named.items()}, members, is_plain)


def _columns(file: File) -> Columns:
    with suppress(DatasetError):
        return split_lists.columns_of(text.read_text(file), file.name)
    return {}


def _names_in(file: File, samples: _Samples, tree: Tree) -> set[str]:
    if names.kind_of(file.name) != "txt":
        return split_lists.listed(Rows(file.name, None, None), _columns(file), samples.known)
    with suppress(DatasetError):
        return set(split_lists.ids_in(file, tree.spaced_stems))
    return set()


def _by_lists(files: list[File], samples: _Samples, tree: Tree) -> Iterator[_Division]:
    """Files whose names differ only by a split, such as `train_ids.csv` and `test_ids.csv`."""
    groups: dict[tuple[str, ...], dict[File, str]] = defaultdict(dict)
    for file in files:
        home, _, name = file.name.rpartition("/")
        if (split := hinted_split(name)) and stem_of(name) not in samples.stems:
            parts = re.findall(r"[^\W\d_]+|\d+", words_apart(name))
            groups[home, *(x for x in parts if not hinted_split(x))][file] = split
    for group in list(groups.values())[:_MOST_LISTS]:
        titles = [names.base_name(x.name).rpartition(".")[0] for x in group]
        if "train" not in group.values():
            group |= {file: "train" for file, split in group.items() if split == "trainval"}
        lists = {file: split for file, split in group.items() if split in _PLAIN}
        is_table = names.suffix(next(iter(group)).name) != "txt"
        if len(lists) > 1 or (is_table and split_of_folder(titles[0]) in ("val", "test")):
            named = {x.name: (split, _names_in(x, samples, tree)) for x, split in lists.items()}
            is_plain = all(split_of_folder(x) or split_in_name(x) for x in titles)
            yield _division(named, is_plain=is_plain)


def _splits_of_values(heading: str, cells: list[str]) -> dict[str, str]:
    """Nothing unless the column gives splits. Of codes such as 0 and 1, the commonest is train."""
    values = [value for value, _ in Counter(filter(None, cells)).most_common()]
    hinted = {x: hinted_split(x) for x in values[: _MOST_SPLITS + 1]}
    is_titled = _SPLIT_COLUMN.fullmatch(delimited.plain_name(heading))
    if len(values) > _MOST_SPLITS or not (is_titled or all(hinted.values())):
        return {}
    if any(hinted.values()):
        return {x: split or canonical_split(x) for x, split in hinted.items()}
    usual = ("train", "test") if len(values) == 2 else ("train", "val", "test")
    ordered = [*values[:1], *sorted(values[1:])]
    return dict(zip(ordered, usual, strict=True)) if len(values) == len(usual) else {}


def _by_columns(file: File, samples: _Samples) -> Iterator[_Division]:
    """A table's columns of splits."""
    start = head(file).decode(errors="ignore").replace("\0", "")
    lines = [re.split(r"[,;\t|]", line) for line in start.splitlines()[:3]] or [[]]
    is_titled = any(_SPLIT_COLUMN.fullmatch(delimited.plain_name(x)) for x in lines[0])
    if not is_titled and not any(map(split_of_folder, lines[-1])):
        return
    columns = _columns(file)
    for heading, cells in columns.items():
        splits = _splits_of_values(heading, cells[not split_of_folder(heading) :])
        named = {
            f"{file.name}:{heading}:{value}": (
                split,
                split_lists.listed(Rows(file.name, heading, value), columns, samples.known),
            )
            for value, split in splits.items()
        }
        if named and ":" not in heading:
            yield _division(named, is_plain=all(map(split_of_folder, splits)))


def _by_keys(file: File) -> _Division:
    """A JSON file such as `{"train": [...], "test": [...]}`."""
    lists = {key: x for key, x in _columns(file).items() if hinted_split(key) in _PLAIN}
    named = {
        f"{file.name}:{key}": (hinted_split(key) or "", set(map(names.as_path, cells)))
        for key, cells in lists.items()
    }
    return _division(named, is_plain=all(map(split_in_name, lists)))


def _by_names(images: list[File]) -> _Division:
    """Images named like `train_001.jpg` or `ADE_val_001.jpg`."""
    patterns = {}
    for name in {names.base_name(file.name) for file in images}:
        for word in _WORD.finditer(name):
            if (split := split_of_folder(word[0])) in _PLAIN:
                around = name[max(word.start() - 1, 0) : word.end() + 1]
                pattern = "*" * bool(word.start()) + re.sub(r"[\d*?\[\],=]", "", around) + "*"
                patterns[pattern] = split
    named = {}
    for pattern, split in sorted(patterns.items()):
        named[pattern] = split, {file.name for file in images if split_lists.fits(pattern, file)}
    return _division(named, is_plain=True)


def _has_boxes(file: File) -> bool:
    return (found := glance(file, {})) is not None and found.has_heading


def _divisions(format: ImageFiles[Any], samples: _Samples, tree: Tree) -> Iterator[_Division]:
    def unused(*kinds: str) -> list[File]:
        files = (x for x in tree.files(*kinds) if x.size and names.suffix(x.name) in kinds)
        return [x for x in files if x.name not in format.side_files]

    own = set(samples.annotations)
    # Boxes beside the annotations are a conversion of them, which one user divided for one run.
    tables = [x for x in unused("csv", "tsv") if x not in own]
    tables = [x for x in tables if not (hinted_split(names.base_name(x.name)) and _has_boxes(x))]
    # The neighbours of a file that the user names do not count.
    texts = {*unused("txt"), *(() if tree.input.named else tree.side_files(r"(?i).*\.txt"))} - own
    yield from _by_lists(sorted((*tables, *texts), key=lambda x: x.name), samples, tree)
    for file in tables[:_MOST_LISTS]:
        yield from _by_columns(file, samples)
    of_splits = [x for x in unused("json") if {"split", "splits"} & {*words(x.name)}]
    for file in of_splits[:_MOST_LISTS]:
        yield _by_keys(file)
    # A folder knows better: people divide COCO_val2014_*.jpg anew. And `test.jpg` is a stray.
    by_names = _by_names([] if format.layout.splits else samples.images)
    if sum(len(x) for split, x in by_names.members.items() if split != "train") > 1:
        yield by_names


def _outcome(division: _Division, samples: _Samples) -> tuple[frozenset[str], ...]:
    """The splits of each annotated image."""
    stems = {split: set(map(stem_of, paths)) for split, paths in division.members.items()}
    every = set[str]().union(*stems.values())
    of_groups = every.isdisjoint(samples.stems)
    is_weak = of_groups or all(x.isdecimal() for own in division.members.values() for x in own)
    # Each split has the same classes, and each log the same epochs.
    repeats = 3 * len(every) < 2 * sum(map(len, stems.values()))
    if (is_weak and repeats) or every.isdisjoint(samples.known.keys):
        return ()
    keys = (keys_of(x.name) if of_groups else {stem_of(x.name)} for x in samples.annotated)
    return tuple(frozenset(split for split, own in stems.items() if own & x) for x in keys)


def _holds_out(division: _Division, outcome: tuple[frozenset[str], ...]) -> bool:
    """Whether it has some samples, not all, in another split than train."""
    others = [bool(splits - {"train"}) for splits in outcome]
    if "train" in division.members and len(division.members) > 1:
        return any("train" in splits for splits in outcome)
    return any(others) and not all(others)


def _is_whole(division: _Division, outcome: tuple[frozenset[str], ...]) -> bool:
    paths = [path for own in division.members.values() for path in own]
    is_complete = all(outcome) and "train" in division.members
    # Folders may tell apart images of one name.
    is_disjoint = all(len(x) < 2 for x in outcome) or all("/" in path for path in paths)
    return division.is_plain and is_complete and is_disjoint and len(set(paths)) == len(paths)


def _question(doubt: str, answers: Iterable[dict[str, str]], meaning: str) -> QuestionError:
    pairs = (",".join(map("=".join, splits.items())) for splits in answers)
    all_train = flag_text("split_of", "/=train"), "All that has no other split is train."
    return question(doubt, [*((flag_text("split_of", x), meaning) for x in pairs), all_train])


def _foreign_folders(counts: Counter[str]) -> dict[str, str]:
    """Two or three whose names are in another script, and whose sizes are those of splits."""
    by_parent: dict[str, Counter[str]] = defaultdict(Counter)
    for home, count in counts.items():
        for folder in names.upwards(home)[:-1]:
            by_parent[names.folder_of(folder)][folder] += count
    for siblings in by_parent.values():
        (_, most), *others = siblings.most_common()
        titles = "".join(map(names.base_name, siblings))
        is_foreign = not titles.isascii() and not re.search(r"\d", titles)
        if is_foreign and 0 < len(others) < 3 and most >= 0.6 * counts.total():
            return dict(zip(dict(others), ("val", "test")[-len(others) :], strict=False))
    return {}


def _ask_about_folders(format: ImageFiles[Any], samples: _Samples, tree: Tree) -> None:
    """Some of the folders that would be merged into train look like another split."""

    def held_out(files: list[File]) -> dict[str, str]:
        homes = {names.folder_of(file.name) for file in files}
        shared = names.upwards(posixpath.commonpath(homes or [""]))
        merged = sorted(x for x in homes if x not in format.splits)
        hinted = {
            folder: split
            for home in merged
            for folder in names.upwards(home)
            if folder not in shared and (split := hinted_split(names.base_name(folder)))
        }
        counts = tree.folders(*{names.kind_of(file.name) for file in files})
        found = hinted or _foreign_folders(Counter({x: counts[x] for x in merged}))
        return {x: y for x, y in found.items() if y not in ("train", *format.layout.splits)}

    found = held_out(samples.annotations)
    if of_images := held_out(samples.images):
        if found:  # images with no annotation are placed by their own folders
            titles = set(map(names.base_name, found))
            found |= {x: y for x, y in of_images.items() if names.base_name(x) in titles}
        elif samples.share_files:
            found = {} if samples.name_own_splits else held_out(samples.annotated)
    if found:
        doubt = f"The samples in {some_paths(found)} may not be meant for train."
        raise _question(doubt, [found], "They are kept apart, and the rest is train.")


def find(format: Format[Any], tree: Tree) -> dict[str, list[str]]:
    """A layout's splits, where it has missed them and they are beyond doubt. Or it asks."""
    layout, options = format.layout, format.options
    if not isinstance(format, ImageFiles) or layout.format in ("classification", "images"):
        return {}
    if options.split_of or options.resplit or not (samples := _Samples(format, tree)).annotations:
        return {}
    if "train" not in layout.splits:
        _ask_about_folders(format, samples, tree)
    placed = [x for x in samples.annotations if x.name in format.splits] or samples.images
    own = {split for file in placed for split in format.splits.get(file.name) or ()}
    if not format.reads_split_lists or format.listed_folders or own - {"train"}:
        return {}
    found: dict[object, _Division] = {}
    is_settled = False
    for division in _divisions(format, samples, tree):
        outcome = _outcome(division, samples)
        new = (x for split, x in division.members.items() if split not in ("train", *layout.splits))
        adds = len(set(outcome)) > 1 or any(stem_of(x) in samples.stems for own in new for x in own)
        if adds and _holds_out(division, outcome) and outcome not in found:
            is_settled = not found and not layout.splits and _is_whole(division, outcome)
            found[outcome] = division
    if not found or samples.name_own_splits:
        return {}
    choices = [division.splits for division in found.values()]
    if not is_settled:
        doubt = f"{some_paths(dict.fromkeys(map(_title, choices[0])))} may divide the samples."
        raise _question(doubt, choices, "These give the splits.")
    splits = defaultdict(list)
    for entry, split in choices[0].items():
        splits[split].append(entry)
    return dict(splits)


def _title(entry: str) -> str:
    return split_lists.path_of(entry) or entry
