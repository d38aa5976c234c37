"""Options that change images, keys and splits."""

import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from beam_tfrec import DatasetError, UsageError
from tests.helpers import by_filename, convert, picture, read_records, voc_files, write

MIXED = {
    "a/photo.jpg": picture(1, (1001, 603), quality=95),
    "a/grey.png": picture(2, (30, 40), "PNG", "L"),
    "b/alpha.png": picture(3, (40, 30), "PNG", "RGBA"),
    "b/deep.png": picture(4, (40, 30), "PNG", "I;16"),
    "b/cmyk.jpg": picture(5, (40, 30), mode="CMYK"),
}


@pytest.fixture
def mixed(tmp_path):
    def run(**options):
        convert(
            "classification",
            write(tmp_path / "in", MIXED),
            tmp_path / "out",
            overwrite=True,
            **options,
        )
        return by_filename(tmp_path / "out")

    return run


def test_resizing_keeps_the_aspect_and_the_format(mixed):
    records = mixed(resize=60)
    shapes = {
        k: (*x["image/format"], *x["image/width"], *x["image/height"]) for k, x in records.items()
    }
    assert shapes["a/photo.jpg"] == (b"jpeg", 100, 60)
    assert shapes["a/grey.png"] == (b"png", 60, 80)
    expected = Image.open(io.BytesIO(MIXED["a/photo.jpg"])).resize(
        (100, 60), Image.Resampling.BILINEAR
    )
    ours = tf.io.decode_jpeg(records["a/photo.jpg"]["image/encoded"][0]).numpy()
    assert np.abs(ours.astype(int) - np.asarray(expected)).mean() < 4


@pytest.mark.parametrize("encoding", ["original", "jpeg", "png"])
@pytest.mark.parametrize("channels", [1, 3])
def test_encodings_and_channels(mixed, encoding, channels):
    for record in mixed(image_encoding=encoding, channels=channels).values():
        [encoded] = record["image/encoded"]
        assert Image.open(io.BytesIO(encoded)).format.lower().encode() == record["image/format"][0]
        assert encoding in ("original", record["image/format"][0].decode())
        assert tf.io.decode_image(encoded).shape[2] == channels == record["image/channels"][0]


def test_jpeg_quality_applies_only_to_what_is_encoded_again(mixed):
    low, high = (mixed(image_encoding="jpeg", jpeg_quality=x) for x in (10, 95))
    assert low["a/photo.jpg"]["image/encoded"] == [MIXED["a/photo.jpg"]]
    assert len(low["a/grey.png"]["image/encoded"][0]) < len(high["a/grey.png"]["image/encoded"][0])


def test_an_existing_raw_reader_works_unchanged(tmp_path):
    keys = "image/encoded=img_raw,image/class/label=label"
    keys += ",image/width=img_width,image/height=img_height"
    convert(
        "classification",
        write(tmp_path / "in", MIXED),
        tmp_path / "out",
        image_encoding="raw",
        rename_keys=keys,
    )
    spec = {
        key: tf.io.FixedLenFeature([], tf.int64) for key in ("label", "img_width", "img_height")
    }
    spec |= {key: tf.io.FixedLenFeature([], tf.string) for key in ("img_raw", "image/filename")}
    differences = []
    for raw in tf.data.TFRecordDataset(list(map(str, (tmp_path / "out").glob("train-*")))):
        record = tf.io.parse_single_example(raw, spec)
        shape = [record["img_height"], record["img_width"], 3]
        image = tf.reshape(tf.io.decode_raw(record["img_raw"], tf.uint8), shape).numpy()
        original = MIXED[record["image/filename"].numpy().decode()]
        expected = tf.io.decode_jpeg(original, channels=3, dct_method="INTEGER_ACCURATE").numpy()
        differences.append(np.abs(image.astype(int) - expected).max())
    assert len(differences) == len(MIXED)
    assert max(differences) <= 1


def test_identical_images_share_a_split(tmp_path):
    files = {f"{name}/{seed}.jpg": picture(seed) for name in "ab" for seed in range(20)}
    options = {"split_ratios": "train=0.5,valid=0.5"}
    convert("classification", write(tmp_path / "in", files), tmp_path / "0", **options)
    convert("classification", tmp_path / "in", tmp_path / "1", split_seed=1, **options)
    val = by_filename(tmp_path / "0", "val").keys()
    assert {name.replace("a/", "b/") for name in val} <= val
    assert len(val) == 2 * len({name[2:] for name in val})
    assert val != by_filename(tmp_path / "1", "val").keys()


def test_ratios_divide_only_train(tmp_path):
    files = {
        f"{top}/{k}": x for top, n in (("train", 20), ("test", 2)) for k, x in voc_files(n).items()
    }
    source = write(tmp_path / "in", files)
    convert("voc", source, tmp_path / "out", split_ratios="train=0.5,val=0.5")
    assert len(read_records(tmp_path / "out", "test")) == 2
    with pytest.raises(DatasetError, match="names test, which the dataset already has"):
        convert("voc", source, tmp_path / "x", split_ratios="train=0.5,test=0.5")
    with pytest.raises(DatasetError, match="val is empty"):
        convert("voc", source, tmp_path / "y", split_ratios="train=0.9999,val=0.0001")


def test_empty_shards_are_dropped_and_the_rest_renumbered(tmp_path):
    manifest = convert(
        "voc", write(tmp_path / "in", voc_files(3)), tmp_path / "out", num_shards=500
    )
    names = [shard["file"] for shard in manifest["splits"]["train"]["shards"]]
    assert names == [f"train-0000{index}-of-00003.tfrecord" for index in range(3)]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"num_shards": 0}, "--num_shards=0"),
        ({"resize": "big"}, "WxH"),
        ({"split_ratios": "train=0.5,val=0.4"}, "add up to 1"),
        ({"split_ratios": "train=0.5,all=0.5"}, "never 'all'"),
        ({"max_rejected": "0.5"}, "percentage"),
        ({"header": 1}, "not an option of voc"),
        ({"num_shard": 2}, "Did you mean --num_shards"),
        ({"drop_unlisted_classes": True}, "needs --classes"),
        ({"rename_keys": "image/nope=x"}, "no key image/nope"),
        ({"rename_keys": "image/width=image/height"}, "same key"),
    ],
)
def test_wrong_usage(tmp_path, options, says):
    with pytest.raises(UsageError, match=says):
        convert("voc", write(tmp_path / "in", voc_files(1)), tmp_path / "out", **options)
