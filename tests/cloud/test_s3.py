"""s3:// against MinIO, and Beam's other schemes."""

import itertools
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import boto3
import pytest
from botocore.client import BaseClient
from botocore.config import Config

import beam_tfrec
from beam_tfrec import storage
from beam_tfrec.errors import Error, StorageError, UsageError
from beam_tfrec.running.beam_flags import beam_options
from beam_tfrec.storage import s3
from beam_tfrec.storage.backend import NotFoundError
from beam_tfrec.storage.beam_files import BeamFiles
from tests.append.helpers import HISTORIES, append, totals
from tests.cloud import ODD_NAMES
from tests.emulator import comparable, free_port, minio_server, or_skip
from tests.helpers import convert, dataset_bytes, run, voc_files, write

USER, PASSWORD = "made-up", "made-up-too"


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with or_skip(minio_server, tmp_path_factory.mktemp("minio"), USER, PASSWORD) as address:
        yield address


@pytest.fixture
def flags(minio, monkeypatch):
    """Beam's flags for the server. A request that ignores them goes to a dead port here."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    yield {"s3_endpoint_url": minio, "s3_access_key_id": USER, "s3_secret_access_key": PASSWORD}
    beam_options([], None)


def as_flags(values):
    return [f"--{name}={value}" for name, value in values.items()]


class Bucket:
    """Through a client of its own, so that it checks the product rather than leans on it."""

    def __init__(self, address):
        keys = {"aws_access_key_id": USER, "aws_secret_access_key": PASSWORD}
        patient = Config(retries={"max_attempts": 10})  # MinIO listens before it is ready
        self.client = boto3.client("s3", endpoint_url=address, config=patient, **keys)
        self.name = uuid.uuid4().hex
        self.path = f"s3://{self.name}"
        self.client.create_bucket(Bucket=self.name)

    def upload(self, folder, files):
        for name, content in files.items():
            self.client.put_object(Bucket=self.name, Key=f"{folder}/{name}", Body=content)
        return f"{self.path}/{folder}"

    def published(self):
        listed = self.client.list_objects_v2(Bucket=self.name, Prefix="out/")["Contents"]
        keys = (x["Key"] for x in listed if "/." not in x["Key"])
        replies = {key: self.client.get_object(Bucket=self.name, Key=key) for key in keys}
        return comparable({k.removeprefix("out/"): x["Body"].read() for k, x in replies.items()})


@pytest.fixture
def store(minio, flags):
    beam_options(as_flags(flags), None)
    return Bucket(minio)


def test_the_command_follows_its_flags_and_gives_the_files_of_a_local_run(store, flags, tmp_path):
    files = voc_files(4)
    source = store.upload("in [1]", files | {"empty/": ""})
    options = {"compression": "gzip"}  # Beam would unpack a .gz by itself
    paths = {"input": source, "output": f"{store.path}/out"}
    done = run("pipelines.voc", *as_flags(paths | options | flags))
    assert done.returncode == 0, done.stderr
    convert("voc", write(tmp_path / "in", files), tmp_path / "out", **options)
    assert store.published() == comparable(dataset_bytes(tmp_path / "out"))


def test_an_overwrite_leaves_no_old_shard(store, flags, tmp_path):
    source = write(tmp_path / "in", voc_files(6))
    convert("voc", source, f"{store.path}/out", num_shards=3, **flags)
    convert("voc", source, f"{store.path}/out", num_shards=2, overwrite=True, **flags)
    convert("voc", source, tmp_path / "out", num_shards=2)
    assert store.published() == comparable(dataset_bytes(tmp_path / "out"))


def before_each(operation, action):
    """Within the block, call `action(key)` before each such request of any client."""
    real = BaseClient._make_api_call

    def call(client, name, parameters):
        if name == operation:
            action(parameters["Key"])
        return real(client, name, parameters)

    return mock.patch.object(BaseClient, "_make_api_call", call)


@pytest.mark.parametrize(("format", "changes"), [("voc", (1, 1, 0)), ("table", (5, 0, 1))])
def test_appending_gives_the_files_of_a_local_history(store, flags, tmp_path, format, changes):
    options = {"num_shards": 3, "split_ratios": "train=0.6,val=0.4"}
    for day in HISTORIES[format]:
        source, read = store.upload("in", day), []
        with before_each("GetObject", read.append):
            manifest = append(format, source, f"{store.path}/out", **options, **flags)
        append(format, write(tmp_path / "in", day), tmp_path / "out", **options)
        assert store.published() == comparable(dataset_bytes(tmp_path / "out"))
    assert totals(manifest) == changes
    assert {x for x in read if x.endswith(".jpg")} == {f"in/{x}" for x in day if ".jpg" in x}


def test_an_append_that_crashes_among_its_renames_is_finished(store, flags, tmp_path, monkeypatch):
    monkeypatch.setattr(s3.S3, "in_flight", 1)
    first, second = HISTORIES["voc"]
    for day in (first, second):
        append("voc", write(tmp_path / "in", day), tmp_path / "out", num_shards=2)
    paths, steps = (f"{store.path}/in", f"{store.path}/out"), itertools.count()

    def crash_between_a_copy_and_its_deletion(key):
        if key.endswith(".tfrecord") and next(steps):  # the first is the shard that was replaced
            raise Error("crashed")

    store.upload("in", first)
    append("voc", *paths, num_shards=2, **flags)
    store.upload("in", second)
    crashing = before_each("DeleteObject", crash_between_a_copy_and_its_deletion)
    with crashing, pytest.raises(Error, match="crashed"):
        append("voc", *paths, num_shards=2, **flags)
    assert "manifest.json" not in store.published()
    append("voc", *paths, num_shards=2, **flags)
    assert store.published() == comparable(dataset_bytes(tmp_path / "out"))


def test_of_two_runs_at_once_a_whole_dataset_is_published(store, flags, tmp_path):
    source = write(tmp_path / "in", voc_files(8))

    def command(shards):
        ours = {"input": source, "output": f"{store.path}/out", "num_shards": shards}
        return run("pipelines.voc", "--overwrite", *as_flags(ours | flags))

    with ThreadPoolExecutor() as pool:
        results = dict(zip((2, 3), pool.map(command, (2, 3)), strict=True))
    assert all("Another run" in x.stderr for x in results.values() if x.returncode)
    winners = [shards for shards, result in results.items() if not result.returncode]
    for shards in winners:
        convert("voc", source, tmp_path / str(shards), num_shards=shards)
    assert store.published() in [comparable(dataset_bytes(tmp_path / str(x))) for x in winners]


def test_a_record_takes_only_its_own_bytes(store, flags, tmp_path):
    convert("voc", write(tmp_path, voc_files(20)), f"{store.path}/out", **flags)
    records, sizes = beam_tfrec.Records(f"{store.path}/out"), []
    records[0]
    s3._client().meta.events.register(
        "after-call.s3.GetObject", lambda parsed, **_: sizes.append(parsed["ContentLength"])
    )
    image = records[1]["image/encoded"]
    assert len(image) < sum(sizes) < 2 * len(image)


@pytest.mark.parametrize("backend", [s3.S3(), BeamFiles()], ids=["ours", "Beam's"])
def test_a_listed_file_is_read_in_ranges_and_deleted(store, backend):
    folder = store.upload("set", {"a b+%20": "0123456789"})
    [file] = backend.page(folder, None, lambda _: True, 1)
    assert backend.stat(file.path) == file
    ranges = [(0, None), (7, None), (3, 2), (8, 9), (3, 0), (10, 1)]
    expected = [b"0123456789", b"789", b"34", b"89", b"", b""]
    assert [backend.read(file.path, *x) for x in ranges] == expected
    backend.delete(file)
    assert (backend.stat(file.path), backend.is_folder(folder)) == (None, False)


def test_a_change_within_a_second_is_seen_and_never_mixed_into_a_read(store):
    path = f"{store.path}/file"
    storage.write(path, b"old")
    old = storage.stat(path)
    with storage.open(path) as stream:
        storage.write(path, b"new")
        with pytest.raises(StorageError, match="file: it was replaced"):
            stream.read()
    storage.backend(path).delete(old)
    assert storage.read(path) == b"new"


@pytest.mark.parametrize("size", [0, 20 << 20])
def test_a_file_is_written_and_moved_once(store, size):
    content = os.urandom(size)
    storage.write(f"{store.path}/staged", content)
    [file] = storage.walk(store.path)
    for _ in range(2):
        storage.backend(store.path).move(file, f"{store.path}/final")
    [file] = storage.walk(store.path)
    with storage.open(file) as stream:
        assert (file.name, stream.read() == content) == ("final", True)


@pytest.mark.parametrize("expected", [None, b"first"])
def test_a_swap_loses_to_a_write_that_comes_after_its_look(store, expected):
    path = store.upload("set", {"file": expected} if expected else {}) + "/file"
    s3._client().meta.events.register(
        "before-call.s3.PutObject", lambda **_: store.upload("set", {"file": "theirs"}) and None
    )
    storage.backend(path).swap(path, expected, b"ours")
    assert storage.read(path) == b"theirs"


def test_what_is_missing_or_refused_is_named(store, flags):
    with pytest.raises(NotFoundError, match=f"{store.path}/absent"):
        storage.read(f"{store.path}/absent")
    with pytest.raises(StorageError, match=r"^There is no bucket s3://misspelt\.$"):
        storage.read("s3://misspelt/file")
    beam_options(as_flags(flags | {"s3_secret_access_key": "wrong"}), None)
    with pytest.raises(StorageError, match=f"{store.path}/file: .*SignatureDoesNotMatch"):
        storage.write(f"{store.path}/file", b"")


@pytest.mark.parametrize("flag", ["input", "output"])
def test_hdfs_is_refused(flag, tmp_path):
    paths = {"input": write(tmp_path / "in", voc_files(1)), "output": tmp_path / "out"}
    with pytest.raises(UsageError, match="hdfs:// is not supported"):
        convert("voc", **paths | {flag: "hdfs://127.0.0.1/data"})


def test_an_unknown_scheme_is_named():
    with pytest.raises(StorageError, match="Cannot read nope://bucket/file: "):
        storage.read("nope://bucket/file")


def test_a_listing_in_ranges_has_each_name_once(store, monkeypatch):
    monkeypatch.setattr(s3, "PAGE", 4)
    store.upload("set", dict.fromkeys([*ODD_NAMES, "skipped/1"], ""))
    listed = storage.explore(f"{store.path}/set", "skipped".__ne__, [None], to_end=True)
    assert sorted(file.name for file in listed) == sorted(ODD_NAMES)
