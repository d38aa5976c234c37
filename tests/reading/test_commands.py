import gzip
import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from beam_tfrec import DatasetError, Records
from beam_tfrec.cli.main import main
from beam_tfrec.codecs import example
from beam_tfrec.codecs.tfrecord import read_file
from beam_tfrec.features.feature import Outline
from beam_tfrec.reading.sheet import draw_outlines
from tests.helpers import command, convert, picture, run, write
from tests.reading.test_load import RENAMES
from tests.reading.test_records import write_records

SHARD = "train-00001-of-00003.tfrecord"
VARIANTS = [
    {},
    {"image_encoding": "png", "compression": "gzip"},
    {"image_encoding": "raw", "rename_keys": RENAMES},
    {"image_encoding": "int64", "resize": "64x48"},
]
FOLDERS = [(split, name) for split in ("train", "val") for name in ("cat", "dog")]
SOUND = {
    "image/encoded": ("bytes", [picture()]),
    "image/width": ("int64", [64]),
    "image/height": ("int64", [48]),
    "image/object/class/text": ("bytes", [b"dog"]),
    **{f"image/object/bbox/{x}min": ("float", [0.25]) for x in "xy"},
    **{f"image/object/bbox/{x}max": ("float", [0.75]) for x in "xy"},
}


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command in this process, and returns its status and all that it printed."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["beam-tfrec", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capfd.readouterr())

    return call


def foreign(path, *changes):
    return write_records(path, [example.serialize(SOUND | change) for change in changes])


@pytest.mark.parametrize("name", ["inspect", "verify", "show"])
def test_they_start_without_tensorflow_or_beam(shapes, tmp_path, name):
    flags = ["--output", tmp_path / "a.png"] if name == "show" else []
    done = run("beam_tfrec", name, shapes(), *flags, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not {"tensorflow", "apache_beam"} & imported


def test_a_closed_pipe_is_no_error(pets):
    arguments = command("beam_tfrec", "inspect", pets())
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_inspect(cli, pets):
    status, text = cli("inspect", "--json", pets(), "--split", "val", "--records", 1)
    account = json.loads(text)
    assert status == 0
    assert account["splits"]["train"]["classes"] == {"cat": 25, "dog": 15}
    assert account["features"]["image/class/label"] == {"type": "int64", "list": False}
    [record] = account["records"]
    assert record["image/filename"] == [Records(pets(), "val")[0]["image/filename"].decode()]
    text = " ".join(cli("inspect", pets())[1].split())
    assert "train: 40 examples in 3 shards" in text
    assert "id name train val 0 cat 25 3 1 dog 15 3" in text


@pytest.mark.parametrize("count", [0, 1])
def test_zlib_compression_is_named(cli, tmp_path, count):
    path = write_records(tmp_path / "a.tfrecord", [example.serialize(SOUND)] * count, "ZLIB")
    status, printed = cli("verify", path)
    assert status == 1
    assert "compressed as ZLIB" in printed


def test_other_messages_do_not_pass_for_examples(cli, tmp_path):
    sequence = tf.train.SequenceExample()
    sequence.context.feature["clip"].int64_list.value.append(1)
    sequence.feature_lists.feature_list["frames"].feature.add().float_list.value.append(2)
    messages = [sequence.SerializeToString(), tf.io.serialize_tensor([1.0]).numpy()]
    path = write_records(tmp_path / "a.tfrecord", messages)
    assert "2 of the records are no tf.train.Example" in cli("verify", path)[1]
    account = json.loads(cli("inspect", path, "--json")[1])
    assert account["records"] == [{"clip": [1]}, {}]
    assert "only the context" in account["problems"][0]
    for number in range(2):
        with pytest.raises(DatasetError, match=f"record {number}: it is no tf.train.Example"):
            Records(path)[number]


def test_imagenets_boxes_do_not_hide_its_class(cli, tmp_path):
    record = {key: x for key, x in SOUND.items() if "/class/" not in key}
    record |= {key: (kind, x * 2) for key, (kind, x) in record.items() if "/bbox/" in key}
    record |= {"image/class/label": ("int64", [5]), "image/class/text": ("bytes", [b"ray"])}
    path = write_records(tmp_path / "train-00000-of-00001", [example.serialize(record)])
    assert json.loads(cli("inspect", path, "--json")[1])["classes"] == [{"id": 5, "name": "ray"}]
    assert "OK: checked 1 shard, 1 record, 1 image, 2 boxes" in cli("verify", path)[1]
    assert cli("show", path, "--class", "ray", "--output", tmp_path / "a.png")[0] == 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_another_tools_file(cli, data, tmp_path, pack):
    path = tmp_path / "test.record"
    path.write_bytes(pack((data / "raccoon/data/test.record").read_bytes()))
    account = json.loads(cli("inspect", tmp_path, "--json=true")[1])
    split = account["splits"]["test"]
    assert (split["examples"], split["estimated"], split["classes"]) == (40, False, {"raccoon": 44})
    assert account["classes"] == [{"id": 1, "name": "raccoon"}]
    status, text = cli("verify", path)
    assert status == 0
    assert "OK: checked 1 shard, 40 records, 40 images, 44 boxes" in text
    status, text = cli("show", path, "--class", "raccoon", "--output", tmp_path / "a.png")
    assert status == 0
    assert "Wrote 16 samples" in text


@pytest.mark.parametrize(("count", "estimated"), [(10_000, False), (300_000, True)])
def test_inspect_estimates_what_it_would_take_long_to_count(cli, tmp_path, count, estimated):
    path = write_records(tmp_path / "a.tfrecord", [example.serialize({"x": ("float", [math.nan])})])
    path.write_bytes(path.read_bytes() * count)
    split = json.loads(cli("inspect", path, "--json")[1])["splits"]["train"]
    assert (split["estimated"], split["examples"]) == (estimated, count)
    assert split["examples_read"] < 5000
    assert (f"about {count:,} examples" in cli("inspect", path)[1]) == estimated


def test_files_that_name_no_split_stay_out_of_train(tmp_path):
    foreign(tmp_path / "train.record", {})
    foreign(tmp_path / "eval.record", {}, {})
    assert (len(Records(tmp_path)), len(Records(tmp_path, "other"))) == (1, 2)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_verify_passes_what_we_write(cli, shapes, options):
    expected = "OK: checked 1 shard, 4 records, 4 images, 5 boxes.\n"
    assert cli("verify", shapes(**options)) == (0, expected)


def _flip_a_byte_of_record_2(folder):
    offset = int((folder / "index" / SHARD).with_suffix(".idx").read_text().split()[4])
    data = bytearray((folder / SHARD).read_bytes())
    data[offset + 50] ^= 1
    (folder / SHARD).write_bytes(data)


def _cut(folder, keep):
    (folder / SHARD).write_bytes((folder / SHARD).read_bytes()[:keep])


def _cut_after_record_0(folder):
    _cut(folder, int((folder / "index" / SHARD).with_suffix(".idx").read_text().split()[1]))


def _reverse(folder):
    write_records(folder / SHARD, list(read_file(str(folder / SHARD)))[::-1])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_flip_a_byte_of_record_2, f"{SHARD}, record 2: its data fails its checksum"),
        (lambda x: _cut(x, 100), f"{SHARD}, record 0: the file is cut short"),
        (_cut_after_record_0, f"{SHARD} ends after 1 record,"),
        (_reverse, f"{SHARD} is not the file that the manifest describes"),
        (lambda x: (x / SHARD).unlink(), f"{SHARD} is missing"),
        (lambda x: shutil.copy(x / SHARD, x / "train-old"), "train-old is a stray"),
        (lambda x: (x / "classes.txt").unlink(), "classes.txt is missing"),
        (lambda x: shutil.rmtree(x / "index"), "train-00001-of-00003.idx"),
        (lambda x: (x / "manifest.json").write_text("{"), "its dataset is not complete"),
    ],
)
def test_verify_finds_damage(cli, own_pets, damage, message):
    damage(own_pets)
    status, text = cli("verify", own_pets)
    assert status == 1
    assert message in text


def test_verify_finds_a_missing_shard_by_the_others_names(cli, pets, tmp_path):
    for shard in pets().glob("*.tfrecord"):
        shutil.copy(shard, tmp_path)
    assert cli("verify", tmp_path)[0] == 0
    (tmp_path / SHARD).unlink()
    status, text = cli("verify", tmp_path)
    assert status == 1
    assert "train-*-of-00003.tfrecord: there are 2 of these shards" in text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image/encoded": ("bytes", [picture()[:-200]])}, "the image cannot be decoded"),
        ({"image/width": ("int64", [65])}, "the image is 64x48, and the record says 65x48"),
        ({"image/object/bbox/xmax": ("float", [48])}, "box 0 has no area or is not within"),
        ({"image/object/bbox/ymin": ("float", [math.nan])}, "box 0 has no area or is not within"),
        ({"image/object/bbox/ymin": ("float", [])}, "its lists of edges"),
        ({"image/object/mask": ("bytes", [picture(0, (8, 8), "PNG")])}, "a mask is 8x8"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_verify_finds_bad_content(cli, tmp_path, change, message):
    path = foreign(tmp_path / "a.record", {}, change, {})
    status, text = cli("verify", path)
    assert status == 1
    assert f"a.record, record 1: {message}" in text
    assert "1 problem: checked 1 shard, 3 records" in text


def test_records_that_are_no_examples(cli, tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [b"some text"] * 2)
    status, text = cli("verify", path)
    assert (status, "2 of the records are no tf.train.Example" in text) == (0, True)
    assert "2 examples" in cli("inspect", path)[1]
    assert cli("show", path) == (1, f"Error: {path} has no record with an image.\n")


VALUES = st.one_of(
    st.tuples(st.just("bytes"), st.lists(st.binary() | st.just(b"raw") | st.just(picture()))),
    st.tuples(st.just("float"), st.lists(st.floats(width=32))),
    st.tuples(st.just("int64"), st.lists(st.integers(-(2**63), 2**63 - 1))),
)
KEYS = [*SOUND, "image/format", "image/filename", "image/object/class/label", "image/object/mask"]


@settings(max_examples=60)
@given(change=st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=4))
def test_fuzz_any_features_get_an_answer_in_plain_text(cli, tmp_path, change):
    path = foreign(tmp_path / "a.record", change)
    for arguments in (["inspect"], ["verify"], ["show", "--output", tmp_path / "a.png"]):
        status, text = cli(*arguments, path)
        assert status in (0, 1)
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("options", VARIANTS[:3], ids=str)
def test_show_draws_the_box_and_the_mask_on_their_object(cli, shapes, tmp_path, options):
    sheet = tmp_path / "a.png"
    assert cli("show", shapes(**options), "--filename", "large", "--output", sheet)[0] == 0
    # 640x400 is drawn at 400x250, on the floor of a cell of 400x400 that starts at 8, 8.
    drawn = np.asarray(Image.open(sheet), int)[158:408, 8:408]
    outline, inside, outside = drawn[125, 100], drawn[125, 200], drawn[125, 90]
    assert outline.max() == 255
    assert (drawn[125, 299] == outline).all()
    assert outside.max() < 10
    tinted = np.array([0, 255, 0]) * 0.57 + outline * 0.43
    np.testing.assert_allclose(inside, tinted, atol=5)
    assert (drawn[34:48, 100:140].max(axis=-1) < 60).sum() > 20  # the name, in black


def test_show_chooses(cli, shapes, pets, tmp_path):
    def shown(*arguments):
        lines = cli("show", *arguments, "--output", tmp_path / "a.png")[1].splitlines()
        return sorted(line.split()[3] for line in lines[:-1])

    assert shown(shapes()) == ["empty.png", "large.jpg", "tall.png", "wide.png"]
    assert shown(shapes(), "--class", "蓝色") == ["tall.png", "wide.png"]
    assert shown(shapes(), "--class", 7, "--filename", "*.png") == ["wide.png"]
    assert len(shown(pets(), "--split", "val", "--class", "dog")) == 3
    assert len(shown(pets(image_encoding="int64"), "--count", 5)) == 5


def test_no_name_covers_a_small_box():
    corners = [(x, y) for x in range(0, 400, 40) for y in (0, 30, 60, 300)]
    boxes = [
        Outline((x / 399, y / 399, (x + 9) / 399, (y + 9) / 399), "cell", 1) for x, y in corners
    ]
    draw_outlines(drawn := Image.new("RGB", (400, 400), "grey"), boxes)
    assert all((np.asarray(drawn)[y : y + 10, x : x + 10] == 128).all() for x, y in corners)
    assert (np.asarray(drawn).max(axis=-1) < 60).sum() > 100  # names, where there is room


def test_show_draws_the_samples_of_a_finding_and_pairs_side_by_side(cli, tmp_path):
    files = {
        f"{x}/{y}/{n}.jpg": picture(9 * k + n) for k, (x, y) in enumerate(FOLDERS) for n in range(3)
    }
    files |= {"val/dog/0.jpg": files["train/dog/1.jpg"], "val/cat/2.jpg": files["train/cat/0.jpg"]}
    files |= {"val/dog/1.jpg": picture(99, format="BMP"), "val/dog/bad.jpg": b""}
    convert("classification", write(tmp_path / "in", files), out := tmp_path / "out")

    def shown(*arguments):
        status, text = cli("show", out, "--output", tmp_path / "a.png", "--finding", *arguments)
        assert status == 0, text
        rows = (line.split() for line in text.splitlines()[:-1])
        return [f"{x[0].partition('-')[0]}/{x[4]}/{x[3].rpartition('/')[2]}" for x in rows]

    dogs, cats = ["train/dog/1.jpg", "val/dog/0.jpg"], ["train/cat/0.jpg", "val/cat/2.jpg"]
    assert shown("image_converted") == ["val/dog/1.jpg"]
    assert shown("duplicate_across_splits") in (dogs + cats, cats + dogs)
    assert shown("duplicate_across_splits", "--count", 3) in (dogs, cats)
    assert shown("duplicate_across_splits", "--split", "val", "--class", "dog") == dogs
    sheet = np.asarray(Image.open(tmp_path / "a.png"))
    assert (sheet[8:408, 8:408] == sheet[8:408, 416:816]).all()
    status, text = cli("show", out, "--finding", "image_damaged")
    assert (status, "names a record" in text) == (1, True)


def test_every_kind_of_image_is_verified_and_shown(cli, odd_images, tmp_path):
    count = len(Records(odd_images()))
    expected = f"OK: checked 1 shard, {count} records, {count} images.\n"
    assert cli("verify", odd_images()) == (0, expected)
    status, text = cli("show", odd_images(), "--count", 400, "--output", tmp_path / "a.png")
    assert (status, f"Wrote {count} samples" in text) == (0, True)


@pytest.mark.parametrize("raw", [False, True])
def test_show_knows_the_keys_of_tensorflows_tutorials(cli, tmp_path, raw):
    image = bytes([200]) * 48 * 64 if raw else picture()
    features = {"image_raw": ("bytes", [image]), "label": ("int64", [4])}
    features |= {"width": ("int64", [64]), "height": ("int64", [48])}
    path = write_records(tmp_path / "a.tfrecords", [example.serialize(features)])
    assert cli("show", path, "--class", 4, "--output", tmp_path / "a.png")[0] == 0
    assert "1 image" in cli("verify", path)[1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["show", "--class", "cow"], 2, "The classes are cat, dog"),
        (["show", "--finding", "box_tiny"], 2, "has no finding 'box_tiny'"),
        (["show", "--filename", "none"], 1, "no record with an image that matches"),
        (["show", "--output", "manifest.json"], 2, "a .png file"),
        (["show", "--count", "0"], 2, "from 1 to"),
        (["inspect", "--split", "test"], 2, "It has train, val"),
        (["inspect", "--jsn"], 2, "--jsn"),
        (["verify", "nowhere"], 1, "There is nothing at"),
    ],
)
def test_mistakes(cli, pets, arguments, status, message):
    found, text = cli(*arguments, pets())
    assert found == status
    assert message in text
