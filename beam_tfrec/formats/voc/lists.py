"""Pascal VOC's lists of ids, one for each split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.split_lists import is_annotated, scope_of
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.model import File
from beam_tfrec.splits import canonical_split, split_in_name, split_of_folder

_IMAGE_SETS = re.compile(r"(?i)(.*/|)imagesets/(main/|segmentation/|)([^/]+)\.txt")
_VOC_SUBSET = re.compile(r".+_(train|val|trainval|test)")
_PRESENCE = re.compile(r"\s-?[01]$")


def _by_dataset(files: list[File], task: str) -> dict[str, dict[str, File]]:
    """For each dataset folder, its lists by name: from ImageSets/TASK, ImageSets or the folder."""
    tiers: dict[str, dict[int, dict[str, File]]] = defaultdict(lambda: defaultdict(dict))
    ranks = {"main/": 0, "": 1, f"{task}/": -1}
    for file in files:
        home, _, name = file.name.rpartition("/")
        if match := _IMAGE_SETS.fullmatch(file.name):
            if (tier := ranks.get(match[2].lower())) is not None:
                tiers[match[1]][tier][match[3]] = file
        elif "imagesets" not in home.lower() and re.fullmatch(r"(?i)[a-z_]+(\d{4})?\.txt", name):
            if split := split_of_folder(name[:-4].removesuffix("_list")):
                tiers[scope_of(file.name)][2][split] = file
    return {scope: by_tier[min(by_tier)] for scope, by_tier in tiers.items()}


def _is_per_class(name: str, rows: list[str], files: dict[str, File]) -> bool:
    """Whether it is `<label>_<subset>` or `<label>`, and says of each id if that is present."""
    endings = (name[gap.end() :] for gap in re.finditer("_", name))
    has_subset = any(x in files or x == "default" or split_of_folder(x) for x in endings)
    has_absences = not split_in_name(name) and any(row.endswith("-1") for row in rows)
    return (has_subset or has_absences) and all(map(_PRESENCE.search, rows))


def _splits(files: dict[str, File]) -> list[tuple[str, File]]:
    whole, per_class = [], []
    for name, file in sorted(files.items()):
        subset = _VOC_SUBSET.fullmatch(name)
        if (subset and subset[1] in files) or names.is_document(name):
            continue
        rows = text.lines(text.read_text(file))
        if rows and not _is_per_class(name, rows, files):
            whole.append(((subset and split_in_name(name)) or canonical_split(name), file))
        elif rows and subset:
            per_class.append((subset[1], file))
    if len(whole) == 1 and whole[0][0].lower() in ("default", "all"):
        return [("train", whole[0][1])]
    # VoTT writes its splits only as lists for each class.
    by_class = per_class if len({split for split, _ in per_class}) > 1 else []
    return [entry for entry in whole if entry[0].lower() != "all"] or by_class


def find(tree: Tree, annotated: Collection[str], task: str) -> Iterator[tuple[str, list[str]]]:
    """Each split with a list of it, in each dataset folder that has annotations."""
    texts = {*tree.side_files(r"(?i).*\.txt"), *tree.files("txt")}
    for scope, files in _by_dataset(sorted(texts, key=lambda file: file.name), task).items():
        if is_annotated(scope, annotated):
            yield from ((split, [file.name]) for split, file in _splits(files))
