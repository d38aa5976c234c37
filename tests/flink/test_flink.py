"""Real Flink, with two slots and worker processes, writes what DirectRunner writes."""

import os
import signal
import socket
import subprocess
import time

import numpy as np
import pytest

import beam_tfrec
from beam_tfrec import folder
from beam_tfrec.manifest import read_manifest
from beam_tfrec.options import parse_options
from beam_tfrec.running import remote
from beam_tfrec.running.beam_flags import beam_options
from tests import datasets
from tests.append.helpers import HISTORIES
from tests.flink.harness import flink_cluster
from tests.helpers import ROOT, command, dataset_bytes, read_issues, run, voc_files, write, xml

IMAGES = 300
# Encoding again makes the writing last long enough to be interrupted.
SETTINGS = ("--num_shards=8", "--split_ratios=train=0.8,val=0.2", "--resize=400")


@pytest.fixture(scope="module")
def flink(tmp_path_factory):
    with flink_cluster(tmp_path_factory.mktemp("flink")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def voc(tmp_path_factory):
    """With one image to reject and one box to repair."""
    flaws = {
        "JPEGImages/0007.jpg": b"<html>",
        "Annotations/0008.xml": xml("0008.jpg", [("cat", 8, 6, 90, 24)]),
    }
    return write(tmp_path_factory.mktemp("voc"), voc_files(IMAGES) | flaws)


def converted(format, input, output, *flags):
    done = run(f"pipelines.{format}", f"--input={input}", f"--output={output}", *flags)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def direct(voc, tmp_path_factory):
    output = tmp_path_factory.mktemp("direct")
    converted("voc", voc, output, *SETTINGS, "--runner=DirectRunner")
    files = dataset_bytes(output)
    assert sum(name.endswith(".tfrecord") for name in files) == 16
    return files


def test_detection_dataset_is_the_same_and_then_up_to_date(flink, voc, direct, tmp_path):
    done = converted("voc", voc, tmp_path, *SETTINGS, *flink.flags)
    assert dataset_bytes(tmp_path) == direct
    assert f"{IMAGES - 1} written, 1 rejected" in done.stdout
    assert done.stderr == ""

    assert "is up to date" in converted("voc", voc, tmp_path, *SETTINGS, *flink.flags).stdout


def test_table_is_the_same(flink, tmp_path):
    files = {
        f"{part}.csv": "id,score,name\n"
        + "".join(f"{row},{row / 7},näme {row % 13}\n" for row in range(part, 60_000, 3))
        for part in range(3)
    }
    table = write(tmp_path / "table", files)
    converted("table", table, tmp_path / "direct", "--num_shards=4", "--runner=DirectRunner")
    converted("table", table, tmp_path / "flink", "--num_shards=4", *flink.flags)
    assert dataset_bytes(tmp_path / "flink") == dataset_bytes(tmp_path / "direct")
    assert read_manifest(f"{tmp_path}/flink").splits["train"].examples == 60_000


def test_steps_merges_and_choices_are_the_same(flink, voc, tmp_path):
    def with_parity(sample):
        sample.extra["odd"] = int(sample.filename[:4]) % 2
        return sample

    options = {"steps": [with_parity], "duplicates": "drop_near", "stratify": True, "limit": 40}
    options |= {"input": [voc, write(tmp_path / "coco", datasets.coco(20))], "max_rejected": 9}
    options |= {"split_ratios": "train=0.8,val=0.2"}
    cluster = dict(flag.removeprefix("--").partition("=")[::2] for flag in flink.flags)
    for name, flags in (("direct", {}), ("flink", cluster)):
        beam_tfrec.convert(output=tmp_path / name, **options, **flags)
        rows = ({"n": n, "wave": np.arange(n % 5.0)} for n in range(500))
        beam_tfrec.write(rows, tmp_path / f"{name}-rows", **flags)
    assert dataset_bytes(tmp_path / "flink") == dataset_bytes(tmp_path / "direct")
    assert dataset_bytes(tmp_path / "flink-rows") == dataset_bytes(tmp_path / "direct-rows")
    assert len(read_manifest(f"{tmp_path}/flink").read_as) == 2


@pytest.mark.parametrize(
    ("format", "changes"),
    [("voc", "1 added, 1 changed, 0 removed"), ("table", "5 added, 0 changed, 1 removed")],
)
def test_appending_is_the_same(flink, tmp_path, format, changes):
    flags = "--append", "--num_shards=3", "--split_ratios=train=0.6,val=0.4"
    for day in HISTORIES[format]:
        source = write(tmp_path / "in", day)
        converted(format, source, tmp_path / "direct", *flags)
        done = converted(format, source, tmp_path / "flink", *flags, *flink.flags)
        assert dataset_bytes(tmp_path / "flink") == dataset_bytes(tmp_path / "direct")
    assert changes in done.stdout


def test_killed_worker_changes_nothing(flink, voc, direct, tmp_path):
    restarts = flink.restarts()
    arguments = command("pipelines.voc", f"--input={voc}", f"--output={tmp_path}", *SETTINGS)
    with subprocess.Popen([*arguments, *flink.flags], cwd=ROOT) as launcher:
        while not any((tmp_path / folder.RECEIPTS).glob("[!.]*")):
            assert launcher.poll() is None
            time.sleep(0.005)
        os.kill(flink.worker_writing_in(tmp_path / folder.STAGING), signal.SIGKILL)
    assert launcher.returncode == 0
    assert flink.restarts() > restarts
    assert dataset_bytes(tmp_path) == direct


def test_failure_is_our_message_alone(flink, voc, tmp_path):
    classes = write(tmp_path, {"classes.txt": "cat\n"}) / "classes.txt"
    arguments = "pipelines.voc", f"--input={voc}", f"--classes={classes}"
    here = run(*arguments, f"--output={tmp_path}/out")
    there = run(*arguments, f"--output={tmp_path}/out", *flink.flags)
    assert (there.returncode, there.stderr) == (1, here.stderr)
    assert "'dog': 150" in there.stderr
    assert "Traceback" not in there.stderr
    assert not (tmp_path / "out" / folder.MANIFEST).exists()


def test_counters_reach_the_runner(flink, voc, tmp_path):
    options = parse_options("voc", {"input": voc, "output": tmp_path})
    result = remote.submit(options, beam_options(flink.flags, "voc"))
    assert result.wait_until_finish() == "DONE"
    counters = {
        counter.key.metric.name: counter.attempted
        for counter in result.metrics().query()["counters"]
        if counter.key.metric.namespace == "beam_tfrec"
    }
    manifest = read_manifest(str(tmp_path))
    assert counters.pop("samples_written") == IMAGES - 1
    assert counters.pop("bytes_written") == sum(shard.size for shard in manifest.shards)
    assert counters == {f"findings_{issue['code']}": 1 for issue in read_issues(tmp_path)}
    assert len(counters) == 2


def test_absent_job_server_is_one_line(voc, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        flags = f"--job_endpoint=127.0.0.1:{unused.getsockname()[1]}", "--job_server_timeout=1"
        paths = f"--input={voc}", f"--output={tmp_path}"
        done = run("pipelines.voc", *paths, "--runner=FlinkRunner", *flags)
    assert done.returncode == 1
    assert done.stderr == "Error: The job server did not answer. Check --job_endpoint.\n"


@pytest.mark.parametrize("flag", ["--num_shard=2", "--paralelism=2", "--footer=skip", "stray"])
def test_misspelt_flag_is_refused_though_the_servers_own_pass(flag, flink, voc, tmp_path):
    done = run("pipelines.voc", f"--input={voc}", f"--output={tmp_path}", *flink.flags, flag)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: {flag.partition('=')[0]} is not a flag of")
