"""How an input is read, as a value that people can see, save and correct."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from beam_tfrec.errors import QuestionError

_Value = TypeVar("_Value")
_PATHS_SHOWN = 3


class Layout(Struct, frozen=True, kw_only=True, tag_field="format", forbid_unknown_fields=True):
    """What every format's layout says. Paths lie below the input, and "" is the input itself."""

    splits: dict[str, list[str]] = {}  # for each, the folders, files and lists that hold it
    ignored: dict[str, str] = {}  # files and folders that are not read, each with the reason
    other_folders: list[str] = []  # known to hold files of no use; a new such folder is an error
    archives: bool = False  # whether the archives in its folders are read, as if unpacked
    flags: dict[str, str] = {}  # the answers that led to this layout

    @property
    def format(self) -> str:
        return str(self.__struct_config__.tag)

    def paths(self) -> Iterator[str]:
        """The files and folders without which the input no longer fits."""
        return (path for paths in self.splits.values() for path in paths)

    def describe(self) -> Iterator[tuple[str, str]]:
        """The lines under "Read as", each a subject and a few words."""
        splits = (f"{name} from {some_paths(paths)}" for name, paths in self.splits.items())
        yield "Splits", "; ".join(splits) or "none given by files or folders"


class Reading(NamedTuple):
    """A layout that fits the input."""

    layout: Layout
    flags: str = ""  # that choose it among others
    meaning: str = ""  # what sets it apart from them
    images: int | None = None  # about how many it accounts for, where that is cheap to tell


def flag_text(name: str, value: object) -> str:
    """A flag as a shell takes it, whatever the value holds."""
    return f"--{name}={shlex.quote(str(value))}"


def question(doubt: str, answers: Iterable[tuple[str, str]]) -> QuestionError:
    """The error that asks. Each answer is the flags to add, and what they then mean."""
    lines = (f"  {flags}\n      {meaning}" for flags, meaning in answers)
    return QuestionError("\n".join((f"{doubt} Choose:", *lines)))


def some_paths(paths: Iterable[str]) -> str:
    names = [path or "the input's folder" for path in paths]
    more = f" and {len(names) - _PATHS_SHOWN:,} more" if len(names) > _PATHS_SHOWN else ""
    return ", ".join(names[:_PATHS_SHOWN]) + more


class PathMap(Generic[_Value]):
    """Values for files and folders. A path has that of itself, or of the nearest folder above."""

    def __init__(self, values: Mapping[str, _Value]) -> None:
        self._values = {path.strip("/"): value for path, value in values.items()}
        self._by_folder: dict[str, _Value | None] = {}

    def get(self, path: str) -> _Value | None:
        if path in self._values or not path:
            return self._values.get(path)
        folder = path.rpartition("/")[0]
        if folder not in self._by_folder:
            self._by_folder[folder] = self.get(folder)
        return self._by_folder[folder]

    def __contains__(self, path: str) -> bool:
        return self.get(path) is not None


def within(paths: Iterable[str]) -> PathMap[bool]:
    """Holds these paths, and all below them."""
    return PathMap(dict.fromkeys(paths, True))


def splits_by_path(splits: Mapping[str, list[str]]) -> PathMap[tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for split, paths in sorted(splits.items()):
        found |= {path: (*found.get(path, ()), split) for path in paths}
    return PathMap(found)
