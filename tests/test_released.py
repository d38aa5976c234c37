"""Datasets in `released/`, each as a release wrote it, open whole. Never write them again."""

import shutil

import numpy as np
import pytest

import beam_tfrec
from tests.append.helpers import append, problems, totals
from tests.helpers import ROOT, convert, run, shard_bytes, voc_files, write

RELEASES = sorted((ROOT / "tests/released").iterdir())
TABLE = {"rows.csv": "id,name,score\n0,a,0.5\n1,é,1.5\n2,c,2.5\n"}
APPENDABLE = [x for x in RELEASES if (x / "voc/.beam-tfrec").exists()]
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@every_release
@pytest.mark.parametrize("name", ["voc", "voc-gzip", "table"])
def test_it_verifies(release, name):
    result = run("beam_tfrec", "verify", release / name)
    assert (result.returncode, result.stdout[:30]) == (0, "OK: checked 1 shard, 3 records")


@every_release
@pytest.mark.parametrize("name", ["voc", "voc-gzip"])
def test_images_are_read(release, name):
    records = beam_tfrec.Records(release / name)
    classes = {x["image/filename"]: x["image/object/class/text"] for x in records}
    assert classes == {b"0000.jpg": [b"cat"], b"0001.jpg": [b"cat"], b"0002.jpg": [b"dog"]}
    [batch] = beam_tfrec.load(release / name, batch_size=3)
    assert batch["image"].shape == (3, 48, 64, 3)
    assert np.allclose(batch["boxes"], [0.125, 0.125, 0.5, 0.5])
    assert sorted(batch["labels"].numpy().ravel()) == [1, 1, 2]


@every_release
def test_rows_are_read(release):
    rows = sorted((x["id"], x["name"], x["score"]) for x in beam_tfrec.Records(release / "table"))
    assert rows == [(0, b"a", 0.5), (1, "é".encode(), 1.5), (2, b"c", 2.5)]


def input_of(release, format):
    if format == "table":
        return TABLE
    records = beam_tfrec.Records(release / "voc")
    images = {f"JPEGImages/{x['image/filename'].decode()}": x["image/encoded"] for x in records}
    return voc_files(3) | images


@every_release
@pytest.mark.parametrize("format", ["voc", "table"])
def test_the_same_input_still_gives_the_same_shards(release, format, tmp_path):
    convert(format, write(tmp_path / "in", input_of(release, format)), tmp_path / "out")
    assert shard_bytes(tmp_path / "out") == shard_bytes(release / format)


@pytest.mark.parametrize("release", APPENDABLE, ids=lambda path: path.name)
@pytest.mark.parametrize("format", ["voc", "table"])
def test_a_scheduled_job_goes_on_after_an_upgrade(release, format, tmp_path):
    """It appends, by the layout that the release pinned."""
    new_image = {name: x for name, x in voc_files(4).items() if "0003" in name}
    new = new_image if format == "voc" else {"rows.csv": TABLE["rows.csv"] + "3,d,3.5\n"}
    source = write(tmp_path / "in", input_of(release, format) | new)
    output = shutil.copytree(release / format, tmp_path / "out")
    manifest = append(format, source, output, layout=release / format / "layout.json")
    assert totals(manifest) == (1, 0, 0)
    assert set(shard_bytes(release / format).values()) < set(shard_bytes(output).values())
    assert not problems(output)
