"""Replacing a folder's dataset so that no failure leaves a mixture.

A journal lists the whole swap before any of it is done, and a run may write one only if none was
written since it looked. The swap has two stages: the old files go, the manifest first; then the
new ones come, the manifest last. Whoever finds a stage unfinished repeats it, which is harmless
however many do so at once, and however late.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from beam_tfrec import folder, storage
from beam_tfrec.errors import OutputError
from beam_tfrec.model import File
from beam_tfrec.threads import map_ahead

OVERTAKEN = "Another run changed {} while this one was writing, so this one published nothing."
_SCRATCH = (f"{folder.STAGING}/", f"{folder.RECEIPTS}/", f"{folder.LAST_RUN}/")
_Item = TypeVar("_Item")


class _Entry(msgspec.Struct, array_like=True):
    """One version of a file. The name is below the output folder, which may be moved."""

    name: str
    size: int
    version: str
    crc32c: int | None

    def in_folder(self, output: str) -> File:
        return File(f"{output}/{self.name}", self.name, self.size, self.version)

    def matches(self, file: File | None) -> bool:
        return file is not None and (file.size, file.crc32c) == (self.size, self.crc32c)


class _Journal(msgspec.Struct):
    id: str
    owned: dict[str, str]  # the version of each file that we published, should the manifest be lost
    old: list[_Entry] = []  # to delete, in the first stage
    new: dict[str, _Entry] = {}  # by final name; empty once the commit has ended
    litter: list[_Entry] = []


def staging_path(output: str, name: str | None = None) -> str:
    return f"{output}/{folder.STAGING}/{name or uuid.uuid4().hex}"


def list_output(output: str) -> dict[str, File]:
    """The files in the places where we write."""
    ours = (folder.INDEX, folder.LAST_RUN, folder.PRIVATE, folder.STAGING, folder.RECEIPTS)
    return {file.name: file for file in storage.walk(output, lambda name: name in ours)}


def _decode(output: str, data: bytes | None) -> _Journal:
    try:
        journal = _Journal("", {}) if data is None else msgspec.json.decode(data, type=_Journal)
        entries = (*journal.old, *journal.new.values(), *journal.litter)
        for name in (*journal.new, *(entry.name for entry in entries)):
            if ".." in name.split("/"):
                raise ValueError(f"{name} is outside its folder")
        if journal.new and folder.MANIFEST not in journal.new:
            raise ValueError("it names no manifest")
    except (msgspec.DecodeError, ValueError) as error:
        raise OutputError(f"{output}/{folder.JOURNAL} is damaged ({error}); delete it.") from None
    return journal


def owned_files(output: str, journal: bytes | None) -> set[str]:
    """The files that are still as the last commit left them."""
    owned = _decode(output, journal).owned
    present = list_output(output) if owned else {}
    return {name for name, file in present.items() if owned.get(name) == file.version}


def _each(output: str, action: Callable[[_Item], None], items: Iterable[_Item]) -> None:
    list(map_ahead(action, items, storage.backend(output).in_flight))


def _delete(output: str, entries: Iterable[_Entry]) -> None:
    _each(output, storage.backend(output).delete, (x.in_folder(output) for x in entries))


def _abandoned(owned: dict[str, str]) -> _Journal:
    """Ends a commit whose staged files were lost, as to a bucket's lifecycle rule."""
    return _Journal(uuid.uuid4().hex, owned)


def _remove_old(output: str, journal: _Journal) -> _Journal:
    present = list_output(output)
    if not all(entry.matches(present.get(entry.name)) for entry in journal.new.values()):
        return _abandoned(journal.owned)
    _delete(output, (entry for entry in journal.old if entry.name == folder.MANIFEST))
    _delete(output, (entry for entry in journal.old if entry.name != folder.MANIFEST))
    return replace(journal, old=[])


def _move_new(output: str, journal: _Journal) -> _Journal:
    def move(name: str) -> None:
        if journal.new[name].name != name:
            storage.backend(output).move(journal.new[name].in_folder(output), f"{output}/{name}")

    names = sorted(journal.new.keys() - {folder.MANIFEST})
    _each(output, move, names)
    present = list_output(output)
    arrived = {x: present[x].version for x in names if journal.new[x].matches(present.get(x))}
    if len(arrived) < len(names):
        return _abandoned(arrived)
    move(folder.MANIFEST)
    _delete(output, journal.litter)
    return _Journal(journal.id, arrived)


def _finish(output: str) -> bytes | None:
    path = f"{output}/{folder.JOURNAL}"
    while (journal := _decode(output, data := storage.read_if_present(path))).new:
        stage = _remove_old if journal.old else _move_new
        storage.backend(output).swap(path, data, msgspec.json.encode(stage(output, journal)))
    return data


def finish_interrupted(output: str) -> bytes | None:
    """Complete any commit that was begun. Returns the journal, for `commit` to compare."""
    data = storage.read_if_present(f"{output}/{folder.JOURNAL}")
    if not _decode(output, data).new:
        return data
    with storage.backend(output).lock(f"{output}/{folder.LOCK}"):
        return _finish(output)


def is_finished(output: str) -> bool:
    """Whether no commit is left half done, once any that another run is making has ended."""
    with storage.backend(output).lock(f"{output}/{folder.LOCK}"):
        return not _decode(output, storage.read_if_present(f"{output}/{folder.JOURNAL}")).new


def _plan(
    output: str, files: Mapping[str, str], owned: set[str], receipts: Iterable[str]
) -> _Journal:
    present = {
        name: _Entry(name, file.size, file.version, file.crc32c)
        for name, file in list_output(output).items()
    }
    sources = {name: path.removeprefix(f"{output}/") for name, path in files.items()}
    if foreign := (sources.keys() & present.keys()) - owned:
        raise OutputError(f"{output}/{min(foreign)} appeared while this run was writing.")
    if lost := set(sources.values()) - present.keys():
        raise OutputError(f"{output}/{min(lost)} was deleted while this run was writing.")
    needed = {*sources.values(), *(f"{folder.RECEIPTS}/{name}" for name in receipts)}
    unneeded = [entry for name, entry in present.items() if name not in needed]
    return _Journal(
        uuid.uuid4().hex,
        owned={name: entry.version for name, entry in present.items() if name in owned},
        old=[entry for entry in unneeded if entry.name in owned],
        new={name: present[source] for name, source in sources.items()},
        litter=[entry for entry in unneeded if entry.name.startswith(_SCRATCH)],
    )


def commit(
    output: str,
    seen: bytes | None,
    files: Mapping[str, str],
    owned: set[str],
    receipts: Iterable[str],
) -> None:
    """Publish `files`, a map from each final name to the path where its content is now.

    `seen` is the journal as this run found it, and `owned` the files of the dataset it found.
    """
    backend, path = storage.backend(output), f"{output}/{folder.JOURNAL}"
    with backend.lock(f"{output}/{folder.LOCK}"):
        try:
            journal = _plan(output, files, owned, receipts)
        except OutputError:
            if storage.read_if_present(path) == seen:
                raise
            raise OutputError(OVERTAKEN.format(output)) from None
        backend.swap(path, seen, msgspec.json.encode(journal))
        if _decode(output, _finish(output)).id != journal.id:
            raise OutputError(OVERTAKEN.format(output))
