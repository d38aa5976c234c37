"""The images that a reading has to fit, and a reading with what speaks against it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from beam_tfrec.formats.classification import folder_names
from beam_tfrec.formats.classification.layout import ClassificationLayout
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.folders import hinted_split, tops, twin_splits
from beam_tfrec.formats.shared.plausibility import some_names
from beam_tfrec.formats.shared.tree import Tree, head
from beam_tfrec.layout import PathMap, within
from beam_tfrec.wording import plural

NEARLY_ALL = 0.9
_FILES_COMPARED = 8
_Folders = Collection[str] | PathMap[bool]


class Candidate(NamedTuple):
    layout: ClassificationLayout
    flags: str  # that choose it
    labels: dict[str, str]  # of the sampled images
    doubt: str | None = None  # why it is not used without asking
    is_rival: bool = True  # whether it is likely enough to cast doubt on another reading
    misfit: str | None = None  # a doubt that naming its lists settles
    is_multi_label: bool = False  # whether its lists look like that

    def meaning(self, images: "Images") -> str:
        known = sorted(self.layout.splits)
        splits = f", with the splits {', '.join(known)}" if len(known) > 1 else ""
        count = plural(images.count(self.labels), "image")
        return f"The classes are {some_names(set(self.labels.values()))}: about {count}{splits}."

    def agrees(self, labels: Mapping[str, str]) -> bool:
        """Whether both divide the images alike, whatever they call the classes."""
        pairs = {(label, labels[image]) for image, label in self.labels.items() if image in labels}
        return 1 < len(pairs) == len({x for x, _ in pairs}) == len({x for _, x in pairs})


def left_out(count: float, folders: Iterable[str]) -> str:
    where = some_names({folder or "." for folder in folders})
    return f"About {plural(round(count), 'image')} in {where} would have no class"


class Images:
    """The folders that hold images, and a sample of each one's."""

    def __init__(self, tree: Tree, split_of: Mapping[str, str]) -> None:
        self.counts = tree.folders("image")
        self._files = tree.files("image")
        self.sample = [file.name for file in self._files]
        self.stems = {names.stem(image).lower() for image in self.sample}
        self.split_of = split_of
        self._sampled = Counter(map(names.folder_of, self.sample))
        self.below: Counter[str] = Counter()  # how many lie in a folder or its subfolders
        for folder, count in self.counts.items():
            self.below.update(dict.fromkeys(names.upwards(folder), count))
        self.subfolders: dict[str, list[str]] = defaultdict(list)
        for folder in sorted(self.below.keys() - {""}):
            self.subfolders[names.folder_of(folder)].append(folder)
        self._splits = {
            folder: split
            for siblings in self.subfolders.values()
            for folder, split in self._sibling_splits(siblings).items()
        } | {folder: split for folder, split in split_of.items() if folder in self.below}
        self._nearest_split = PathMap(self._splits)
        # Those whose images a reading has to label.
        aside = within(filter(self._may_lack_labels, self.below))
        pictures = {x: n for x, n in self.counts.items() if folder_names.in_projects(x)}
        are_minor = 3 * sum(pictures.values()) < 2 * self.counts.total()
        wanted = [x for x in self.counts if x not in aside and not (are_minor and x in pictures)]
        self.wanted = set(wanted or self.counts)
        self.wanted_count = sum(self.counts[folder] for folder in self.wanted)

    def _sibling_splits(self, siblings: list[str]) -> dict[str, str]:
        """Several groups of twins may be classes, or datasets."""
        twins = twin_splits(siblings)
        found = {x: y for x in siblings if (y := folder_names.named_split(names.base_name(x)))}
        found |= twins[0] if len(twins) == 1 else {}
        # Folders with the same classes need only a hint, as in trainset. One with none is train.
        inside = {x: frozenset(map(names.base_name, self.subfolders.get(x, ()))) for x in siblings}
        hints = {x: y for x in siblings if (y := found.get(x) or hinted_split(names.base_name(x)))}
        [classes, *others] = {inside[x] for x in hints} or [frozenset()]
        alike = {x: hints.get(x, "train") for x in siblings if inside[x] == classes}
        are_apart = 1 < len(alike) == len(set(alike.values())) and "train" in alike.values()
        if others or len(classes) < 2 or not are_apart:
            return found
        is_whole = any(self.are_copies(within(hints), within(alike.keys() - hints.keys())))
        return found if is_whole else alike

    def are_copies(self, folders: _Folders, originals: _Folders) -> Iterator[bool]:
        """For each sampled image of these folders, whether those hold it too, under its class."""
        one, other = (
            {
                (*x.name.split("/")[-2:], x.size): x
                for x in self._files
                if names.folder_of(x.name) in y
            }
            for y in (folders, originals)
        )
        for index, (key, file) in enumerate(one.items()):
            yield key in other and (index >= _FILES_COMPARED or head(file) == head(other[key]))

    def _may_lack_labels(self, folder: str) -> bool:
        is_free = self.split(folder) != "train" and not self.split_around(names.folder_of(folder))
        return is_free and folder_names.may_lack_labels(names.base_name(folder))

    def has_namesake(self, annotation: str) -> bool:
        """Whether a file is named for one of the sampled images, and not for a split."""
        stem = names.stem(annotation.rpartition(".")[0])
        return stem.lower() in self.stems and not folder_names.is_generic(stem)

    def split(self, folder: str) -> str | None:
        """The split that this very folder is."""
        return self._splits.get(folder)

    def split_around(self, path: str) -> str | None:
        return self._nearest_split.get(path)

    def splits(self, folders: Iterable[str]) -> dict[str, list[str]]:
        """For each split, its folders at or above these."""
        found = defaultdict(list)
        for folder in sorted({above for x in folders for above in names.upwards(x)}):
            around = self.split_around(names.folder_of(folder))
            if (split := self.split(folder)) and split != around:
                found[split].append(folder)
        return dict(found)

    def with_splits(
        self, splits: Mapping[str, list[str]], folders: Iterable[str]
    ) -> dict[str, list[str]]:
        """These splits, with those of these further folders."""
        by_path = {
            x: y for y, paths in (*self.splits(folders).items(), *splits.items()) for x in paths
        }
        found = defaultdict(list)
        for path, split in sorted(by_path.items()):
            found[split].append(path)
        return dict(found)

    def estimate(self, sampled: Iterable[str]) -> dict[str, float]:
        """How many images of each folder these of the sample stand for."""
        found = Counter(map(names.folder_of, sampled))
        return {x: self.counts[x] * count / self._sampled[x] for x, count in found.items()}

    def count(self, sampled: Iterable[str]) -> int:
        return round(sum(self.estimate(sampled).values()))

    def coverage(self, sampled: Iterable[str]) -> float:
        """The fraction of the wanted images that these of the sample stand for."""
        covered = sum(n for folder, n in self.estimate(sampled).items() if folder in self.wanted)
        return covered / self.wanted_count

    def uncovered(self, sampled: Collection[str]) -> str:
        rest = (x for x in self.sample if x not in sampled and names.folder_of(x) in self.wanted)
        counts = self.estimate(rest)
        return left_out(sum(counts.values()), counts)

    def apart_from(self, labelled: Collection[str]) -> list[str]:
        """The fewest folders that hold the other images, and none of these folders."""
        holders = {above for folder in labelled for above in names.upwards(folder)}
        return tops([x for x in self.counts if x not in holders], labelled)
