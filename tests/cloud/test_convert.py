"""Whole conversions from and to the emulator."""

import gzip
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from beam_tfrec.errors import StorageError
from tests.cloud.test_storage import store_gzipped
from tests.emulator import blobs, comparable, objects, proxied, upload
from tests.helpers import (
    ROOT,
    convert,
    dataset_bytes,
    picture,
    run,
    shard_bytes,
    voc_files,
    write,
    xml,
)

FILES = voc_files(64)
SHARDS = {"num_shards": 4}


def published(output):
    return comparable({name: x for name, x in objects(output).items() if name[0] not in "._"})


def local_files(output):
    return comparable(dataset_bytes(output))


def shards(output):
    return {name: data for name, data in published(output).items() if ".tfrecord" in name}


def images_read(requests):
    return [request for request in requests if ".jpg?" in request.url]


@pytest.fixture
def fresh(tmp_path_factory):
    """The output folder of a run on local files."""

    def fresh(files=FILES, **options):
        folder = tmp_path_factory.mktemp("local")
        convert("voc", write(folder / "in", files), folder / "out", **options)
        return folder / "out"

    return fresh


@pytest.fixture
def source(bucket):
    return upload(f"{bucket}/in", FILES)


@pytest.mark.parametrize(
    "options", [{}, {"split_ratios": "train=0.7,val=0.3", "compression": "gzip"}], ids=str
)
def test_every_file_equals_that_of_a_local_run(bucket, source, fresh, options):
    convert("voc", source, f"{bucket}/out/", direct_num_workers=2, **options)
    assert published(f"{bucket}/out") == local_files(fresh(**options))
    assert blobs(f"{bucket}/out")["report.html"].content_type == "text/html"


def test_globs_and_classes(bucket, source, fresh, tmp_path):
    upload(bucket, {"names.txt": "dog\ncat\n"})
    globs = {"annotations": f"{source}/Ann*/*.xml", "images": f"{source}/JPEGImages"}
    convert("voc", None, tmp_path / "out", classes=f"{bucket}/names.txt", **globs)
    local = fresh(classes=write(tmp_path, {"names.txt": "dog\ncat\n"}) / "names.txt")
    assert shard_bytes(tmp_path / "out") == shard_bytes(local)


def test_objects_stored_with_gzip_encoding_give_the_same_shards(bucket, fresh):
    files, options = voc_files(12), {"split_ratios": "train=0.5,val=0.5"}
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        store_gzipped(f"{bucket}/in/{name}", gzip.compress(data))
    convert("voc", f"{bucket}/in", f"{bucket}/out", **options)
    assert shards(f"{bucket}/out") == shard_bytes(fresh(files, **options))


def test_large_photos_are_not_all_decoded_at_once(bucket, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = picture(size=(4000, 3000), exif=exif)
    upload(bucket, {f"{x}.jpg": photo + bytes(x) for x in range(10)})
    upload(bucket, {f"{x}.xml": xml(f"{x}.jpg", size=None) for x in range(10)})
    # A child's peak would count the memory of this process, which it starts as a copy of.
    script = """
import sys, beam_tfrec
beam_tfrec.convert("voc", input=sys.argv[1], output=sys.argv[2], direct_num_workers=1)
print(open("/proc/self/status").read())
"""
    status = subprocess.check_output([sys.executable, "-c", script, bucket, tmp_path], cwd=ROOT)
    assert int(re.search(rb"VmHWM:\s*(\d+) kB", status)[1]) < 600_000


def test_each_input_object_takes_one_request(bucket, source):
    with proxied() as requests:
        convert("voc", source, f"{bucket}/out", split_ratios="train=0.5,val=0.5")
        seen = requests()
    named = (re.search(r"/o/in/(.*)\?(alt=media)?", request.url) for request in seen)
    once = Counter((name, "alt=media") for name in FILES)
    detecting = Counter([("Annotations/0000.xml", "alt=media")])
    assert Counter(x.groups() for x in named if x) == once + detecting
    assert len({request.connection for request in seen}) < 50


def test_failing_requests_change_nothing(bucket, source, fresh):
    with proxied(delay=0.02, rate=0.05) as requests:
        manifest = convert("voc", source, f"{bucket}/out", direct_num_workers=2)
        assert {request.fault for request in requests()} == {"", "429", "503", "cut"}
    assert manifest["splits"]["train"]["rejected"] == 0
    assert published(f"{bucket}/out") == local_files(fresh())


def test_unchanged_input_is_up_to_date_without_a_read_or_a_write(bucket, source):
    before = convert("voc", source, f"{bucket}/out")
    with proxied() as requests:
        assert convert("voc", source, f"{bucket}/out") == before
        assert not images_read(requests())
        assert {request.method for request in requests()} == {"GET"}
        assert not any("tfrecord" in request.url for request in requests())


def test_a_failed_run_rejects_nothing_and_the_next_reuses_its_shards(
    bucket, source, fresh, few_retries
):
    expected = fresh(**SHARDS)
    # Which shard is written first is the runner's choice, so the fault moves until one is done.
    for name in (re.search(rb"\d{4}\.jpg", x)[0] for x in shard_bytes(expected).values()):
        with proxied(rate=1, faults=["503"], only=name.decode()), pytest.raises(StorageError):
            convert("voc", source, f"{bucket}/out", **SHARDS)
        assert not published(f"{bucket}/out")
        if any("receipts/" in x for x in blobs(f"{bucket}/out")):
            break
    with proxied() as requests:
        convert("voc", source, f"{bucket}/out", **SHARDS)
        assert 0 < len(images_read(requests())) < len(FILES) / 2
    assert published(f"{bucket}/out") == local_files(expected)


@pytest.mark.parametrize(
    "edit",
    [
        {"Annotations/0007.xml": xml("0007.jpg", [("cat", 9, 6, 32, 24)])},
        # The same size, and so the same place in the shuffle.
        {"JPEGImages/0007.jpg": picture(7).replace(b"JFIF\0\1\1", b"JFIF\0\1\2")},
    ],
    ids=["annotation", "image"],
)
def test_an_edit_rewrites_only_its_shard(bucket, source, fresh, edit):
    convert("voc", source, f"{bucket}/out", **SHARDS)
    before = blobs(f"{bucket}/out")
    upload(source, edit)
    with proxied() as requests:
        manifest = convert("voc", source, f"{bucket}/out", overwrite=True, **SHARDS)
        read = len(images_read(requests()))
    after = blobs(f"{bucket}/out")
    listed = manifest["splits"]["train"]["shards"]
    [changed] = [x for x in listed if after[x["file"]].generation != before[x["file"]].generation]
    assert read == changed["examples"]
    assert published(f"{bucket}/out") == local_files(fresh(FILES | edit, **SHARDS))


def test_a_public_buckets_cache_gives_no_stale_image_or_journal(bucket, source, fresh):
    edit = {"JPEGImages/0007.jpg": picture(1000)}
    with proxied(rate=1, faults=["stale"], only="alt=media"):
        convert("voc", source, f"{bucket}/out")
        upload(source, edit)
        convert("voc", source, f"{bucket}/out", overwrite=True)
    assert published(f"{bucket}/out") == local_files(fresh(FILES | edit))


def test_two_commands_at_once_never_mix(bucket, source, fresh):
    def command(seed):
        flags = [f"--seed={seed}", f"--num_shards={seed + 3}", "--overwrite"]
        return run("pipelines.voc", f"--input={source}", f"--output={bucket}/out", *flags)

    with proxied(delay=0.02), ThreadPoolExecutor() as pool:
        results = dict(zip((1, 2), pool.map(command, (1, 2)), strict=True))
    winners = [seed for seed, result in results.items() if result.returncode == 0]
    assert all("Another run" in x.stderr for x in results.values() if x.returncode)
    expected = [local_files(fresh(seed=seed, num_shards=seed + 3)) for seed in winners]
    assert published(f"{bucket}/out") in expected


@pytest.mark.parametrize("flag", ["input", "output"])
def test_a_missing_bucket_is_named_before_any_file_is_read(bucket, source, flag):
    paths = {"input": source, "output": f"{bucket}/out", flag: "gs://misspelt/folder"}
    with proxied() as requests:
        with pytest.raises(StorageError, match=r"^There is no bucket gs://misspelt\.$"):
            convert("voc", **paths)
        assert not any("/o/in/" in request.url for request in requests())


@pytest.mark.parametrize(("only", "verb"), [("0007.jpg", "read"), ("POST", "write")])
def test_a_refused_permission_is_explained_and_not_retried(bucket, source, only, verb):
    with proxied(rate=1, faults=["403"], only=only) as requests:
        said = rf"^Cannot {verb} gs://\S+: permission was refused \(Said the proxy\)\. .*roles/"
        with pytest.raises(StorageError, match=said):
            convert("voc", source, f"{bucket}/out")
        assert sum(bool(request.fault) for request in requests()) <= 2
