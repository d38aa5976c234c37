"""Converting an export gives the same images and annotations."""

import io
import json
import random

import numpy as np
import pytest
from PIL import Image

import beam_tfrec
from beam_tfrec import Box, DatasetError, OutputError, Records, Sample
from tests.helpers import convert, picture, run, voc_files, write

NAMES = (
    "a.jpg",
    "A.JPG",
    "a.png",
    "../../a.jpg",
    "/x/b",
    "c:\\d\\e.jpg",
    "..",
    "._f.jpg",
    "é ü.jpg",
    "n" * 300,
)
CLASSES = ("cat", "Cat", "train", "a/b", "..", "007", "traffic light", 'it\'s "é"', "images")
_NEW_IN_EACH = ("image/filename", "image/source_id", "image/original_id")


def as_png(array):
    Image.fromarray(array).save(encoded := io.BytesIO(), "PNG")
    return encoded.getvalue()


def box(rng, size, classes, *, masks, points):
    (left, right), (top, bottom) = (sorted(rng.sample(range(0, 4 * x + 1, 5), 2)) for x in size)
    plane = np.random.default_rng(rng.randrange(99)).integers(0, 2, size[::-1], np.uint8)
    dots = ((rng.uniform(1, size[0]), rng.uniform(1, size[1]), rng.randrange(3)) for _ in points)
    return Box(
        rng.choice(classes),
        *(edge / 4 for edge in (left, top, right, bottom)),
        difficult=rng.random() < 0.3,
        truncated=rng.random() < 0.3,
        view=rng.choice(["Unspecified", "Left"]),
        crowd=rng.random() < 0.3,
        mask=as_png(plane) if masks else b"",
        keypoints=tuple(x for dot in dots for x in dot),
    )


def annotations(task, rng, size, classes):
    if task in ("boxes", "masks", "keypoints"):
        points = ("nose", "tail") if task == "keypoints" else ()
        count = rng.choice([0, 1, 2, 3, 3])
        boxes = [
            box(rng, size, classes, masks=task == "masks", points=points) for _ in range(count)
        ]
        return {"boxes": boxes, "keypoint_names": points}
    extra = {
        "code": rng.choice(["007", "1.5", "a, b\n"]),
        "label": rng.random(),
        "age": rng.choice([None, 3, 2**40]),
        "points": [rng.random() for _ in range(rng.randrange(3))],
    }
    return {
        "label": {"label": rng.choice(classes), "extra": extra},
        "labels": {"labels": rng.sample(classes, rng.randrange(len(classes) + 1))},
        "columns": {"extra": extra},
        "nothing": {},
    }[task]


def samples(task, rng):
    classes = rng.sample(CLASSES, rng.randint(1, 5))
    for split in ("train", *rng.sample(["val", "test", "fold_1"], rng.randrange(3))):
        for _ in range(8):
            size = rng.randint(16, 40), rng.randint(16, 40)
            image = picture(rng.randrange(10**6), size, rng.choice(["JPEG", "PNG"]))
            own = annotations(task, rng, size, classes)
            yield Sample("x", filename=rng.choice(NAMES), image=image, splits=[split], **own)


def content(output, manifest):
    def plain(record):
        kept = (item for item in record.items() if item[0] not in _NEW_IN_EACH)
        return {key: x.tolist() if isinstance(x, np.ndarray) else x for key, x in kept}

    return (
        manifest["task"],
        manifest["classes"],
        {
            split: sorted(map(plain, Records(output, split)), key=repr)
            for split in manifest["splits"]
        },
    )


def assert_round_trip(first, manifest, **options):
    result = beam_tfrec.export(first, first.parent / "files")
    counts = {name: split["examples"] for name, split in manifest["splits"].items()}
    assert result == {"splits": counts, "left_out": []}
    assert {x.name for x in first.parent.iterdir()} <= {"in", first.name, "files"}
    again = convert(None, first.parent / "files", first.parent / "again", **options)
    assert content(first.parent / "again", again) == content(first, manifest)
    changes = {code for code, x in again["findings"].items() if x["action"] != "noted"}
    assert changes <= {"column_narrowed"}  # as any float32 in its shortest decimals is
    assert not again["files"]["unused"]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "task", ["boxes", "masks", "keypoints", "label", "labels", "columns", "nothing"]
)
def test_converting_an_export_gives_the_same_dataset(tmp_path, task, seed):
    made = list(samples(task, random.Random(f"{task}{seed}")))
    manifest = beam_tfrec.write(made, output=tmp_path / "first", direct_num_workers=1)
    assert_round_trip(tmp_path / "first", manifest, masks=task == "masks")


@pytest.mark.parametrize("seed", range(2))
def test_segmentation(tmp_path, seed):
    rng, files = np.random.default_rng(seed), {"classes.txt": "sky\nroad, wet\ncar\nunused"}
    for n, split in enumerate(["train"] * 4 + ["val"] * 2):
        ids = rng.choice(np.uint8([0, 1, 2, 255]), (3, 4)).repeat(8, 0).repeat(8, 1)
        files[f"images/{split}/{n % 4}.jpg"] = picture(n, (32, 24))
        files[f"labels/{split}/{n % 4}.png"] = as_png(ids)
    manifest = convert("segmentation", write(tmp_path / "in", files), tmp_path / "first")
    assert_round_trip(tmp_path / "first", manifest)


def test_a_table(tmp_path):
    rows = [{"code": f"00{n}", "size": n / 3, "ids": list(range(n))} for n in range(5)]
    manifest = beam_tfrec.write(rows, output=tmp_path / "first", direct_num_workers=1)
    assert_round_trip(tmp_path / "first", manifest)


def test_a_tensor_keeps_its_digits_and_a_binary_column_is_left_out_of_every_row(tmp_path):
    tensor = np.array([[0.1234567890123, 1e300]])
    rows = [{"tensor": tensor, "blob": blob} for blob in (b"", b"text", b"\xff", b"more")]
    beam_tfrec.write(rows, output=tmp_path / "first", direct_num_workers=1)
    assert beam_tfrec.export(tmp_path / "first", tmp_path / "files")["left_out"] == ["blob"]
    lines = (tmp_path / "files/train.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == [{"tensor": tensor.tolist()}] * 4


def test_raw_pixels_become_pngs_in_class_folders(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7), np.uint8)
    made = [Sample("a", image=pixels, label="cat", coarse_label="pet", extra={"x": b"\xff"})]
    options = {"image_encoding": "raw", "rename_keys": "image/encoded=raw", "direct_num_workers": 1}
    beam_tfrec.write(made, output=tmp_path / "first", **options)
    left_out = beam_tfrec.export(tmp_path / "first", tmp_path / "files")["left_out"]
    assert left_out == ["image/class/coarse_label", "image/class/coarse_text", "x"]
    assert np.array_equal(Image.open(tmp_path / "files/train/cat/a.png"), pixels)


def test_the_command_writes_coco_and_refuses_a_used_folder(tmp_path):
    from pycocotools.coco import COCO

    convert("voc", write(tmp_path / "in", voc_files(3)), tmp_path / "first")
    result = run("beam_tfrec", "export", tmp_path / "first", "--output", tmp_path / "files")
    assert "Wrote 3 samples" in result.stdout
    index = COCO(tmp_path / "files/annotations/instances_train.json")
    assert [x["bbox"] for x in index.anns.values()] == [[8, 6, 24, 18]] * 3
    for image in index.imgs.values():
        name = image["file_name"]
        exported, original = tmp_path / "files/train" / name, tmp_path / "in/JPEGImages" / name
        assert exported.read_bytes() == original.read_bytes()
    (tmp_path / "used/.hidden").mkdir(parents=True)
    for output in ("files", "used", "first", "first/manifest.json"):
        with pytest.raises(OutputError, match="not empty"):
            beam_tfrec.export(tmp_path / "first", tmp_path / output)
    with pytest.raises(DatasetError, match="manifest"):
        beam_tfrec.export(tmp_path / "first/train-*", tmp_path / "new")
