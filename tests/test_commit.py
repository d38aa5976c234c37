"""The commit, stopped or overtaken before each change that it makes, locally and on an emulator."""

import contextlib
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from unittest import mock

import pytest
import requests

from beam_tfrec import folder, storage
from beam_tfrec.engine import commit
from beam_tfrec.errors import Error, OutputError
from beam_tfrec.storage.gcs import CloudStorage
from tests.emulator import bucket, comparable, emulator, proxied  # noqa: F401
from tests.helpers import convert, dataset_bytes, voc_files, write

# Files of one size, so that only the commit's own care tells them apart.
OLD = {"manifest.json": b"m1", "kept": b"k1", "train-0": b"a1", "train-1": b"b1", "index/1": b"i1"}
NEW = {"manifest.json": b"m2", "kept": b"k1", "train-0": b"a2", "val-0": b"c2", "index/0": b"i2"}
NEXT = {"manifest.json": b"m3", "train-0": b"a3", "train-1": b"b3", "index/1": b"i3"}


@pytest.fixture(params=["local", "emulator"])
def outputs(request, tmp_path, monkeypatch):
    """An endless supply of output folders."""
    with contextlib.ExitStack() as stack:
        root = tmp_path
        if request.param == "emulator":
            root = request.getfixturevalue("bucket")
            stack.enter_context(proxied())  # which honours every precondition
            monkeypatch.setattr(CloudStorage, "in_flight", 1)  # so that the steps have one order
        yield (f"{root}/{number}" for number in itertools.count())


@contextlib.contextmanager
def before_each_change(action):
    """Call `action(step)` before each rename, deletion or writing request of a commit."""
    steps, thread, real_commit = itertools.count(), threading.current_thread(), commit.commit

    def watched(owner, name):
        real = getattr(owner, name)

        def change(*arguments, **options):
            is_read = getattr(arguments[-1], "method", None) == "GET"
            if threading.current_thread() is thread and not is_read:
                action(next(steps))
            return real(*arguments, **options)

        return mock.patch.object(owner, name, change)

    def watched_commit(*arguments):
        if threading.current_thread() is not thread:
            return real_commit(*arguments)
        with watched(os, "replace"), watched(os, "unlink"), watched(requests.Session, "send"):
            return real_commit(*arguments)

    with mock.patch.object(commit, "commit", watched_commit):
        yield


def crashes(step, action):
    """Whether `action` got as far as that step, from which on it can change nothing."""

    def crash(reached):
        if reached >= step:
            raise Error("crashed")

    try:
        with before_each_change(crash):
            action()
    except Error as error:
        assert str(error) == "crashed"
        return True
    return False


def visible(output):
    files = storage.walk(output, lambda name: name != folder.PRIVATE)
    return comparable({file.name: storage.read(file.path) for file in files})


def stage(output, dataset):
    """Do all that a run does before its commit, and return the commit."""
    seen = commit.finish_interrupted(output)
    owned = commit.owned_files(output, seen) | {folder.MANIFEST}
    files = {name: commit.staging_path(output) for name in dataset}
    if "kept" in owned & files.keys():
        files["kept"] = f"{output}/kept"
    for name, path in files.items():
        if folder.STAGING in path:
            storage.write(path, dataset[name])
    return lambda: commit.commit(output, seen, files, owned, [])


def staged_over_old(output):
    stage(output, OLD)()
    return stage(output, NEW)


def is_whole_or_unpublished(output, *datasets):
    found = visible(output)
    return found in datasets or folder.MANIFEST not in found


def test_a_crash_at_any_step_is_finished_by_the_next_run(outputs):
    for step, output in enumerate(outputs):
        interrupted = staged_over_old(output)
        if not crashes(step, interrupted):
            break
        assert is_whole_or_unpublished(output, OLD, NEW)
        if commit.finish_interrupted(output) and visible(output) == OLD:
            interrupted()  # it had not begun
        assert visible(output) == NEW
        assert not list(storage.walk(f"{output}/{folder.STAGING}"))
    assert step > 10


def test_a_command_that_crashed_in_its_commit_can_be_repeated(outputs, tmp_path):
    source, output = write(tmp_path / "in", voc_files(6)), next(outputs)
    datasets = []
    for seed in (0, 1):
        convert("voc", source, tmp_path / f"fresh{seed}", seed=seed)
        datasets.append(comparable(dataset_bytes(tmp_path / f"fresh{seed}")))
    convert("voc", source, output, seed=1)
    for step in itertools.count(0, 5):
        options = {"seed": step % 2, "overwrite": True}
        if not crashes(step, lambda: convert("voc", source, output, **options)):  # noqa: B023
            break
        assert is_whole_or_unpublished(output, *datasets)
        convert("voc", source, output, **options)
        assert visible(output) == datasets[step % 2]
    assert step > 15


def test_a_run_that_stalls_at_any_step_cannot_harm_a_later_one(outputs):
    def race(output, step):
        stalled, later = staged_over_old(output), []

        def overtake():
            stage(output, NEXT)()

        def stall(reached):
            if reached == step:
                later.append(pool.submit(overtake))
                wait(later, None if storage.is_remote(output) else 0.05)  # locally, for our lock

        with (
            ThreadPoolExecutor() as pool,
            contextlib.suppress(OutputError),
            before_each_change(stall),
        ):
            stalled()
        return later

    for step, output in enumerate(outputs):
        if not (later := race(output, step)):
            break
        failure = later[0].exception()
        assert failure is None or isinstance(failure, Error)
        assert visible(output) == (NEW if failure else NEXT)
    assert step > 10


def test_of_runs_that_commit_at_once_exactly_one_is_published(outputs):
    for output in itertools.islice(outputs, 5):
        commits = [staged_over_old(output), stage(output, NEXT)]
        with ThreadPoolExecutor() as pool:
            failures = [x.exception() for x in [pool.submit(each) for each in commits]]
        assert visible(output) == (NEW, NEXT)[failures.index(None)]
        assert [str(x) for x in failures if x] == [commit.OVERTAKEN.format(output)]


def test_many_may_finish_one_commit_at_once(outputs):
    for step, output in zip(range(2, 12, 2), outputs, strict=False):
        assert crashes(step, staged_over_old(output))
        with ThreadPoolExecutor() as pool:
            assert len(set(pool.map(commit.finish_interrupted, [output] * 4))) == 1
        assert visible(output) == NEW


def test_a_staged_file_that_is_lost_after_a_crash_never_gives_a_mixture(outputs):
    for step, output in enumerate(outputs):
        assert crashes(step, staged_over_old(output))
        staged = storage.walk(f"{output}/{folder.STAGING}")
        shard = next((x for x in staged if storage.read(x.path) == NEW["train-0"]), None)
        if shard is None:
            break
        untouched = visible(output) == OLD
        storage.backend(output).delete(shard)
        commit.finish_interrupted(output)
        assert is_whole_or_unpublished(output, OLD, NEW)
        assert visible(output) == OLD or not untouched
        stage(output, NEXT)()
        assert visible(output) == NEXT
    assert step > 5


def test_a_file_that_someone_else_wrote_is_left_alone(outputs):
    output = next(outputs)
    pending = staged_over_old(output)
    storage.write(f"{output}/val-0", b"theirs")
    with pytest.raises(OutputError, match="val-0 appeared while this run was writing"):
        pending()
    assert visible(output) == OLD | {"val-0": b"theirs"}

    storage.write(f"{output}/train-0", b"theirs")
    owned = commit.owned_files(output, commit.finish_interrupted(output))
    assert owned == {"kept", "train-1", "index/1"}


@pytest.mark.parametrize(
    "journal", ["", "{", '{"id": "", "owned": {}, "new": {"manifest.json": ["../x", 1, "", null]}}']
)
def test_a_damaged_journal_is_named(tmp_path, journal):
    write(tmp_path, {folder.JOURNAL: journal})
    with pytest.raises(OutputError, match=r"journal\.json is damaged"):
        commit.finish_interrupted(str(tmp_path))
