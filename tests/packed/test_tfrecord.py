"""Other tools' TFRecords."""

import gzip
import io
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from beam_tfrec import DatasetError, Records
from tests.answers import assert_replays, offered
from tests.helpers import convert, picture, read_issues, shard_bytes, write
from tests.packed.helpers import edges, examples, framed, ids, tfrecord, written

MASK = "image/segmentation/class/encoded"


def detected(index, **changes):
    box = {"xmin": 0.125, "ymin": 0.25, "xmax": 0.5, "ymax": 0.75}
    return {
        "image/encoded": picture(index),
        "image/filename": f"{index}.jpg",
        **{f"image/object/bbox/{edge}": x for edge, x in box.items()},
        "image/object/class/label": 7,
    } | {f"image/{key.replace('_', '/')}": value for key, value in changes.items()}


def png(array):
    Image.fromarray(np.asarray(array, np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def test_the_object_detection_api(tmp_path):
    row = detected(0, object_difficult=1, object_weight=0.5, camera="left")
    row |= {"image/source_id": "x", "image/object/mask": png(np.eye(48, 64))}
    row |= {f"image/object/keypoint/{x}": [0.25, float("nan")] for x in "xy"}
    files = {
        "train.record": tfrecord([row]),
        "map.pbtxt": "item {id: 7 name: 'dog'} item {id: 9 name: 'cat'}",
    }
    assert_replays("tfrecord", write(tmp_path / "in", files), tmp_path)
    manifest = convert(None, tmp_path / "in", tmp_path / "first")
    record = written(tmp_path / "first")["0.jpg"]
    assert ids(manifest) == {"dog": 7, "cat": 9}
    assert (edges(record), record["image/encoded"]) == ([[8, 12, 32, 36]], picture(0))
    assert (record["image/camera"], record["image/original_id"]) == (b"left", b"x")
    assert list(record["image/object/difficult"]) == [1]
    assert list(record["image/object/keypoint/visibility"]) == [2, 0]
    assert (pixels(record["image/object/mask"][0]) == np.eye(48, 64)).all()
    assert "image/object/weight" in manifest["findings"]["field_ignored"]["message"]


def test_gzip_gives_the_same_shards_and_a_wrong_label_map_is_not_used(tmp_path):
    content = tfrecord(detected(n, object_class_text="dog") for n in range(3))
    other = {"a.tfrecord.gz": gzip.compress(content), "b.pbtxt": "item {id: 7 name: 'cat'}"}
    convert(None, write(tmp_path / "plain", {"a.tfrecord": content}), tmp_path / "a")
    assert ids(convert(None, write(tmp_path / "gzip", other), tmp_path / "b")) == {"dog": 7}
    assert shard_bytes(tmp_path / "a") == shard_bytes(tmp_path / "b")


def test_several_label_maps_for_bare_ids_are_asked_about(tmp_path):
    files = {f"{x}.pbtxt": f"item {{id: 7 name: '{x}'}}" for x in ("cat", "dog")}
    source = write(tmp_path / "in", files | {"a.record": tfrecord([detected(0)])})
    _, flags = offered(None, source, tmp_path / "out")
    assert ids(convert(None, source, tmp_path / "out", **flags)) == {"dog": 7}


def test_tfds_objects(tmp_path):
    row = {"image": picture(), "image/filename": "0.jpg", "objects/label": [1, 0]}
    row |= {"objects/bbox": [0.25, 0.125, 0.75, 0.5, 0.0, 0.0, 1.0, 1.0]}
    files = {"pets-train.tfrecord-00000-of-00001": tfrecord([row])}
    source = write(tmp_path / "in/1.0.0", files | {"objects-label.labels.txt": "dog\ncat\n"})
    assert ids(convert(None, source.parent, tmp_path / "out")) == {"dog": 1, "cat": 2}
    record = written(tmp_path / "out")["0.jpg"]
    assert edges(record) == [[8, 12, 32, 36], [0, 0, 64, 48]]
    assert record["image/object/class/text"] == [b"cat", b"dog"]


def test_the_tutorials_bare_pixels_and_a_split_without_labels(tmp_path):
    array = pixels(picture())
    row = {"image_raw": array.tobytes(), "height": 48, "width": 64, "id": "a"}
    files = {"train.tfrec": tfrecord([row | {"label": 3}]), "test.tfrec": tfrecord([row])}
    manifest = convert(None, write(tmp_path / "in", files), tmp_path / "out")
    [record] = Records(tmp_path / "out")
    assert (examples(manifest), ids(manifest), record["id"]) == ({"train": 1}, {"3": 3}, b"a")
    assert (pixels(record["image/encoded"]) == array).all()


def test_two_images_in_a_record_are_asked_about(tmp_path):
    source = write(tmp_path / "in", {"a.record": tfrecord([{"x": picture(0), "y": picture(1)}])})
    _, flags = offered(None, source, tmp_path / "out")
    convert(None, source, tmp_path / "out", **flags)
    [record] = Records(tmp_path / "out")
    assert (record["image/encoded"], "x" in record) == (picture(1), False)


@pytest.mark.parametrize(("values", "stored"), [((0, 9, 255), (0, 9, 255)), ((0, 255), (0, 1))])
def test_deeplab(values, stored, tmp_path):
    row = {"image/encoded": picture(), MASK: png(np.resize(values, (48, 64)))}
    source = write(tmp_path / "in", {"train-00000-of-00001.tfrecord": tfrecord([row])})
    assert convert(None, source, tmp_path / "out")["task"] == "segmentation"
    [record] = Records(tmp_path / "out")
    assert (pixels(record[MASK]) == np.resize(stored, (48, 64))).all()


def test_unsound_records_are_rejected(tmp_path):
    rows = [
        detected(0),
        detected(1, encoded=picture(1)[:-200]),
        detected(2, object_class_label=[7, 7]),
        detected(3, object_bbox_xmax=40.0),
        detected(4, encoded=b""),
        detected(5, object_class_label=0, object_class_text=""),
    ]
    source = write(tmp_path / "in", {"a.record": tfrecord(rows)})
    assert examples(convert(None, source, tmp_path / "out", max_rejected=5)) == {"train": 1}
    codes = {x["code"] for x in read_issues(tmp_path / "out") if x["action"] == "rejected"}
    assert codes == {
        "image_damaged",
        "annotation_malformed",
        "box_units",
        "image_missing",
        "class_unknown",
    }


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda x: x[:-9], "record 69: the file is cut short"),
        (lambda x: x[:99] + b"?" + x[100:], "record 0: its data fails its checksum"),
        (lambda x: x + framed(b"text"), "record 70: it is no tf.train.Example"),
    ],
)
def test_a_damaged_file_is_an_error(damage, message, tmp_path):
    source = write(tmp_path / "in", {"a.record": damage(tfrecord([detected(0)] * 70))})
    with pytest.raises(DatasetError, match=f"a.record, {message}"):
        convert(None, source, tmp_path / "out")


def test_our_own_output_checkpoints_and_plain_rows_are_no_input(tmp_path):
    files = {"a.record": tfrecord([detected(0)]), "model.ckpt.data-00000-of-00001": "weights"}
    source = write(tmp_path / "in", files | {"test.record": tfrecord([{"price": 1.5}])})
    convert(None, source, source / "first")
    assert examples(convert(None, source, source / "second")) == {"train": 1}
    with pytest.raises(DatasetError, match="Looked for"):
        convert("tfrecord", source / "first", tmp_path / "out")


def test_roboflow(data, tmp_path):
    manifest = convert(None, data / "tfrecords/roboflow", tmp_path)
    found = {k: (x["examples"], *x["classes"].values()) for k, x in manifest["splits"].items()}
    assert found == {"train": (123, 320), "val": (26, 38), "test": (14, 20)}
    assert list(ids(manifest).values()) == [1]


def test_tfds(data, tmp_path):
    assert examples(convert(None, data / "tfrecords/tfds", tmp_path)) == {"test": 10_000}
    counts = Counter(x["image/class/label"] for x in Records(tmp_path))
    assert [counts[x] for x in range(10)] == [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
