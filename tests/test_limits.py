"""Input past a limit is refused in little memory and time, and damage never crashes a parser."""

import contextlib
import gzip
import pickle
import resource
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_tfrec import DatasetError, limits, storage
from beam_tfrec.formats.cifar.batches import parse_batch
from beam_tfrec.formats.mnist import parse_idx
from beam_tfrec.formats.shared.class_lists import read_classes
from beam_tfrec.formats.source import Source, new_tree
from beam_tfrec.model import File
from beam_tfrec.options import Options
from tests import datasets
from tests.helpers import picture, read_issues, run, voc_files, write, xml
from tests.huge_images import small_files_of_huge_images


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)


def run_capped(format, source, output, *flags):
    flags = ("--input", source, "--output", output, "--direct_num_workers=1", *flags)
    result = run(f"pipelines.{format}", *flags, preexec_fn=capped)
    assert "Traceback" not in result.stderr
    return result


def sparse(path, size):
    with path.open("ab") as file:
        file.truncate(size)


def test_oversized_samples_are_rejected_unread(tmp_path):
    jpeg = picture()
    frame = jpeg.index(b"\xff\xc0") + 5
    png = picture(format="PNG")
    header = b"IHDR" + struct.pack(">II", 2**31 - 1, 1) + png[24:29]
    files = voc_files(7) | {
        "JPEGImages/0000.jpg": jpeg[:frame] + b"\xff\xdc" * 2 + jpeg[frame + 4 :],
        "JPEGImages/0001.jpg": png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:],
        "JPEGImages/0002.jpg": b"GIF89a" + b"\xff" * 4 + picture(format="GIF")[10:],
        "Annotations/0005.xml": xml("0005.jpg", [("dog", 1, 1, 9, 9)] * (limits.OBJECTS + 1)),
    }
    source = write(tmp_path / "in", files)
    sparse(source / "JPEGImages/0003.jpg", 50 << 30)
    sparse(source / "Annotations/0004.xml", 50 << 30)
    assert run_capped("voc", source, tmp_path / "out", "--max_rejected=6").returncode == 0
    issues = read_issues(tmp_path / "out")
    assert [x["code"] for x in issues] == ["annotation_too_large"] * 2 + ["image_too_large"] * 4
    assert all("limit" in issue["message"] for issue in issues)


def test_small_files_of_huge_images_are_rejected_in_little_memory(tmp_path):
    huge = {f"JPEGImages/{x:04d}.jpg": data for x, data in enumerate(small_files_of_huge_images())}
    source = write(tmp_path / "in", voc_files(len(huge) + 1) | huge)
    flags = "--image_encoding=png", f"--max_rejected={len(huge)}"
    assert run_capped("voc", source, tmp_path / "out", *flags).returncode == 0
    assert len(read_issues(tmp_path / "out")) == len(huge)


@pytest.mark.parametrize(
    ("format", "name", "content", "size", "says"),
    [
        ("coco", "instances.json", b"{", 50 << 30, "the limit is"),
        (
            "mnist",
            "train-images-idx3-ubyte.gz",
            struct.pack(">4I", 0x803, 2**31, 99, 99),
            0,
            "the limit is",
        ),
        (
            "mnist",
            "train-images-idx3-ubyte.gz",
            struct.pack(">4I", 0x803, 10**7, 28, 28),
            0,
            "cut short",
        ),
        (
            "mnist",
            "train-images-idx3-ubyte.gz",
            gzip.compress(struct.pack(">4I", 0x803, 2, 28, 28))
            + gzip.compress(bytes(1 << 24)) * 200,
            0,
            "too long",
        ),
        ("cifar", "test_batch", b"\x80\x04Nr\xff\xff\xff\xff.", 0, "no dictionary"),
        (
            "cifar",
            "test_batch",
            b"\x80\x05\x96" + (1 << 40).to_bytes(8, "little"),
            0,
            "not a whole",
        ),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_oversized_files_are_refused(tmp_path, format, name, content, size, says):
    source = write(tmp_path / "in", datasets.mnist(2) | {name: content, "a.jpg": picture()})
    sparse(source / name, size or len(content))
    result = run_capped(format, source, tmp_path / "out")
    assert result.returncode == 1
    assert name in result.stderr
    assert says in result.stderr


@st.composite
def damaged(draw, *originals):
    data = bytearray(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        noise = st.binary(max_size=4) | st.text("0123456789.,-e{}'\" \n", max_size=4).map(
            str.encode
        )
        data[start : start + draw(st.integers(0, 4))] = draw(noise)
    return bytes(data)


def as_file(folder, name, data):
    return File(str(write(folder, {name: data}) / name), name, len(data))


IDX = datasets.idx(np.arange(24, dtype=np.uint8).reshape(2, 3, 4))
BATCH = {"data": np.zeros((2, 12), np.uint8), "labels": [0, 1], "image_sizes": [(2, 2)] * 2}


@settings(max_examples=300)
@given(damaged(IDX, gzip.compress(IDX, mtime=0)))
def test_damaged_idx(data):
    with contextlib.suppress(DatasetError):
        shape, values = parse_idx(data, "x", 3)
        assert len(values) == np.prod(shape)


@settings(max_examples=300)
@given(damaged(*(pickle.dumps(BATCH, protocol) for protocol in (2, 4, 5))))
def test_damaged_cifar(data):
    with contextlib.suppress(DatasetError):
        assert all(record.planes.shape[0] == 3 for record in parse_batch(data, "x"))


@settings(max_examples=300)
@given(damaged(b"item { id: 1 name: 'dog' }\nitem { id: 2 name: \"c\\141t\" }"))
def test_damaged_label_map(tmp_path, data):
    with contextlib.suppress(DatasetError):
        entries = read_classes(as_file(tmp_path, "x.pbtxt", data), "detection").entries
        assert len(dict(entries)) == len(entries) > 0


@pytest.mark.parametrize(
    ("format", "name", "original"),
    [
        ("yolo", "a.txt", b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9"),
        ("voc", "a.xml", xml().encode()),
    ],
    ids=["yolo", "voc"],
)
def test_a_damaged_label_file_gives_finite_boxes_or_a_finding(tmp_path, format, name, original):
    folder, options = str(write(tmp_path, {name: original, "a.jpg": picture()})), Options(format)
    tree = new_tree(folder, None, options)
    for file in storage.walk(folder):
        tree.add(file)
    parse = Source(tree, None, options).format.parse

    @settings(max_examples=300)
    @given(damaged(original))
    def check(data):
        *_, last = parse(as_file(tmp_path, name, data))
        sample = getattr(last, "sample", last)
        assert sample.fate or all(
            np.isfinite([x.xmin, x.ymin, x.xmax, x.ymax]).all() for x in sample.boxes
        )

    check()
