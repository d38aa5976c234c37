"""Workers, signals, and a machine that is short of something."""

import contextlib
import logging
import math
import os
import resource
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import pytest

from beam_tfrec import DatasetError, Error, StorageError, forks, storage
from beam_tfrec.forks import map_in_forks, usable_cores
from beam_tfrec.options import Options
from beam_tfrec.running import runners
from beam_tfrec.running.beam_flags import beam_options
from beam_tfrec.storage import local
from tests.helpers import ROOT, command, convert, run, shard_bytes, voc_files, write


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in", voc_files(40))


def python(script, *arguments, before=()):
    program = [*before, sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(program, cwd=ROOT, capture_output=True, text=True, check=False)


def converted_after(script, source, before=()):
    """The command, in a process that has first run `script`."""
    script += "\nfrom beam_tfrec.cli.main import main\nmain()"
    flags = "--input", source, "--output", source.parent / "out", "--direct_num_workers=2"
    return python(script, "convert", "voc", *flags, "--num_shards=4", before=before)


INTERRUPT = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
def interrupt(*_):
    signal.raise_signal(signal.SIGINT)
"""


@pytest.mark.parametrize("moment", ["before", "after_in_parent"])
def test_ctrl_c_during_a_fork_is_raised(moment):
    script = f"os.register_at_fork({moment}=interrupt)\nprint(map_in_forks(abs, [1, 2], 2))"
    done = python(f"{INTERRUPT}from beam_tfrec.forks import map_in_forks\n{script}")
    assert (done.returncode, done.stdout) == (-signal.SIGINT, "")


@pytest.mark.parametrize(
    "hook", ["interrupt", "lambda: type('Garbage', (), {'__del__': interrupt})()"]
)
def test_ctrl_c_during_a_fork_publishes_nothing(source, hook):
    done = converted_after(f"{INTERRUPT}os.register_at_fork(after_in_parent={hook})", source)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)
    assert not (source.parent / "out/manifest.json").exists()


def test_results_and_the_first_failure_come_in_order():
    assert map_in_forks(lambda x: time.sleep(x / 100) or x, [3, 0, 1, 0], 2) == [3, 0, 1, 0]
    with pytest.raises(KeyError, match="3") as failure:
        map_in_forks(lambda x: time.sleep(x / 100) or {}[x], [3, 0], 2)
    assert "test_processes.py" in str(failure.value.__cause__)


def test_workers_are_as_many_as_the_work_has_earned(monkeypatch):
    def work(_):
        until = time.process_time() + 0.005
        while time.process_time() < until:
            pass
        return os.getpid()

    monkeypatch.setattr(forks, "_SECONDS_A_WORKER", math.inf)
    assert len(set(map_in_forks(work, range(10), 6))) == 2
    monkeypatch.setattr(forks, "_CPU_SECONDS_A_WORKER", 0.005)
    assert len(set(map_in_forks(work, range(30), 6))) == 6


V1 = {"cpu/cpu.cfs_period_us": "100000\n", "cpu/job/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        ("0::/", {"cpu.max": "9900000 100000\n"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000", "pod/job/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/docker/unseen\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        (
            "3:cpu:/job",
            V1 | {"cpu/cpu.cfs_quota_us": "-1", "cpu/job/cpu.cfs_quota_us": "200000"},
            2,
        ),
        ("3:cpuset:/job\n2:cpu:/", V1 | {"cpu/job/cpu.cfs_quota_us": "200000"}, 64),
    ],
)
def test_a_cgroups_quota_limits_the_cores(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert usable_cores(tmp_path) == 64
    write(tmp_path, {"proc/self/cgroup": groups})
    write(tmp_path / "sys/fs/cgroup", files)
    assert usable_cores(tmp_path) == cores


def test_an_error_that_cannot_be_pickled_is_still_told():
    class LocalError(Exception):
        pass

    def fail(_):
        raise LocalError("said so")

    with pytest.raises(RuntimeError, match="LocalError: said so"):
        map_in_forks(fail, [0], 1)


def test_a_failure_spares_the_workers_of_another_thread(tmp_path):
    def wait_for(name):
        while not (tmp_path / name).exists():
            time.sleep(0.005)

    def fails(_):
        write(tmp_path, {"first": ""})
        wait_for("second")
        raise DatasetError

    def succeeds(item):
        write(tmp_path, {"second": ""})
        wait_for("failed")
        return item

    with ThreadPoolExecutor() as pool:
        first = pool.submit(map_in_forks, fails, [0], 1)
        wait_for("first")
        second = pool.submit(map_in_forks, succeeds, [1, 2], 2)
        assert isinstance(first.exception(), DatasetError)
        write(tmp_path, {"failed": ""})
        assert second.result() == [1, 2]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_worker_is_reported_whatever_the_host_handles(number):
    handler = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        with pytest.raises(Error, match="worker process was killed"):
            map_in_forks(lambda x: time.sleep(60) if x else os.kill(os.getpid(), number), [0, 1], 2)
    finally:
        signal.signal(signal.SIGTERM, handler)


def test_overlapping_conversions_leave_the_process_as_it_was(source, tmp_path):
    def settings():
        level = logging.getLogger("apache_beam").level
        return level, logging.root.filters[:], warnings.filters[:]

    def overlapping(number):
        together.wait()
        time.sleep(number / 50)
        convert("voc", source, tmp_path / str(number), direct_num_workers=2, num_shards=4)
        return shard_bytes(tmp_path / str(number))

    convert("voc", source, tmp_path / "alone", num_shards=4)
    before, together = settings(), threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(overlapping, range(3))) == [shard_bytes(tmp_path / "alone")] * 3
    assert settings() == before


def test_no_run_forks_while_another_threads_run_is_under_way(source, tmp_path):
    # It stands for Beam's own locks, which a fork inherits as they are.
    lock, held, at_forks = threading.Lock(), threading.Event(), []

    class Holding(beam.PTransform):
        def expand(self, pipeline):
            with lock:
                held.set()
                time.sleep(0.5)
            return pipeline | beam.Impulse()

    os.register_at_fork(before=lambda: at_forks.append(lock.locked()))
    with ThreadPoolExecutor() as pool:
        flags, watch = beam_options([], None), contextlib.nullcontext
        first = pool.submit(runners.run, Options(), flags, watch, lambda *_: Holding())
        held.wait()
        convert("voc", source, tmp_path / "out", direct_num_workers=2, num_shards=4)
    assert first.result()
    assert set(at_forks) == {False}


LATER_BEAM = """
import sys
from beam_tfrec import beam_version
beam_version.installed = lambda: "2.999.0"
sys.modules["beam_tfrec.running.local"] = None
def refuse(event, arguments):
    assert event not in ("socket.bind", "socket.connect", "os.fork", "subprocess.Popen"), event
sys.addaudithook(refuse)
import grpc
del grpc.server, grpc.insecure_channel
import apache_beam.io.tfrecordio
del apache_beam.io.tfrecordio._TFRecordSink.write_encoded_record
"""


def test_a_later_beam_gives_the_same_bytes_without_its_internals_or_a_port(source, tmp_path):
    done = converted_after(LATER_BEAM, source)
    assert (done.returncode, "tested with Beam 2.999.0" in done.stderr) == (0, True), done.stderr
    convert("voc", source, tmp_path / "tested", num_shards=4)
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "tested")


def in_namespace(*flags):
    """A command's prefix that gives it namespaces of its own."""
    prefix = ["unshare", *flags]
    if sys.platform != "linux" or python("", before=prefix).returncode:
        pytest.skip("this needs Linux's user namespaces")
    return prefix


def test_a_read_only_dev_shm_is_not_needed(source):
    mounting = "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh"
    done = converted_after("", source, [*in_namespace("--map-root-user", "--mount"), *mounting])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("limit", "workers", "status"), [(16, 2, 0), (6, 8, 1)])
def test_few_descriptors_suffice_or_are_named(source, limit, workers, status):
    flags = "--input", source, "--output", source.parent / "out", "--num_shards=8"
    done = run(
        "pipelines.voc",
        *flags,
        f"--direct_num_workers={workers}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
    )
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    assert ("ulimit -n" in done.stderr) == bool(status)


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", [["--version"], ["inspect", "tests/released/0.2.0/voc"]])
def test_standard_output_on_a_full_disk(arguments, unbuffered):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            command("beam_tfrec", *arguments),
            cwd=ROOT,
            stdout=full,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            check=False,
        )
    said = b"Error: Cannot write to standard output: No space left on device.\n"
    assert (done.returncode, done.stderr) == (1, said)


@pytest.mark.parametrize(
    "arguments",
    [
        "convert voc --input BAD --output OUT",
        "convert voc --input IN --output BAD",
        "convert voc --input IN --output OUT --classes BAD",
        "inspect BAD",
        "verify BAD",
        "show tests/released/0.2.0/voc --output BAD/a.png",
    ],
)
def test_a_path_that_is_not_utf8_is_refused(arguments, source, tmp_path):
    bad = write(tmp_path / os.fsdecode(b"caf\xe9"), voc_files(1))
    paths = {"BAD": bad, "BAD/a.png": bad / "a.png", "IN": source, "OUT": tmp_path / "out"}
    done = run("beam_tfrec", *(paths.get(word, word) for word in arguments.split()))
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert "caf\\xe9" in done.stderr
    assert "is not UTF-8" in done.stderr


@pytest.mark.parametrize(("mode", "said"), [(0o644, "examine {}/a.jpg"), (0o311, "list {}/")])
def test_a_folder_that_cannot_be_examined_fails_the_listing(tmp_path, mode, said):
    folder = write(tmp_path / "closed", {"a.jpg": b""})
    folder.chmod(mode)
    # Root ignores modes, except in a namespace that does not know the files' owner.
    before = in_namespace("--user") if os.geteuid() == 0 else ()
    script = "import sys; from beam_tfrec import storage; list(storage.walk(sys.argv[1]))"
    done = python(script, tmp_path, before=before)
    folder.chmod(0o755)
    assert f"StorageError: Cannot {said.format(folder)}: Permission denied." in done.stderr


def test_a_dead_link_is_listed_and_a_file_that_has_just_gone_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(local, "PAGE", 1)
    write(tmp_path, {"a": "1", "b": "2"})
    for name, target in {"dead": "absent", "loop": "loop", "through": "a/x"}.items():
        (tmp_path / name).symlink_to(target)
    listing = storage.walk(str(tmp_path))
    next(listing)
    (tmp_path / "b").unlink()
    links = [(file.name, file.size, file.version) for file in listing]
    assert links == [("dead", 0, ""), ("loop", 0, ""), ("through", 0, "")]
    with pytest.raises(StorageError, match="a link to a file that is not there"):
        storage.read(f"{tmp_path}/dead")


def test_a_file_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda x: synced.append((os.fstat(x).st_size, path.exists())))
    storage.write(str(path), b"data")
    assert synced == [(4, False)]
