"""Users' own code: steps, extras, several inputs, `write`, and pipelines of their own."""

import json
import warnings

import apache_beam as beam
import numpy as np
import pytest
import tensorflow as tf
from apache_beam.io import WriteToTFRecord
from apache_beam.io.tfrecordio import _TFRecordSink
from msgspec.structs import replace

import beam_tfrec
from beam_tfrec import (
    Box,
    BuildExamples,
    DatasetError,
    ReadSamples,
    Records,
    Sample,
    ShuffleSamples,
    UsageError,
    ValidateSamples,
    WriteDataset,
)
from beam_tfrec.transforms.sink import ShardSink
from tests import datasets
from tests.helpers import (
    by_filename,
    convert,
    dataset_bytes,
    picture,
    pixel_boxes,
    read_issues,
    read_records,
    run,
    shard_bytes,
    voc_files,
    write,
    xml,
)

ONE = {"direct_num_workers": 1}


@pytest.fixture
def voc(tmp_path):
    files = voc_files(12) | {"Annotations/lost.xml": xml("lost.jpg"), "notes.csv": "a,b\n1,2\n"}
    files["label_map.pbtxt"] = "item { id: 7 name: 'dog' } item { id: 3 name: 'cat' }"
    return write(tmp_path / "voc", files)


def pipeline():
    return beam.Pipeline("FnApiRunner", argv=[])


def manifest_of(output):
    return json.loads((output / "manifest.json").read_text())


def test_steps_change_skip_and_add_to_samples(voc, tmp_path):
    def odd_only(sample):
        return sample if int(sample.filename[:4]) % 2 else None

    def enrich(sample):
        assert sample.image is None
        number = int(sample.filename[:4])
        sample.extra.update(number=number, tags=["a"] * number, patch=np.full((2, 2), number, "u1"))
        if number > 5:
            sample.extra["note"] = "007"
        return replace(sample, label="late" if number > 5 else "early")

    out = tmp_path / "out"
    manifest = convert("voc", voc, out, steps=[odd_only, enrich], direct_num_workers=2)
    assert manifest["samples"] == {"found": 13, "written": 6, "rejected": 1, "skipped": 6}
    assert manifest["findings"]["step_skipped"]["count"] == 6
    assert manifest["classes"] == [{"id": 3, "name": "cat"}, {"id": 7, "name": "dog"}]
    assert manifest["image_classes"] == [{"id": 0, "name": "early"}, {"id": 1, "name": "late"}]
    assert manifest["features"]["note"] == {"type": "bytes", "list": False, "optional": True}
    for record in Records(out):
        number = int(record["image/filename"][:4])
        assert (record["number"], record["tags"]) == (number, [b"a"] * number)
        assert (record["note"], record["image/class/label"]) == (
            (b"007", 1) if number > 5 else (None, 0)
        )
        assert record["patch"].tolist() == [[number] * 2] * 2
    [batch] = beam_tfrec.load(out, batch_size=6, keys=["number", "patch"])
    assert (batch["label"] == tf.cast(batch["number"] > 5, tf.int64)).numpy().all()
    assert (batch["boxes"].shape, batch["patch"].shape) == ((6, 1, 4), (6, 2, 2))
    assert run("beam_tfrec", "verify", out).stdout.startswith("OK")
    assert convert("voc", voc, out, steps=[odd_only, enrich]) == manifest


def test_a_step_may_rename_every_class(tmp_path):
    def rename(sample):
        return replace(
            sample, boxes=[replace(x, name="pet", xmin=np.float32(9)) for x in sample.boxes]
        )

    source = write(tmp_path / "in", voc_files(4) | {"Annotations/lost.xml": xml("lost.jpg")})
    manifest = convert("voc", source, tmp_path / "out", steps=[rename])
    assert manifest["classes"] == [{"id": 1, "name": "pet"}]
    assert pixel_boxes(read_records(tmp_path / "out")[0]) == [("pet", 9, 6, 32, 24)]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            lambda x: x.extra["age"],
            r"step <lambda>, given Annotations/0000.xml, raised KeyError.*test_python.py, line",
        ),
        (lambda x: x.boxes, r"given Annotations/0000.xml, returned a tuple"),
        (lambda x: replace(x, label=1.5), r"Annotations/0000.xml is not sound.*`label`"),
        (
            lambda x: replace(x, boxes=[Box("a", 0, 0, np.nan, 1)]),
            r"0000.xml is not sound: an edge",
        ),
        (lambda x: replace(x, extra={"a": object()}), r"Annotations/0000.xml"),
        (lambda x: replace(x, extra={"image/width": 1}), r"has the key image/width"),
    ],
)
def test_a_faulty_step_names_its_sample(tmp_path, step, message):
    with pytest.raises(DatasetError, match=message):
        convert("voc", write(tmp_path / "in", voc_files(1)), tmp_path / "out", steps=[step])
    assert not shard_bytes(tmp_path / "out")


def test_several_inputs_keep_their_own_formats_and_splits(tmp_path):
    lists = {"ImageSets/Main/train.txt": "0000\n0003\n", "ImageSets/Main/val.txt": "0001\n0002\n"}
    one = write(tmp_path / "a/data", voc_files(4, ("ant", "dog")) | lists)
    other = write(tmp_path / "b/data", datasets.coco(6) | {"images/spare.jpg": picture(50)})
    result = run(
        "beam_tfrec", "convert", "--input", one, "--input", other, "--output", tmp_path / "out"
    )
    assert result.returncode == 0, result.stderr
    manifest = manifest_of(tmp_path / "out")
    assert {name: x["classes"] for name, x in manifest["splits"].items()} == {
        "train": {"cat": 3, "dog": 4, "ant": 1},
        "val": {"cat": 0, "dog": 1, "ant": 1},
    }
    assert len({x["image/source_id"][0] for x in read_records(tmp_path / "out")}) == 8
    assert manifest["findings"]["annotation_missing"]["source"] == "b/data/images/spare.jpg"
    layout = tmp_path / "out/layout.json"
    assert [x["format"] for x in json.loads(layout.read_text())] == ["voc", "coco"]
    convert(None, [one, other], tmp_path / "again", layout=layout)
    assert dataset_bytes(tmp_path / "again") == dataset_bytes(tmp_path / "out")


def test_inputs_of_different_tasks_are_refused(voc, tmp_path):
    pets = write(tmp_path / "pets", datasets.classification(8))
    with pytest.raises(DatasetError, match="classification and detection"):
        convert(None, [voc, pets], tmp_path / "out")


def test_python_values_stay_python_values(tmp_path):
    source = write(tmp_path, {"t.csv": '"price, usd",a=b\n1,2\n3,4\n'}) / "t.csv"
    options = {"schema": {"price, usd": "float"}, "rename_keys": {"a=b": "x, y"}}
    manifest = convert("table", source, tmp_path / "out", **options)
    assert {name: x["type"] for name, x in manifest["features"].items()} == {
        "price, usd": "float",
        "x, y": "int64",
    }


def test_convert_is_the_public_transforms(voc, tmp_path):
    options = {"num_shards": 2, "rename_keys": {"image/encoded": "img"}, "resize": 24}
    convert("voc", voc, tmp_path / "convert", **options)
    with pipeline() as begin:
        samples = (begin | ReadSamples(input=voc)).samples | beam.Map(lambda sample: sample)
        samples | (sink := WriteDataset(tmp_path / "own", **options))
    assert isinstance(sink, WriteToTFRecord)
    assert dataset_bytes(tmp_path / "own") == dataset_bytes(tmp_path / "convert")


def test_what_validation_rejects_is_counted_by_the_writer(voc, tmp_path):
    write(voc, {"JPEGImages/0001.jpg": b"<html>"})
    with pipeline() as begin:
        valid = (begin | ReadSamples("voc", input=voc)).samples | ValidateSamples()
        valid.samples | WriteDataset(tmp_path / "own", max_rejected=2)
    convert("voc", voc, tmp_path / "convert", max_rejected=2)
    own, converted = (
        [record | {"image/source_id": 0} for record in read_records(tmp_path / name)]
        for name in ("own", "convert")
    )
    assert own == converted
    assert read_issues(tmp_path / "own") == read_issues(tmp_path / "convert")


def test_built_examples_are_those_of_convert(tmp_path):
    source = write(tmp_path / "in", datasets.classification(6))
    keys = {"image/encoded": "img_raw"}
    convert("classification", source, tmp_path / "convert", rename_keys=keys)
    with pipeline() as begin:
        dataset = begin | ReadSamples(input=source)
        valid = dataset.samples | ShuffleSamples(parts=1) | ValidateSamples()
        examples = valid.samples | BuildExamples(dataset.classes, rename_keys=keys)
        examples | WriteToTFRecord(str(tmp_path / "train"))
    assert by_filename(tmp_path) == by_filename(tmp_path / "convert")


def test_the_bytes_of_tables_go_through_the_sink(tmp_path, monkeypatch):
    written, stock = [], ShardSink.write_encoded_record

    def counting(sink, file, value):
        before = file.size
        stock(sink, file, value)
        written.append(file.size - before)

    monkeypatch.setattr(ShardSink, "write_encoded_record", counting)
    beam_tfrec.write(({"n": n} for n in range(100)), tmp_path, **ONE)
    assert issubclass(ShardSink, _TFRecordSink)
    assert sum(written) == sum(map(len, shard_bytes(tmp_path).values()))


def test_dicts_of_a_pipeline_are_shuffled_alike_in_any_order(tmp_path):
    rows = [
        {"n": n % 50, "half": n % 50 / 2, "wave": np.arange(n % 5, dtype="f4")} for n in range(200)
    ]
    for name, ordered in (("a", rows), ("b", rows[::-1])):
        with pipeline() as begin:
            (
                begin
                | beam.Create(ordered)
                | WriteDataset(tmp_path / name, split_ratios="train=0.5,val=0.5")
            )
    assert dataset_bytes(tmp_path / "a") == dataset_bytes(tmp_path / "b")
    train, val = ([x["n"] for x in Records(tmp_path / "a", split)] for split in ("train", "val"))
    assert sorted(train + val) == sorted(x["n"] for x in rows)
    assert set(train).isdisjoint(val)
    assert np.mean(np.diff(train) == 0) < 0.2  # equal rows do not stay together


def test_write_takes_samples_by_split(tmp_path):
    path = write(tmp_path, {"a.jpg": picture()}) / "a.jpg"
    train = [
        Sample(str(path), label="cat"),
        Sample("b.png", image=picture(1, format="PNG"), label="dog"),
        Sample("gone.jpg", label="dog"),
    ]
    val = iter([Sample("c", image=np.full((4, 6, 3), 9, np.uint8), label="dog")])
    manifest = beam_tfrec.write({"train": train, "valid": val}, tmp_path / "out", **ONE)
    assert manifest["samples"] == {"found": 4, "written": 3, "rejected": 1, "skipped": 0}
    assert by_filename(tmp_path / "out")["a.jpg"]["image/encoded"] == [picture()]
    [record] = read_records(tmp_path / "out", "val")
    assert (tf.io.decode_jpeg(record["image/encoded"][0], channels=3).numpy() == 9).all()
    assert not (tmp_path / "out/.beam-tfrec/staging").exists()


def test_a_failing_iterable_leaves_the_earlier_dataset(tmp_path):
    def items():
        yield from ({"blob": bytes(1 << 20)} for _ in range(5))
        raise KeyError("mine")

    beam_tfrec.write([{"n": 1}], tmp_path, **ONE)
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(KeyError, match="mine"):
        beam_tfrec.write(items(), tmp_path, overwrite=True, **ONE)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("items", "options", "error", "message"),
    [
        ([], {}, DatasetError, "nothing to write"),
        ([{"n": 1}, 5], {}, DatasetError, "Item 1 is 5"),
        ([{"n": Ellipsis}], {}, DatasetError, "'n': Ellipsis"),
        ([{"n": 1}, Sample("a", image=picture())], {}, DatasetError, "given both"),
        ([{"n": 1}], {"input": "x"}, UsageError, "input is for reading"),
        ({"n": 1}, {}, UsageError, "iterable"),
    ],
)
def test_write_refuses_what_it_cannot_store(tmp_path, items, options, error, message):
    with pytest.raises(error, match=message):
        beam_tfrec.write(items, tmp_path, **options, **ONE)


def test_reading_and_writing_warn_of_nothing(voc, tmp_path, caplog):
    with warnings.catch_warnings(action="error"), pipeline() as begin:
        dataset = begin | ReadSamples(input=voc)
        dataset.samples | WriteDataset(tmp_path / "out")
        assert dataset.issues is dataset.issues
    assert [x.message for x in caplog.records if x.levelname != "INFO"] == []
