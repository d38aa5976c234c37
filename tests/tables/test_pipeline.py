"""Whole conversions, read back with TensorFlow."""

import numpy as np
import pytest

from beam_tfrec.errors import DatasetError
from benchmarks.make_table import write_table
from tests.helpers import convert, read_issues, read_records, run, shard_bytes, write, xml


def counts(manifest):
    return {name: split["examples"] for name, split in manifest["splits"].items()}


def test_every_format_gives_the_same_records_on_any_number_of_workers(tmp_path):
    import tensorflow as tf

    rows, found = 70_000, []  # several chunks
    for suffix, workers in (("csv", 2), ("jsonl", 2), ("parquet", 1)):
        path, output = tmp_path / f"rows.{suffix}", tmp_path / suffix
        write_table(path, rows)
        flags = f"--input={path}", f"--output={output}", f"--direct_num_workers={workers}"
        assert run("pipelines.table", *flags).returncode == 0
        assert [x["code"] for x in read_issues(output)] == ["column_narrowed"] * 3
        shards = tf.data.TFRecordDataset(list(map(str, output.glob("train-*"))))
        found.append(next(iter(shards.batch(rows + 1))).numpy().tolist())
    assert sorted(found[0]) == sorted(found[1]) == sorted(found[2])
    ids = tf.io.parse_example(found[0], {"id": tf.io.FixedLenFeature([], tf.int64)})["id"].numpy()
    assert sorted(ids) == list(range(rows))
    assert abs(np.corrcoef(ids, range(rows))[0, 1]) < 0.02


def test_how_a_file_was_saved_changes_no_shard(tmp_path):
    clean = "a,b\n" + "".join(f"{n},{n}.5\n" for n in range(50))
    saved = "Title\n\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n;\r\n")
    for name, text in (("clean", clean), ("saved", saved)):
        convert("table", write(tmp_path / name, {"t.csv": text}), tmp_path / f"{name}.out")
    assert shard_bytes(tmp_path / "clean.out") == shard_bytes(tmp_path / "saved.out") != {}


def test_a_folder_has_splits_and_one_set_of_types(tmp_path):
    files = {
        "train.csv": "x,label\n1,0\n2,1\n",
        "valid/part-0.jsonl": '{"x": 3, "label": 1}\n',
        "test.tsv": "x\n0.5\n",
        "sample_submission.csv": "id,label\n1,0\n",
        "metadata.json": "{\n}",
        "README.txt": "Hello",
    }
    output = tmp_path / "out"
    manifest = convert("table", write(tmp_path / "in", files), output, rename_keys="label=y")
    assert counts(manifest) == {"train": 2, "val": 1, "test": 1}
    assert manifest["features"] == {
        "x": {"type": "float", "list": False},
        "y": {"type": "int64", "list": False, "optional": True},
    }
    assert read_records(output, "test") == [{"x": [0.5], "y": []}]
    assert {(x["source"], x["code"]) for x in read_issues(output)} == {
        ("sample_submission.csv", "file_ignored"),
        ("metadata.json", "file_ignored"),
        ("test.tsv", "column_absent"),
    }


def test_a_glob_and_split_ratios(tmp_path):
    rows = "x\n" + "".join(f"{n}\n" for n in range(100))
    write(tmp_path, {"a1.csv": rows, "a2.csv": rows, "b.csv": "y\n1\n"})
    convert("table", tmp_path / "a*.csv", tmp_path / "out", split_ratios="train=0.7,val=0.3")
    train, val = ([x["x"][0] for x in read_records(tmp_path / "out", s)] for s in ("train", "val"))
    assert len(train) + len(val) == 200 and set(train).isdisjoint(val)


def test_keras_splits_in_one_npz(tmp_path):
    arrays = {"x_train": np.ones((3, 2, 2)), "x_test": np.ones((2, 2, 2)), "names": list("abcd")}
    np.savez(tmp_path / "d.npz", y_train=[0, 1, 2], y_test=[3, 4], **arrays)
    manifest = convert("table", tmp_path / "d.npz", tmp_path / "out")
    assert (counts(manifest), list(manifest["features"])) == ({"train": 3, "test": 2}, ["x", "y"])
    assert sorted(x["y"] for x in read_records(tmp_path / "out", "test")) == [[3], [4]]


def test_rejected_rows_count_against_the_threshold(tmp_path):
    source = write(tmp_path / "in", {"t.csv": "a,b\n1,2\n3\n4\n5,6\n7,8\n"})
    with pytest.raises(DatasetError, match="max_rejected"):
        convert("table", source, tmp_path / "out")
    manifest = convert("table", source, tmp_path / "out", max_rejected=2)
    assert (counts(manifest), manifest["splits"]["train"]["rejected"]) == ({"train": 3}, 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", xml(), "Looked for rows"),
        ("a.csv", "a,b\n", "No row was found"),
        ("a.csv", "", "No row was found"),
        ("a.jsonl", "no\nway\n", "rejected"),
    ],
    ids=range(4),
)
def test_input_with_no_rows_says_why(tmp_path, name, content, message):
    with pytest.raises(DatasetError, match=message):
        convert("table", write(tmp_path / "in", {name: content}) / name, tmp_path / "out")
