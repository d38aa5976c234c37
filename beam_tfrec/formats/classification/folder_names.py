"""What the name of a folder or an image says, other than a class."""

import re
from functools import lru_cache

from beam_tfrec.formats.shared.index_files import OTHER_SPLITS
from beam_tfrec.splits import IMAGE_WORDS, is_plain_folder, split_in_name, split_of_folder, words

_NUMBERED_CLASS = re.compile(r"(?i)label[\s_-]*\d+")
_RESOLUTIONS = ("HR", "LR", "hr", "lr")  # of the pairs for super-resolution
_DATA = frozenset(("data", "dataset", "datasets", "database"))
_PARTS = frozenset(
    ("part", "fold", "batch", "shard", "chunk", "tile", "video", "session", "patient", "case")
)
_MASKS = frozenset(
    ("masks", "gt", "groundtruth", "truth", "label", "labels", "segmentation", "trimaps")
)
_UNLABELLED = frozenset(
    ("pred", "predict", "prediction", "predictions", "inference", "unlabeled", "unlabelled")
)
_PROJECT = frozenset(
    {
        *("screenshot", "screenshots", "plot", "plots", "figure", "figures", "figs", "graphs"),
        *("charts", "result", "results", "doc", "docs", "readme", "report", "reports", "assets"),
        *("static", "logo", "logos", "icons", "demo", "sample", "samples", "example", "examples"),
        *("uploads", "templates", "notebooks", "logs", "runs", "models", "media", "visualizations"),
    }
)
_STAGES = frozenset(
    {
        *("raw", "original", "originals", "processed", "preprocessed", "augmented", "resized"),
        *("cropped", "input", "inputs", "output", "outputs", "target", "src", "source", "tmp"),
        *("temp", "backup"),
    }
)
_CAMERAS = frozenset(
    {
        *("dsc", "dscn", "dscf", "dcim", "pxl", "dji", "gopr", "vid", "mvimg", "imag", "pict"),
        *("frame", "download", "untitled", "capture", "scan", "file", "copy", "whatsapp", "fig"),
    }
)


def _has(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def _is(name: str, vocabulary: frozenset[str]) -> bool:
    """Whether it has such a word, and no other that tells anything: `eval_set`, `plots 2`."""
    rest = [word for word in words(name) if word not in vocabulary]
    return _has(name, vocabulary) and all(map(is_plain_folder, rest))


@lru_cache(maxsize=4096)
def named_split(name: str) -> str | None:
    other = next((word for word in words(name) if word in OTHER_SPLITS), None)
    return split_of_folder(name) or (other if _is(name, OTHER_SPLITS) else None)


def holds_data(name: str) -> bool:
    return _has(name, _DATA)


def is_part(name: str) -> bool:
    """Whether it is one of the folders into which images are put for their number's sake."""
    is_numbered = re.search(r"\d$", name) is not None and not _PARTS.isdisjoint(words(name)[-1:])
    return is_numbered or IMAGE_WORDS.issuperset(words(name) or ["?"])


def holds_masks(name: str) -> bool:
    is_class = _NUMBERED_CLASS.fullmatch(name) or _has(name, frozenset(("no", "with", "without")))
    return name.lower() == "mask" or (_has(name, _MASKS) and not is_class)


def is_projects(name: str) -> bool:
    """Whether a project keeps its own pictures under such a name."""
    return _has(name, _PROJECT) and not holds_data(name)


def in_projects(folder: str) -> bool:
    """Whether a folder lies among a project's own pictures, and not in a dataset kept there."""
    telling = [x for x in folder.split("/") if is_projects(x) or holds_data(x)]
    return bool(telling) and is_projects(telling[-1])


def is_for_trying(name: str) -> bool:
    """Whether it holds images to try a model on. Val and Dev may be people."""
    return split_in_name(name) == "test" or _has(name, _UNLABELLED)


def may_lack_labels(name: str) -> bool:
    is_held_out = (named_split(name) or split_in_name(name)) not in (None, "train", "trainval")
    return is_held_out or is_for_trying(name)


@lru_cache(maxsize=4096)
def is_generic(name: str) -> bool:
    """Whether a folder of this name is seldom a class."""
    kinds = (named_split, is_plain_folder, holds_data, is_part, is_projects)
    is_known = any(kind(name) for kind in kinds) or _is(name, _STAGES | _UNLABELLED | _MASKS)
    return (is_known or name in _RESOLUTIONS) and not _NUMBERED_CLASS.fullmatch(name)


def is_generic_prefix(name: str) -> bool:
    """Whether cameras and programs start files' names so."""
    return is_generic(name) or _has(name, _CAMERAS | IMAGE_WORDS) or bool(split_in_name(name))
