"""Pascal VOC's lists of ids, one for each split."""

import re
from collections import defaultdict
from collections.abc import Iterator

from beam_tfrec.formats.shared import names, text
from beam_tfrec.formats.shared.listing import Tree
from beam_tfrec.model import File, Listed
from beam_tfrec.splits import canonical_split, split_in_name, split_of_folder

_List = tuple[str, File, list[str]]  # its split, its file and its rows
_IMAGE_SETS = re.compile(r"(?i)(.*/|)imagesets/(main/|)([^/]+)\.txt")
_VOC_SUBSET = re.compile(r".+_(train|val|trainval|test)")
_PRESENCE = re.compile(r"\s-?[01]$")


def _ids(rows: list[str], spaced_stems: set[str]) -> Iterator[str]:
    """The first column, though an id may have spaces too."""
    for row in rows:
        if row.startswith("#"):
            continue
        path = names.as_path(row.strip('"'))
        if " " in path or "\t" in path:
            starts = [path[: gap.start()] for gap in re.finditer(r"\s+|$", path)]
            path = next((x for x in starts[::-1] if names.stem(x) in spaced_stems), starts[0])
        yield path


def _by_dataset(files: list[File]) -> dict[str, dict[str, File]]:
    """For each dataset folder, its lists by name: from ImageSets/Main, ImageSets or the folder."""
    tiers: dict[str, dict[int, dict[str, File]]] = defaultdict(lambda: defaultdict(dict))
    for file in files:
        scope, _, name = file.name.rpartition("/")
        if match := _IMAGE_SETS.fullmatch(file.name):
            tiers[match[1]][0 if match[2] else 1][match[3]] = file
        elif "imagesets" not in scope.lower() and re.fullmatch(r"(?i)[a-z_]+(\d{4})?\.txt", name):
            if split := split_of_folder(name[:-4].removesuffix("_list")):
                tiers[scope and scope + "/"][2][split] = file
    return {scope: by_tier[min(by_tier)] for scope, by_tier in tiers.items()}


def _is_per_class(name: str, rows: list[str], files: dict[str, File]) -> bool:
    """Whether it is `<label>_<subset>` or `<label>`, and says of each id if that is present."""
    endings = (name[gap.end() :] for gap in re.finditer("_", name))
    has_subset = any(x in files or x == "default" or split_of_folder(x) for x in endings)
    has_absences = not split_in_name(name) and any(row.endswith("-1") for row in rows)
    return (has_subset or has_absences) and all(map(_PRESENCE.search, rows))


def _joined(per_class: list[_List]) -> list[_List]:
    """VoTT writes its splits only as lists for each class. Each id is kept once in a split."""
    seen: dict[str, set[str]] = defaultdict(set)
    lists = []
    for split, file, rows in per_class:
        ids = [_PRESENCE.sub("", row).rstrip() for row in rows]
        lists.append((split, file, [id for id in ids if id not in seen[split]]))
        seen[split].update(ids)
    return lists if len(seen) > 1 else []


def _read(files: dict[str, File]) -> list[_List]:
    lists, per_class = [], []
    for name, file in sorted(files.items()):
        subset = _VOC_SUBSET.fullmatch(name)
        if (subset and subset[1] in files) or names.is_document(name):
            continue
        rows = text.lines(text.read_text(file))
        if rows and not _is_per_class(name, rows, files):
            split = split_in_name(name) if subset else None
            lists.append((split or canonical_split(name), file, rows))
        elif rows and subset:
            per_class.append((subset[1], file, rows))
    if len(lists) == 1 and lists[0][0].lower() in ("default", "all"):
        return [("train", *lists[0][1:])]
    return [entry for entry in lists if entry[0].lower() != "all"] or _joined(per_class)


def listed(tree: Tree) -> Iterator[Listed]:
    """Each line of the split lists of each dataset folder that has annotations."""
    for scope, files in _by_dataset(tree.side_files).items():
        if any(f"{folder}/".startswith(scope) for folder in tree.label_folders):
            for split, file, rows in _read(files):
                for name in _ids(rows, tree.spaced_stems):
                    yield Listed(name, split, file.name, scope)
