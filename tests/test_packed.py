"""CIFAR and MNIST, whose images lie packed in a few files."""

import gzip
import json
import os
import pickle
import struct

import numpy as np
import pytest
import tensorflow as tf

from beam_tfrec import DatasetError
from tests import datasets
from tests.classification.helpers import asked
from tests.helpers import by_filename, convert, dataset_bytes, read_records, write

ROWS = datasets.cifar_rows(3)
FINE, COARSE = [2, 0, 1], [1, 0, 0]
NAMES = {"fine_label_names": ["oak", "ash", "bus"], "coarse_label_names": ["tree", "vehicle"]}
BATCH = {"data": ROWS, "fine_labels": FINE, "coarse_labels": COARSE}


def python2_pickle():
    """As the original files are: `str` for bytes, which Python 3 cannot write."""

    def text(value):
        return b"T" + len(value).to_bytes(4, "little") + value

    dtype = b"cnumpy\ndtype\n(" + text(b"u1") + b"K\0K\1tR(K\3" + text(b"|") + b"NNNtb"
    array = b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(K\0t" + text(b"b") + b"tR"
    array += b"(K\1(K\3M\0\x0ct" + dtype + b"\x89" + text(ROWS.tobytes()) + b"tb"
    labels = text(b"fine_labels") + b"(K\2K\0K\1l" + text(b"coarse_labels") + b"(K\1K\0K\0l"
    return b"\x80\2}(" + text(b"data") + array + labels + b"u."


@pytest.mark.parametrize(
    "files",
    [
        {"train": python2_pickle(), "meta": pickle.dumps(NAMES, 2)},
        *({"train": pickle.dumps(BATCH, x), "meta": pickle.dumps(NAMES, x)} for x in (2, 4, 5)),
        {
            "train.bin": np.column_stack([COARSE, FINE, ROWS]).astype(np.uint8).tobytes(),
            **{f"{key}.txt": "\n".join(names) + "\n\n" for key, names in NAMES.items()},
        },
    ],
    ids=["Python 2", "protocol 2", "protocol 4", "protocol 5", "binary"],
)
def test_cifar_100_is_stored_pixel_for_pixel_with_both_labels(tmp_path, files):
    convert("cifar", write(tmp_path / "in", files), tmp_path / "out")
    records = by_filename(tmp_path / "out")
    for index, record in enumerate(records[name] for name in sorted(records)):
        assert np.array_equal(tf.io.decode_png(record["image/encoded"][0]), datasets.pixels(index))
        assert record["image/class/label"] == [FINE[index]]
        assert record["image/class/text"] == [NAMES["fine_label_names"][FINE[index]].encode()]
        assert record["image/class/coarse_label"] == [COARSE[index]]
    assert len(records) == 3


def test_cifar_10_binary(tmp_path):
    batch = np.column_stack([FINE, ROWS]).astype(np.uint8).tobytes()
    source = write(tmp_path / "in", {"data_batch_1.bin": batch, "test_batch.bin": batch[:3073]})
    manifest = convert("cifar", source, tmp_path / "out")
    assert {name: x["examples"] for name, x in manifest["splits"].items()} == {
        "train": 3,
        "test": 1,
    }
    [record] = read_records(tmp_path / "out", "test")
    assert np.array_equal(tf.io.decode_png(record["image/encoded"][0]), datasets.pixels(0))
    assert record["image/class/label"] == [2]


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    source = write(tmp_path / "in", {"data_batch_1": pickle.dumps({"data": Trap()})})
    with pytest.raises(DatasetError, match=r"data_batch_1.*asks to run \w+\.mkdir"):
        convert("cifar", source, tmp_path / "out")
    assert not (tmp_path / "ran").exists()


def test_mnist_is_stored_pixel_for_pixel(tmp_path):
    convert("mnist", write(tmp_path / "in", datasets.mnist(4)), tmp_path / "out")
    [encoded] = by_filename(tmp_path / "out")["train-00003"]["image/encoded"]
    assert np.array_equal(tf.io.decode_png(encoded)[..., 0], datasets.pixels(3, "L"))


def test_an_existing_int64_reader_works_unchanged(data, tmp_path):
    keys = {"image/encoded": "pixels", "image/class/label": "label"}
    convert("mnist", data / "mnist", tmp_path, image_encoding="int64", rename_keys=keys)
    spec = {
        "pixels": tf.io.FixedLenFeature([784], tf.int64),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }
    [batch] = tf.data.TFRecordDataset(list(map(str, tmp_path.glob("test-*")))).batch(10_000)
    ours = tf.io.parse_example(batch, spec)["pixels"].numpy().astype(np.uint8)
    packed = gzip.decompress((data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    assert sorted(map(bytes, ours)) == sorted(
        packed[x : x + 784] for x in range(16, len(packed), 784)
    )


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda labels: labels[:-1], "cut short"),
        (lambda labels: labels + b"\0", "too long"),
        (lambda labels: gzip.compress(labels)[:-9], "not a whole IDX"),
        (lambda _: datasets.idx(np.zeros(3, np.uint8)), "3 labels"),
        (lambda _: b"<html>", "starts with"),
    ],
)
def test_a_damaged_idx_file_is_named(tmp_path, change, says):
    files = datasets.mnist(4)
    files["train-labels-idx1-ubyte"] = change(files["train-labels-idx1-ubyte"])
    with pytest.raises(DatasetError, match=f"train-labels.*{says}"):
        convert("mnist", write(tmp_path / "in", files), tmp_path / "out")


def idx_pair(prefix, labels):
    images = np.stack([datasets.pixels(label, "L") for label in labels])
    return {
        f"{prefix}-images-idx3-ubyte": datasets.idx(images),
        f"{prefix}-labels-idx1-ubyte": datasets.idx(np.array(labels, np.uint8)),
    }


def labels_of(output, split="train"):
    return sorted(record["image/class/label"][0] for record in read_records(output, split))


@pytest.mark.parametrize(
    "prefixes",
    [("emnist-digits-", "emnist-letters-"), ("Fashion MNIST/raw/", "MNIST/raw/"), ("", "old/")],
)
def test_several_idx_datasets_are_asked_about(tmp_path, prefixes):
    for label, prefix in enumerate(prefixes):
        files = idx_pair(f"{prefix}train", [label]) | idx_pair(f"{prefix}test", [label] * 2)
        source = write(tmp_path / "in", files)
    for label, flags in zip((0, 1), asked("mnist", source)[1], strict=True):
        output = tmp_path / str(label)
        convert("mnist", source, output, **flags)
        assert (labels_of(output), labels_of(output, "test")) == ([label], [label] * 2)


def test_several_cifar_datasets_are_asked_about(tmp_path):
    source = write(tmp_path / "in", datasets.cifar(2))
    write(source / "hundred", {"train": pickle.dumps(BATCH), "meta": pickle.dumps(NAMES)})
    for index, flags in enumerate(asked(None, source)[1]):
        convert(None, source, tmp_path / str(index), **flags)
    assert (labels_of(tmp_path / "0"), labels_of(tmp_path / "1")) == ([0, 1], [0, 1, 2])


@pytest.mark.parametrize("format", ["cifar", "mnist"])
def test_the_format_is_recognised_and_its_layout_can_be_replayed_and_edited(tmp_path, format):
    source = write(tmp_path / "in", getattr(datasets, format)(4))
    convert(None, source, tmp_path / "a")
    convert(None, source, tmp_path / "b", layout=tmp_path / "a/layout.json")
    assert dataset_bytes(tmp_path / "a") == dataset_bytes(tmp_path / "b")
    layout = json.loads((tmp_path / "a/layout.json").read_text())
    assert layout["format"] == format
    layout["splits"] = {"val": layout["splits"]["train"]}
    write(tmp_path, {"edited.json": json.dumps(layout)})
    convert(None, source, tmp_path / "c", layout=tmp_path / "edited.json")
    assert labels_of(tmp_path / "c", "val") == [0, 0, 1, 1]


def test_a_file_is_no_batch_for_its_name_alone(tmp_path):
    source = write(tmp_path / "in", {"train.bin": b"tokens", "test": "a script"})
    with pytest.raises(DatasetError, match="Looked for a dataset"):
        convert(None, source, tmp_path / "out")


@pytest.mark.parametrize("places", [["{0}/{0}"], ["{0}/{0}", "{0}.gz"], ["{0:.4}/{0}"]])
def test_idx_files_may_lie_in_folders_of_their_own(tmp_path, places):
    files = idx_pair("train", [3, 5]) | idx_pair("t10k", [7])
    placed = {place.format(name): data for name, data in files.items() for place in places}
    convert("mnist", write(tmp_path / "in", placed), tmp_path / "out")
    assert (labels_of(tmp_path / "out"), labels_of(tmp_path / "out", "test")) == ([3, 5], [7])


def test_qmnists_class_is_the_first_of_its_columns(tmp_path):
    files = idx_pair("qmnist-train", [3, 5])
    del files["qmnist-train-labels-idx1-ubyte"]
    table = struct.pack(">3I6i", 0x0C02, 2, 3, 3, 4, 2578, 5, 0, 326)
    files["qmnist-train-labels-idx2-int.gz"] = gzip.compress(table)
    convert("mnist", write(tmp_path / "in", files), tmp_path / "out")
    assert labels_of(tmp_path / "out") == [3, 5]
