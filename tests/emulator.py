"""A real Cloud Storage emulator, and MinIO, on 127.0.0.1.

A test module imports the fixtures, `from tests.emulator import bucket, emulator`, or a conftest
does. `bucket` is the `gs://` path of a new bucket, which child processes can reach too.
"""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from google.cloud.storage import Blob, Client

HOST_VARIABLE = "STORAGE_EMULATOR_HOST"
_ROOT = Path(__file__).parents[1]
# Else Google's client sends requests of its own from threads, and tests count requests and fork.
os.environ["DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA"] = "true"


class Request(NamedTuple):
    method: str
    url: str
    fault: str
    connection: int


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(command, port):
    """Run a server until the block ends, and yield its address once it listens."""
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, cwd=_ROOT, stdout=quiet, stderr=quiet)
    try:
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            if server.poll() is not None:
                raise RuntimeError(f"{command} ended with status {server.returncode}")
            time.sleep(0.02)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def _program(name, folder, remedy):
    if found := shutil.which(name) or shutil.which(name, path=_ROOT / ".cache" / folder):
        return found
    raise FileNotFoundError(f"{name} is absent; {remedy}")


def fake_gcs_server():
    program = _program("fake-gcs-server", "bin", "`make emulator` builds it, with Go")
    port = free_port()
    flags = ["-host=127.0.0.1", f"-port={port}", "-scheme=http", "-backend=memory"]
    return serving([program, *flags, "-log-level=error"], port)


def minio_server(folder, user, password):
    program = _program("minio", "minio/bin", "`make minio` installs it, with micromamba")
    port = free_port()
    settings = [f"MINIO_ROOT_USER={user}", f"MINIO_ROOT_PASSWORD={password}"]
    settings += ["MINIO_UPDATE=off", "MINIO_BROWSER=off"]  # no call home, and no second port
    flags = [f"--address=127.0.0.1:{port}", f"--certs-dir={folder}/certs", "--quiet"]
    return serving(["env", *settings, program, "server", *flags, f"{folder}/data"], port)


def or_skip(server, *arguments):
    """The server. Where its program is absent the test is skipped, except in CI."""
    try:
        return server(*arguments)
    except FileNotFoundError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(str(error))


@contextlib.contextmanager
def proxied(*, delay=0.0, rate=0.0, faults=("429", "503", "cut"), only=""):
    """Put a proxy before the emulator. Yields a function that gives the requests so far.

    Faults hit that share of the requests which contain `only`.
    """
    port = free_port()
    with tempfile.NamedTemporaryFile() as log:
        command = [sys.executable, "-m", "benchmarks.proxy", os.environ[HOST_VARIABLE], str(port)]
        flags = [f"--delay={delay}", f"--rate={rate}", f"--only={only}", "--faults", *faults]
        with (
            serving([*command, log.name, *flags], port) as address,
            mock.patch.dict(os.environ, {HOST_VARIABLE: address}),
        ):
            yield lambda: [
                Request(*json.loads(x)) for x in Path(log.name).read_bytes().splitlines()
            ]


@pytest.fixture(scope="session")
def emulator():
    """The emulator's address."""
    with or_skip(fake_gcs_server) as address:
        yield address


@pytest.fixture
def bucket(emulator, monkeypatch):
    monkeypatch.setenv(HOST_VARIABLE, emulator)
    return new_bucket()


# These use Google's own client, so that they check the product rather than lean on it.


def _client():
    assert os.environ[HOST_VARIABLE].startswith("http://127.0.0.1:")
    return Client(project="test")


def new_bucket(name=None):
    return f"gs://{_client().create_bucket(name or uuid.uuid4().hex).name}"


def blob(path):
    return Blob.from_uri(path, _client())


def upload(root, files):
    """Write a map of relative paths to text or bytes, or a local folder, and return `root`."""
    if isinstance(files, Path):
        paths = (path for path in files.rglob("*") if path.is_file())
        files = {path.relative_to(files).as_posix(): path.read_bytes() for path in paths}
    client = _client()
    for name, content in files.items():
        Blob.from_uri(f"{root}/{name}", client).upload_from_string(content)
    return root


def blobs(root):
    """Each object below `root`, by its relative path."""
    name, _, prefix = f"{root}/".removeprefix("gs://").partition("/")
    return {x.name.removeprefix(prefix): x for x in _client().list_blobs(name, prefix=prefix)}


def objects(root):
    return {name: found.download_as_bytes() for name, found in blobs(root).items()}


def remove(root):
    for found in blobs(root).values():
        found.delete()


def comparable(files):
    """A dataset's files less the manifest's fingerprints, which cover where the input lies."""
    unplaced = partial(re.sub, rb'"[0-9a-f]{32,64}"', b"")
    return {name: unplaced(x) if name == "manifest.json" else x for name, x in files.items()}


def download(root, folder):
    """Copy the objects below `root` into a local folder, and return it."""
    for name, content in objects(root).items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
    return Path(folder)
