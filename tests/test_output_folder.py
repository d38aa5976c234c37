"""No failure leaves a dataset that looks complete, and no rerun does needless work."""

import json
import os
import resource
import signal
import subprocess
import time

import pytest

from beam_tfrec import DatasetError, OutputError, StorageError, storage
from tests.helpers import (
    ROOT,
    command,
    convert,
    dataset_bytes,
    picture,
    read_issues,
    run,
    shard_bytes,
    voc_files,
    write,
    xml,
)


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in", voc_files(160))


@pytest.fixture
def images_read(monkeypatch):
    paths, read = [], storage.read

    def watched(source, *span):
        path = getattr(source, "path", source)
        paths.extend([path] if path.endswith(".jpg") else [])
        return read(source, *span)

    monkeypatch.setattr(storage, "read", watched)
    return paths


def test_sixteen_shards_to_eight_leaves_eight(source, tmp_path):
    convert("voc", source, tmp_path / "out", num_shards=16)
    write(tmp_path / "out", {"notes.txt": "mine"})
    convert("voc", source, tmp_path / "out", num_shards=8, overwrite=True)
    convert("voc", source, tmp_path / "fresh", num_shards=8)
    assert len(shard_bytes(tmp_path / "out")) == 8
    assert dataset_bytes(tmp_path / "out") == dataset_bytes(tmp_path / "fresh") | {
        "notes.txt": b"mine"
    }


@pytest.mark.parametrize("name", ["classes.txt", "manifest.json", "old.tfrecord", "train-notes"])
def test_someone_elses_files_are_never_touched(source, tmp_path, name):
    output = write(tmp_path / "out", {name: "{}"})
    with pytest.raises(OutputError, match=name):
        convert("voc", source, output, overwrite=True)
    assert [path.name for path in output.iterdir()] == [name]


def test_an_output_inside_the_input_is_not_read(source):
    convert("voc", source, source / "first")
    write(source, {"Annotations/0000.xml": xml("0000.jpg", [("ant", 1, 2, 30, 40)])})
    for output in ("second", "first"):
        manifest = convert("voc", source, source / output, overwrite=True)
        assert manifest["classes"][0] == {"id": 1, "name": "ant"}


def test_an_up_to_date_run_reads_no_image(source, tmp_path, images_read):
    options = {"split_ratios": "train=0.5,val=0.5"}
    convert("voc", source, tmp_path / "out", **options)
    assert images_read
    images_read.clear()
    convert("voc", source, tmp_path / "out", **options)
    assert not images_read


def test_an_image_changed_in_place_is_never_taken_for_unchanged(source, tmp_path):
    convert("voc", source, tmp_path / "out")
    path = source / "JPEGImages/0007.jpg"
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b"JFIF\0\1\1\0\0\1", b"JFIF\0\1\1\0\0\2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(OutputError, match="--overwrite"):
        convert("voc", source, tmp_path / "out")


@pytest.mark.parametrize("num_shards", [1, 8])
def test_an_edit_rewrites_only_its_shard(source, tmp_path, images_read, num_shards):
    output = tmp_path / "out"
    convert("voc", source, output, num_shards=num_shards)
    inodes = {path.stat().st_ino for path in output.glob("train-*")}
    write(source, {"Annotations/0003.xml": xml("0003.jpg", [("dog", 1, 2, 30, 40)])})
    images_read.clear()
    convert("voc", source, output, num_shards=num_shards, overwrite=True)
    assert 0 < len(images_read) < 60
    assert len(inodes & {path.stat().st_ino for path in output.glob("train-*")}) == num_shards - 1
    convert("voc", source, tmp_path / "fresh", num_shards=num_shards)

    def without_crops(folder):
        """Those of a part that was kept were chosen by the earlier counts of classes."""
        files = dataset_bytes(folder)
        manifest = json.loads(files["manifest.json"])
        del files["report.html"], manifest["checksums"]["report.html"]
        return files | {"manifest.json": manifest}

    assert without_crops(output) == without_crops(tmp_path / "fresh")


def test_the_same_command_mends_a_damaged_dataset(source, tmp_path):
    output = tmp_path / "out"
    convert("voc", source, output, num_shards=4)
    whole = dataset_bytes(output)
    first, second, *_ = sorted(output.glob("train-*"))
    first.unlink()
    second.write_bytes(second.read_bytes()[::-1])
    convert("voc", source, output, num_shards=4)
    assert dataset_bytes(output) == whole


def test_too_many_rejections_publish_nothing_and_lose_no_work(source, tmp_path, images_read):
    output = tmp_path / "out"
    convert("voc", source, output)
    earlier = dataset_bytes(output)
    write(source, {"JPEGImages/0001.jpg": b"", "JPEGImages/0002.jpg": picture()[:700]})
    with pytest.raises(DatasetError, match=r"2 of the 160 samples of train.*--max_rejected=2"):
        convert("voc", source, output, overwrite=True)
    assert dataset_bytes(output) == earlier
    sources = [issue["source"] for issue in read_issues(output / "_last_run")]
    assert sources == ["JPEGImages/0001.jpg", "JPEGImages/0002.jpg"]

    images_read.clear()
    assert (
        convert("voc", source, output, overwrite=True, max_rejected="2%")["samples"]["written"]
        == 158
    )
    assert not images_read
    assert not (output / "_last_run").exists()
    with pytest.raises(DatasetError, match="0 may be"):
        convert("voc", source, output, max_rejected=0)


def test_an_unreadable_file_fails_the_run_and_rejects_nothing(source, tmp_path):
    output, image = tmp_path / "out", source / "JPEGImages/0100.jpg"
    convert("voc", source, output, num_shards=8)
    earlier, content = dataset_bytes(output), image.read_bytes()
    image.unlink()
    image.symlink_to("/proc/self/mem")  # which not even root can read from its start
    with pytest.raises(StorageError, match=r"0100\.jpg"):
        convert("voc", source, output, num_shards=8, overwrite=True, direct_num_workers=2)
    assert dataset_bytes(output) == earlier
    image.unlink()
    image.write_bytes(content)
    convert("voc", source, output, num_shards=8, overwrite=True)
    assert shard_bytes(output) == {k: x for k, x in earlier.items() if k.startswith("train-")}


def test_a_write_that_does_not_fit_leaves_the_earlier_dataset(tmp_path):
    source = write(tmp_path / "in", voc_files(40, size=(640, 480)))
    convert("voc", source, tmp_path / "out")
    earlier = dataset_bytes(tmp_path / "out")
    flags = (
        "pipelines.voc",
        "--input",
        source,
        "--output",
        tmp_path / "out",
        "--seed=1",
        "--overwrite",
    )
    failed = run(
        *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000,) * 2)
    )
    assert failed.returncode == 1
    assert failed.stderr.startswith(f"Error: Cannot write {tmp_path}/out")
    assert dataset_bytes(tmp_path / "out") == earlier
    assert run(*flags).returncode == 0


@pytest.mark.parametrize("staged", [0, 1, 16, 33, 66])
def test_a_killed_run_leaves_one_whole_dataset_or_none(source, tmp_path, staged):
    output = tmp_path / "out"
    convert("voc", source, tmp_path / "fresh", num_shards=32)
    convert("voc", source, output, num_shards=3)
    earlier, fresh = dataset_bytes(output), dataset_bytes(tmp_path / "fresh")
    flags = (
        "pipelines.voc",
        "--input",
        source,
        "--output",
        output,
        "--num_shards=32",
        "--overwrite",
    )
    process = subprocess.Popen(command(*flags), cwd=ROOT, stdout=subprocess.PIPE)
    staging = output / ".beam-tfrec/staging"
    while process.poll() is None and len(list(staging.glob("[!.]*"))) < staged:
        time.sleep(0.0005)
    process.send_signal(signal.SIGKILL)
    process.communicate(timeout=10)  # a worker that lived on would hold the pipe open

    left = dataset_bytes(output)
    assert "manifest.json" not in left or left in (earlier, fresh)
    convert("voc", source, output, num_shards=32, overwrite=True)
    assert dataset_bytes(output) == fresh
