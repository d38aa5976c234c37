"""Near-duplicates and odd images."""

import gzip
import io
import struct

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image, ImageDraw, ImageFilter, ImageFont

import beam_tfrec
from beam_tfrec import folder, storage
from beam_tfrec.engine import publish
from beam_tfrec.model import Sample
from beam_tfrec.options import Options
from beam_tfrec.quality import bins, confirming, search
from beam_tfrec.quality.signatures import Signature
from beam_tfrec.quality.survey import signature_of
from beam_tfrec.transforms.near_duplicates import FindNearDuplicates
from beam_tfrec.transforms.workers import Workers
from tests.helpers import convert, dataset_bytes, read_issues, write

SPLITS, CLASSES = "near_duplicate_across_splits", "near_duplicate_across_classes"


def photo(seed, size=(200, 150)):
    """Soft shades behind shapes with crisp edges."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(30, 226, (4, 5, 3), np.uint8)).resize(size)
    for x, y, grey in rng.random((8, 3)):
        box = np.array([x, y, x + 0.15, y + 0.2]) * (size * 2)
        ImageDraw.Draw(image).rectangle(box.tolist(), (255 * round(grey),) * 3)
    return image


def saved(image, format="JPEG", **options):
    encoded = io.BytesIO()
    image.save(encoded, format, **{"quality": 90} | options)
    return encoded.getvalue()


def sound(count=24):
    return {
        f"{'val' if x % 3 == 2 else 'train'}/{('cat', 'dog')[x % 2]}/{x}.jpg": saved(photo(x))
        for x in range(count)
    }


def with_copies():
    upright = Image.Exif()
    upright[0x0112] = 6
    return sound() | {
        "val/cat/resaved.jpg": saved(photo(0), quality=60),
        "val/cat/half.jpg": saved(photo(4).resize((100, 75)), quality=60),
        "val/cat/double.jpg": saved(photo(6).resize((400, 300))),
        "val/cat/stretched.jpg": saved(photo(10).resize((161, 161))),
        "val/cat/lossless.png": saved(photo(12), "PNG"),
        "val/cat/web.webp": saved(photo(16), "WEBP"),
        "val/cat/grey.jpg": saved(photo(18).convert("L")),
        "val/cat/turned.jpg": saved(photo(22).rotate(90, expand=True), exif=upright),
    }


def lines(output, prefix=""):
    return [x for x in read_issues(output) if x["code"].startswith(prefix)]


def codes(output):
    return {(x["source"], x["code"]) for x in lines(output) if x["action"] == "noted"}


@pytest.fixture
def thumbnails(monkeypatch):
    """Those of findings that the report is given."""
    given, render = [], publish.render_report

    def watched(run, tally, *more):
        given[:] = [x for x in tally.thumbnails if x.code]
        return render(run, tally, *more)

    monkeypatch.setattr(publish, "render_report", watched)
    return given


@pytest.mark.parametrize("options", [{}, {"resize": "96x96"}, {"channels": 1}])
def test_each_kind_of_copy_is_named_with_its_original(tmp_path, options):
    convert("classification", write(tmp_path / "in", with_copies()), tmp_path / "out", **options)
    originals = {"resaved.jpg": 0, "half.jpg": 4, "double.jpg": 6, "stretched.jpg": 10}
    originals |= {"lossless.png": 12, "web.webp": 16, "grey.jpg": 18, "turned.jpg": 22}
    assert codes(tmp_path / "out") == {(f"val/cat/{name}", SPLITS) for name in originals}
    for line in lines(tmp_path / "out", SPLITS):
        assert f"train/cat/{originals[line['source'][8:]]}.jpg" in line["message"]
        assert [x["split"] for x in line["records"]] == ["train", "val"]


def test_copies_across_classes_and_equal_bytes_keep_their_own_codes(tmp_path, thumbnails):
    files = sound() | {
        "train/dog/mislabelled.jpg": saved(photo(0), quality=60),
        "train/cat/harmless.jpg": saved(photo(4), quality=60),
        "val/cat/equal.jpg": saved(photo(6)),
    }
    convert("classification", write(tmp_path / "in", files), tmp_path / "out")
    exact, near = sorted(lines(tmp_path / "out"), key=lambda x: x["code"])
    assert (exact["source"], exact["code"]) == ("val/cat/equal.jpg", "duplicate_across_splits")
    assert near["code"] == CLASSES
    assert {x.code: {x.filename, x.partner.filename} for x in thumbnails} == {
        "duplicate_across_splits": {"train/cat/6.jpg", "val/cat/equal.jpg"},
        CLASSES: {"train/cat/0.jpg", "train/dog/mislabelled.jpg"},
    }


def test_pictures_that_differ_in_a_detail_or_a_colour_are_not_copies(tmp_path):
    def board(letter):
        image = photo(99, (640, 480))
        draw = ImageDraw.Draw(image)
        draw.rectangle((300, 200, 330, 230), "white")
        draw.text((306, 203), letter, "black", ImageFont.load_default(20))
        return saved(image)

    def light(colour):
        image = Image.new("RGB", (160, 160))
        ImageDraw.Draw(image).ellipse((30, 30, 130, 130), colour)
        return saved(image)

    files = {"train/cat/b.jpg": board("b"), "val/cat/d.jpg": board("d")}
    files |= {"train/dog/red.jpg": light((255, 0, 0)), "val/dog/green.jpg": light((0, 132, 0))}
    convert("classification", write(tmp_path / "in", sound() | files), tmp_path / "out")
    assert not lines(tmp_path / "out", "near")


def odd_images():
    return {
        "image_blank": Image.new("RGB", (200, 150), (90, 120, 30)),
        "image_dark": photo(50).point(lambda x: x // 12),
        "image_bright": photo(51).point(lambda x: 235 + x // 13),
        "image_blurred": photo(52).filter(ImageFilter.GaussianBlur(4)),
        "image_tiny": photo(53, (20, 15)),
        "image_odd_shape": photo(54, (900, 60)),
    }


def test_odd_images_are_noted_and_pictured(tmp_path, thumbnails):
    odd = {f"train/cat/{code}.jpg": saved(image) for code, image in odd_images().items()}
    source = write(tmp_path / "in", sound() | odd)
    convert("classification", source, tmp_path / "out", resize=128)
    expected = {(f"train/cat/{code}.jpg", code) for code in odd_images()}
    assert codes(tmp_path / "out") == expected
    assert {(x.filename, x.code) for x in thumbnails} == expected


def test_the_header_check_finds_only_what_needs_no_pixels(tmp_path):
    odd = {f"train/cat/{code}.jpg": saved(image) for code, image in odd_images().items()}
    source = write(tmp_path / "in", with_copies() | odd)
    convert("classification", source, tmp_path / "out", image_check="header")
    assert {code for _, code in codes(tmp_path / "out")} == {"image_tiny", "image_odd_shape"}


def test_what_a_whole_dataset_is_like_is_not_odd(tmp_path):
    files = {
        f"{('cat', 'dog')[x % 2]}/{x}.png": saved(
            photo(x, (60, 10)).point(lambda x: x // 12), "PNG"
        )
        for x in range(20)
    }
    convert("classification", write(tmp_path / "in", files), tmp_path / "out")
    assert not lines(tmp_path / "out")


def test_packed_images_are_compared_and_pictured(tmp_path, thumbnails):
    digits = np.array([photo(x, (28, 28)).convert("L") for x in range(40)])
    digits[39] = Image.open(io.BytesIO(saved(Image.fromarray(digits[1]), quality=60)))
    files = {}
    for name, own in ("train", digits[:30]), ("t10k", digits[30:]):
        head = struct.pack(">4I", 0x803, *own.shape)
        files[f"{name}-images-idx3-ubyte.gz"] = gzip.compress(head + own.tobytes())
        labels = struct.pack(">2I", 0x801, len(own)) + b"\0\1" * (len(own) // 2)
        files[f"{name}-labels-idx1-ubyte.gz"] = gzip.compress(labels)
    convert("mnist", write(tmp_path / "in", files), tmp_path / "out", check_only=True)
    [pair] = thumbnails
    assert (pair.code, pair.split, pair.partner.split) == (SPLITS, "train", "test")
    shown = np.asarray(Image.open(io.BytesIO(pair.partner.jpeg)).convert("L"), int)
    assert np.abs(shown - digits[39]).mean() < 8


def test_findings_and_report_are_equal_for_any_workers_and_after_resuming(tmp_path):
    source = write(
        tmp_path / "in", with_copies() | {"val/dog/x.png": saved(odd_images()["image_dark"], "PNG")}
    )
    convert("classification", source, tmp_path / "one")
    convert("classification", source, tmp_path / "three", direct_num_workers=3)
    expected = dataset_bytes(tmp_path / "one")
    assert len(codes(tmp_path / "one")) == 9
    assert dataset_bytes(tmp_path / "three") == expected
    with beam.Pipeline(FnApiRunner()) as pipeline:
        read = pipeline | beam_tfrec.ReadSamples("classification", input=source)
        read.samples | beam_tfrec.WriteDataset(tmp_path / "stock")
    assert lines(tmp_path / "stock") == lines(tmp_path / "one")

    [kept] = (tmp_path / "one").glob("val-*.tfrecord")
    written = kept.stat().st_mtime_ns
    next((tmp_path / "one").glob("train-*.tfrecord")).unlink()
    (tmp_path / "one" / folder.ISSUES).unlink()
    convert("classification", source, tmp_path / "one")
    assert kept.stat().st_mtime_ns == written
    assert dataset_bytes(tmp_path / "one") == expected


def test_the_transform_pairs_any_payloads(tmp_path):
    files = {"a.jpg": saved(photo(1)), "b.png": saved(photo(1), "PNG"), "c.jpg": saved(photo(2))}
    write(tmp_path, files | {"d.jpg": b"\xff\xd8\xff", "e.jpg": saved(odd_images()["image_blank"])})
    options = Options(image_check="header")
    a, b, c, damaged, blank = (
        signature_of(Sample(x.name, file=storage.stat(str(x))), options)
        for x in sorted(tmp_path.iterdir())
    )
    assert damaged is blank is None
    with beam.Pipeline(FnApiRunner()) as pipeline:
        entries = pipeline | beam.Create([[(a, "z")], [], [(b, "y"), (c, "x")]])
        pairs = entries | FindNearDuplicates(Workers(), str) | beam.FlatMap() | beam.Distinct()
        assert_that(pairs, equal_to([("y", "z")]))


def entries_of(grids):
    grids = np.clip(grids, 0, 255).astype(np.uint8)
    return [
        (Signature(grid.tobytes(), (640, 480), 480, 200, number, None), number)
        for number, grid in enumerate(grids)
    ]


def pairs_of(entries, buckets, groups=None):
    return {
        pair[:2]
        for bucket, own in bins.by_bucket(entries, buckets)
        for pair in search.copies(own, bucket, buckets, groups)
    }


def test_no_bucket_holds_much_and_their_number_changes_nothing():
    rng = np.random.default_rng(0)
    originals = rng.integers(0, 256, (2000, 4, 4)).repeat(4, 1).repeat(4, 2).reshape(-1, 256)
    entries = entries_of(np.concatenate([originals, originals + rng.integers(-1, 3, (2000, 256))]))
    assert max(len(own) for _, own in bins.by_bucket(entries, 128)) < len(entries) / 20
    for buckets in 1, 7, 128:
        assert pairs_of(entries, buckets) == {(x, x + 2000) for x in range(2000)}


@pytest.mark.parametrize("noise", [0, 1])
def test_frames_of_a_still_video_take_linear_work_and_one_is_left(monkeypatch, noise):
    compared = []

    def counted(contrast, *more):
        compared.append(len(contrast))
        return confirming.tolerance(contrast, *more)

    monkeypatch.setattr(search, "tolerance", counted)
    monkeypatch.setattr(search, "_NEIGHBOURS", 32)
    rng = np.random.default_rng(1)
    frames = rng.integers(20, 200, 256) + rng.integers(0, noise + 1, (1500, 256))
    assert {copy for _, copy in pairs_of(entries_of(frames), 4)} == set(range(1, 1500))
    assert sum(compared) < 40 * len(frames)
    leaks = pairs_of(entries_of(frames), 4, lambda number: [number < 1200])
    assert {copy for _, copy in leaks} == set(range(1200, 1500))


def test_dropping_the_greater_of_each_pair_leaves_no_pair():
    rng = np.random.default_rng(2)
    drifting = rng.integers(60, 200, 256) + np.cumsum(rng.normal(0, 0.4, (1500, 256)), 0)
    entries = entries_of(rng.permutation(drifting))
    dropped = {copy for _, copy in pairs_of(entries, 4)}
    assert 500 < len(dropped) < 1499
    left = [entry for entry in entries if entry[1] not in dropped]
    assert not pairs_of(left, 4, lambda number: (number % 2, number % 3))
