"""Shards as the webdataset library writes them."""

import pickle

import pytest
import webdataset

from beam_tfrec import Records
from tests import datasets
from tests.answers import assert_replays, offered
from tests.helpers import convert, picture, read_issues, shard_bytes, write
from tests.test_archives import assert_like_folder, tarred, zipped
from tests.test_segmentation import IDS, encoded, masks_of


def shard(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, webdataset.TarWriter(file, compress=path.suffix == ".tgz") as tar:
        for sample in samples:
            tar.write(sample)
    return path


def samples(numbers, **fields):
    return [
        {"__key__": f"a/{n:03d}", "jpg": picture(n), **{x: make(n) for x, make in fields.items()}}
        for n in numbers
    ]


def by_name(output, split="train"):
    return {record["image/filename"]: record for record in Records(output, split)}


def test_classes_splits_and_other_fields(tmp_path):
    fields = {"cls": lambda n: n % 2 * 2, "txt": "photo {}".format, "json": lambda n: {"w": n / 2}}
    shard(tmp_path / "in/pets-train-0.tar", samples(range(6), **fields))
    shard(tmp_path / "in/pets-val-0.tgz", samples(range(6, 10), **fields))
    write(tmp_path / "in", {"classes.txt": "cat\nbird\ndog\n"})
    manifest = convert(None, tmp_path / "in", tmp_path / "out")
    assert manifest["splits"]["train"]["examples"] == 6
    record = by_name(tmp_path / "out", "val")[b"a/007.jpg"]
    assert record["image/encoded"] == picture(7)
    assert (record["image/class/label"], record["image/class/text"]) == (2, b"dog")
    assert (record["txt"], record["json/w"]) == (b"photo 7", 3.5)


def test_labels_with_no_names_keep_their_ids(tmp_path):
    source = shard(tmp_path / "0.tar", samples(range(12), cls=lambda n: (2, 10, 7)[n % 3]))
    convert("webdataset", source, tmp_path / "out")
    assert {x["image/class/label"] for x in Records(tmp_path / "out", "train")} == {2, 7, 10}


class Marks:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_pickles_second_images_and_unkept_fields_are_reported(tmp_path):
    fields = {"txt": "photo {}".format, "json": lambda n: [n], "seg.png": picture}
    fields["pkl"] = lambda _: pickle.dumps(Marks(str(tmp_path / "loaded")))
    source = shard(tmp_path / "0.tar", samples(range(3), **fields))
    assert convert(None, source, tmp_path / "out", keep_columns="txt")["task"] == "images"
    said = [x["message"] for x in read_issues(tmp_path / "out") if x["code"] == "field_ignored"]
    assert sorted(message.split()[2] for message in said) == ["json", "pkl", "seg.png"]
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"jpg": picture(1)[:600], "cls": 0}, "a/bad"),
        ({"cls": 0}, "No image"),
        ({"jpg": picture(1), "cls": b"cat"}, "cls cannot be read"),
        ({"jpg": picture(1), "cls": 0, "json": b"{"}, "json cannot be read"),
    ],
)
def test_a_faulty_sample_is_rejected(tmp_path, fault, cause):
    every = [*samples(range(4), cls=lambda n: n % 2), {"__key__": "a/bad", **fault}]
    convert(None, shard(tmp_path / "0.tar", every), tmp_path / "out")
    [rejected] = (x for x in read_issues(tmp_path / "out") if x["action"] == "rejected")
    assert cause in rejected["source"] + rejected["message"]


def test_shards_in_a_zip(tmp_path):
    source = shard(tmp_path / "in/0.tar", samples(range(6), cls=lambda n: n % 2))
    write(tmp_path, {"a.zip": zipped({"0.tar": source.read_bytes()})})
    convert(None, source, tmp_path / "plain")
    convert(None, tmp_path / "a.zip", tmp_path / "zipped")
    assert shard_bytes(tmp_path / "zipped") == shard_bytes(tmp_path / "plain")


@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_a_tar_of_images_beside_their_annotations_is_no_shard(tmp_path, format):
    flat = {x.rpartition("/")[2]: y for x, y in datasets.FORMATS[format](6).items()}
    manifest, _ = assert_like_folder(tmp_path, {"0.tar": tarred(sorted(flat.items()))}, flat)
    assert manifest["task"] == "detection"


@pytest.mark.parametrize(("folder", "count"), [("captions", 1), ("gzip_named_tar", 7)])
def test_public_captions(data, tmp_path, folder, count):
    manifest = convert(None, data / "webdataset" / folder, tmp_path)
    assert (manifest["samples"]["written"], manifest["task"]) == (count, "images")
    assert all(record["txt"] for record in Records(tmp_path, "train"))


def test_public_digits(data, tmp_path):
    classes = convert(None, data / "webdataset/digits", tmp_path)["splits"]["train"]["classes"]
    assert [classes[str(digit)] for digit in range(10)] == [7, 12, 7, 11, 12, 6, 10, 14, 2, 9]


@pytest.mark.parametrize(("image", "mask"), [("jpg", "png"), ("rgb.jpg", "mask.png")])
def test_a_field_of_masks(tmp_path, image, mask):
    fields = {mask: encoded(IDS), "txt": "a road"}
    rows = [{"__key__": str(n), image: picture(n), **fields} for n in range(3)]
    shard(tmp_path / "in/0.tgz", [*rows, {"__key__": "3", image: picture(3)}])
    write(tmp_path / "in", {"classes.txt": "sky\nroad\ncar"})
    assert_replays("webdataset", tmp_path / "in", tmp_path)
    records = by_name(tmp_path / "first")
    assert len(records) == 3
    assert list(records[f"1.{image}".encode()]["image/segmentation/class/text"])[-1] == b"car"
    assert (masks_of(tmp_path / "first")[f"1.{image}"] == IDS).all()


def test_it_asks_which_of_several_images_and_labels(tmp_path):
    fields = {"depth.jpg": picture(7), "rgb.jpg": picture(8), "seg.png": encoded(IDS), "cls": 1}
    source = shard(tmp_path / "in/0.tar", [{"__key__": "0", **fields}]).parent
    _, rgb = offered(None, source, tmp_path / "out", "one image")
    answers = offered(None, source, tmp_path / "out", "one label", **rgb)
    for flags, task in zip(answers, ("segmentation", "classification"), strict=True):
        assert convert(None, source, tmp_path / task, **rgb, **flags)["task"] == task
        assert by_name(tmp_path / task)[b"0.rgb.jpg"]["image/encoded"] == picture(8)
