"""The base of the formats whose shards hold images and annotations together, a row for each."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from os.path import commonprefix
from typing import Any, TypeVar

from msgspec.structs import replace

from beam_tfrec import limits
from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import Rejection, finding, flag
from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.format import given_classes, names_by_id
from beam_tfrec.formats.shared.image_files import ImageFiles, ImageLayout
from beam_tfrec.formats.shared.index_files import OTHER_SPLITS
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.layout import PathMap, flag_text, question, some_paths
from beam_tfrec.model import Classes, File, Finding, Item, Sample, Task, Unpaired
from beam_tfrec.options import Options
from beam_tfrec.splits import split_in_name, split_of_file, words
from beam_tfrec.storage.blobs import title
from beam_tfrec.wording import plural

NO_COLUMN = "none"  # as in --label_column=none
SHARD = re.compile(r"(?P<stem>.*)-(?P<number>\d{1,6})-of-(?P<count>\d{1,6}).*")
CLASSES_OF: dict[Task, Any] = {"detection": "boxes", "segmentation": "segmentation"}


class PackedLayout(ImageLayout, frozen=True, kw_only=True):
    image: str  # the column, or key
    label: str | None = None  # of the whole image
    multi_label: bool = False

    @property
    def task(self) -> Task:
        return "classification" if self.label else "images"

    def describe(self) -> Iterator[tuple[str, str]]:
        lines = dict(super().describe())
        lines["Images"] = f"{self.image} in {lines.pop('Annotations', 'no file')}"
        if self.label:
            lines["Labels"] = self.label + ", any number an image" * self.multi_label
        yield from lines.items()


def _home(path: str) -> str:
    """A shard's folder, less any that is a split's."""
    parts = names.folder_of(path).split("/")
    is_split = split_in_name(parts[-1]) or parts[-1].lower() in OTHER_SPLITS
    return "/".join(parts[:-1] if is_split else parts)


def _glob(files: Sequence[File]) -> str:
    paths = [title(file.path) for file in files]
    start = commonprefix(paths)  # noqa: RUF071
    if len(paths) == 1:
        return start
    end = commonprefix([path[len(start) :][::-1] for path in paths])[::-1]  # noqa: RUF071
    between = [path[len(start) : len(path) - len(end)] for path in paths]
    return f"{start}*" + end * all("/" not in x for x in between)


def one_dataset(columns: Mapping[File, Collection[str]], tree: Tree) -> list[File]:
    """The files, unless their folders or their columns show several datasets."""
    datasets = defaultdict(list)
    for file, own in columns.items():
        datasets["" if tree.input.is_narrowed else _home(file.name), frozenset(own)].append(file)
    if len(datasets) < 2:
        return list(columns)
    choices = list(datasets.values())
    choices += [list(columns)] * (len({own for _, own in datasets}) == 1)
    answers = (
        (flag_text("annotations", _glob(x)), f"Read {some_paths(file.name for file in x)}.")
        for x in choices
    )
    raise question(f"{tree.input.title} holds several datasets, or configurations.", answers)


def split_of_shard(path: str, others: Collection[str | None]) -> str | None:
    """`dev` and `eval` are val and test, unless those are among the other files' splits."""
    if split := split_of_file(path):
        return split
    for word in words("/".join(path.split("/")[-2:])):
        if word in OTHER_SPLITS:
            usual = "val" if word == "dev" else "test"
            return word if usual in others else usual
    return None


def splits_of(
    files: Sequence[File], options: Options, own: Callable[[str], str | None] = lambda _: None
) -> dict[str, list[str]]:
    """By --split_of, else by the format's `own` rule, else by the names of files and folders."""
    given, plain = PathMap(options.split_of or {}), {split_of_file(x.name) for x in files}
    splits: dict[str | None, list[str]] = defaultdict(list)
    for name in (file.name for file in files):
        splits[given.get(name) or own(name) or split_of_shard(name, plain)].append(name)
    if (unnamed := splits.pop(None, None)) and splits:
        answers = (
            (flag_text("split_of", ",".join(f"{x}={split}" for x in unnamed)), f"Part of {split}.")
            for split in ("train", "val", "test", "other")
        )
        raise question(f"No split is named by {some_paths(unnamed)}.", answers)
    return {split: paths for split, paths in splits.items() if split}


def choose(option: str, given: str | None, likely: list[str], every: Collection[str]) -> str | None:
    """The column that a flag names, or else the only likely one."""
    if given is not None and given not in every and (given, option) != (NO_COLUMN, "label_column"):
        raise DatasetError(f"--{option}={given}: it has to be one of {', '.join(every)}.")
    if given is None and len(likely) > 1:
        thing = option.removesuffix("_column")
        rest = "left out" if thing == "image" else "kept as features"
        answers = ((flag_text(option, x), f"The others are {rest}.") for x in likely)
        raise question(f"A record has one {thing}, and {', '.join(likely)} may be it.", answers)
    return next((x for x in ([given] if given else likely) if x in every), None)


def numbered(listed: Iterable[str]) -> dict[int, str]:
    """Names by id, made distinct: ImageNet has `crane` twice."""
    ids: dict[str, int] = {}
    for id, name in enumerate(listed):
        ids[f"{name} ({id})" if name in ids else name] = id
    return {id: name for name, id in ids.items()}


class Numbering:
    """Gives the classes of one file their names, and remembers the ids that they came with."""

    def __init__(self, listed: Mapping[int, str], given: Mapping[str, str]) -> None:
        self._listed, self._given, self._seen = listed, given, set(listed.items())

    def name(self, id: int | str | None, stated: str = "") -> str:
        if isinstance(id, str) or (id is None and stated):
            return id or stated
        if id is None or not 0 <= id <= limits.CLASS_ID:
            raise Rejection("class_unknown", f"{id} is no class id")
        if self._listed and not stated and id not in self._listed:
            raise Rejection("class_unknown", f"No class has the id {id}")
        name = stated or self._listed.get(id) or self._given.get(str(id), str(id))
        self._seen.add((id, name))
        return name

    def classes(self, source: str, task: Task) -> Iterator[Classes]:
        if self._seen:
            yield Classes(source, tuple(sorted(self._seen)), CLASSES_OF.get(task, "label"))


def _missing_shards(paths: Iterable[str]) -> Iterator[Finding]:
    series = defaultdict(list)
    for match in filter(None, map(SHARD.fullmatch, paths)):
        series[match["stem"], int(match["count"])].append(match[0])
    for (_, count), found in series.items():
        if len(found) < count:
            detail = f"Its name tells of {plural(count, 'shard')}, and {len(found):,} came"
            yield finding("shard_missing", found[0], detail)


OwnLayout = TypeVar("OwnLayout", bound=PackedLayout)


class Packed(ImageFiles[OwnLayout]):
    task: Task = "images"

    def __init__(self, layout: OwnLayout, tree: Tree, options: Options) -> None:
        self.task = layout.task
        super().__init__(layout, tree, options)
        self.spills = tree.input.spills

    def given_names(self, *, from_zero: bool) -> dict[str, str]:
        """The names that --classes has for bare ids."""
        return names_by_id(given_classes(self.options, "images") if from_zero else self.given)

    def declared(self, tree: Tree) -> Iterable[Item | Unpaired]:
        return _missing_shards(self.layout.annotations)

    def labelled(self, sample: Sample, labels: list[str]) -> Sample:
        if self.layout.multi_label or self.options.multi_label:
            return replace(sample, labels=tuple(labels))
        if len(labels) > 1:
            answer = "--multi_label=true", "Write a list of labels for each image."
            raise question(f"{sample.title} has {len(labels)} labels.", [answer])
        return replace(sample, label=labels[0]) if labels else unannotated(sample)

    def kept(self, keys: Iterable[str]) -> set[str]:
        """Those that --keep_columns leaves, which by default is all."""
        wanted = self.options.keep_columns or ("all",)
        return {key for key in keys if key in wanted or "all" in wanted}


def aligned(first: Sequence[Any], *others: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    """A value of each list for each object. An empty list, after the first, gives None."""
    if lengths := {len(values) for values in others} - {0, len(first)}:
        raise text.malformed(f"its objects' lists have {len(first)} and {min(lengths)} values")
    return zip_longest(first, *others)


def unannotated(sample: Sample) -> Sample:
    return flag(replace(sample, annotated=False), "annotation_missing", "It has no annotation")


def ignored_fields(source: str, fields: Iterable[str]) -> Iterator[Finding]:
    return (finding("field_ignored", source, f"{x!r} is not read") for x in sorted(fields))
