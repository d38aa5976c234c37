"""Beam's real DataflowRunner builds the job and stages it on a Cloud Storage emulator."""

import email
import json
import os
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from apache_beam.portability.api import beam_runner_api_pb2

import beam_tfrec
from beam_tfrec.options import FORMATS, parse_options
from beam_tfrec.running import remote
from beam_tfrec.running.beam_flags import beam_options
from tests.deploy.conftest import pip_install
from tests.emulator import blobs, download, upload
from tests.helpers import ROOT, convert, dataset_bytes, run, voc_files, write

IMAGE = "europe-west4-docker.pkg.dev/my-project/beam-tfrec/beam-tfrec:1"
CLOUD = {"runner": "DataflowRunner", "project": "my-project", "region": "europe-west4"}


def as_flags(**values):
    return [f"--{name}={value}" for name, value in values.items()]


def template_flags(bucket):
    folders = {"temp_location": f"{bucket}/temp", "staging_location": f"{bucket}/staging"}
    paths = {"input": f"{bucket}/in", "output": f"{bucket}/out"}
    return [*as_flags(**CLOUD, **folders, **paths, template_location=f"{bucket}/job"), "--no_auth"]


def python_with(package_folder, *arguments):
    """Python that finds the package in this folder first."""
    environment = os.environ | {"PYTHONPATH": str(package_folder)}
    command = [sys.executable, "-P", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def staged(bucket, folder):
    """The folder of files that workers are given, and the job."""
    download(bucket, folder)
    [graph] = (folder / "staging").rglob("pipeline.pb")
    return graph.parent, json.loads((folder / "job").read_bytes())


@pytest.mark.parametrize(("origin", "append"), [("checkout", False), ("installed", True)])
def test_what_is_staged_converts_the_dataset(origin, append, request, bucket, tmp_path):
    upload(f"{bucket}/in", voc_files(12))
    for output in (f"{bucket}/out", tmp_path / "direct") if append else ():
        convert("voc", f"{bucket}/in", output, exclude="0000.jpg")
    source = request.getfixturevalue(origin)
    launched = python_with(
        source, "-m", "pipelines.voc", *template_flags(bucket), f"--append={append}"
    )
    assert launched.stderr == ""
    staging, _ = staged(bucket, tmp_path / "bucket")

    wheel = staging / (staging / "extra_packages.txt").read_text().strip()
    with zipfile.ZipFile(wheel) as archive:
        [name] = (name for name in archive.namelist() if name.endswith("/METADATA"))
        pins = email.message_from_bytes(archive.read(name)).get_all("Requires-Dist")
    needed = "Pillow", "pycocotools", "simplejpeg", "zlib-ng"
    assert [x for x in pins if "==" in x] == [f"{x}=={metadata.version(x)}" for x in needed]
    assert any(pin.startswith("protobuf>=") for pin in pins)
    assert not any("tensorflow" in pin for pin in pins)

    worker = tmp_path / "worker"
    pip_install("--no-deps", f"--target={worker}", wheel)
    ran = python_with(worker, Path(__file__).with_name("run_graph.py"), staging / "pipeline.pb")
    assert ran.stdout.startswith(str(worker))
    convert("voc", f"{bucket}/in", tmp_path / "direct", append=append)
    expected = dataset_bytes(tmp_path / "direct")
    assert f"train-00000-of-0000{1 + append}.tfrecord" in expected
    assert dataset_bytes(download(f"{bucket}/out", tmp_path / "out")) == expected


def test_flex_template_launcher_uses_the_image_and_stages_no_code(installed, bucket, tmp_path):
    launchers = as_flags(
        job_name="daily",
        service_account_email="worker@my-project.iam.gserviceaccount.com",
        labels='{"goog-dataflow-provided-template-type":"flex"}',
        experiments="use_runner_v2",
        max_num_workers=20,
        machine_type="n2-standard-4",
        subnetwork="regions/europe-west4/subnetworks/private",
        enable_launcher_vm_serial_port_logging="true",  # Dataflow's, and unknown to Beam
    )
    parameters = as_flags(format="coco", masks="true", classes="", columns="")
    flags = *template_flags(bucket), *launchers, "--no_use_public_ips", *parameters
    launcher = ROOT / "deploy/dataflow/launcher.py"
    launched = python_with(installed, launcher, *flags, f"--sdk_container_image={IMAGE}")
    assert "--enable_launcher_vm_serial_port_logging" in launched.stderr

    staging, job = staged(bucket, tmp_path)
    assert job["name"] == "daily"
    graph = beam_runner_api_pb2.Pipeline.FromString((staging / "pipeline.pb").read_bytes())
    [environment] = graph.components.environments.values()
    assert (
        beam_runner_api_pb2.DockerPayload.FromString(environment.payload).container_image == IMAGE
    )
    files = {path.name for path in staging.iterdir()}
    assert files == {"pipeline.pb", "submission_environment_dependencies.txt"}


@pytest.mark.parametrize("flag", ["--masks", "--num_shard"])
def test_flex_template_launcher_refuses_a_misspelt_or_misplaced_parameter(bucket, flag):
    done = run("deploy.dataflow.launcher", *template_flags(bucket), "--format=table", f"{flag}=1")
    assert done.returncode == 2
    assert f"{flag} is not a flag of table" in done.stderr


@pytest.mark.parametrize("flag", ["temp_location", "staging_location"])
def test_a_bare_bucket_is_where_the_job_is_staged(flag, bucket):
    flags = [x for x in template_flags(bucket) if "_location" not in x or "template" in x]
    done = run("pipelines.voc", *flags, f"--{flag}={bucket}", f"--sdk_container_image={IMAGE}")
    assert (done.returncode, done.stderr) == (0, "")
    [graph] = (name for name in blobs(bucket) if name.endswith("/pipeline.pb"))
    assert all(graph.split("/"))


def graph_size(format, input):
    flags = [
        *as_flags(**CLOUD, temp_location="gs://jobs/temp", sdk_container_image=IMAGE),
        *("--dry_run", "--experiments=disable_logging_submission_environment"),
    ]
    options = parse_options(format, {"input": input, "output": "gs://datasets/out"})
    result = remote.submit(options, beam_options(flags, format))
    return result.job.proto_pipeline.ByteSize()


def test_graph_does_not_grow_with_the_dataset(bucket):
    few, many = upload(f"{bucket}/a", voc_files(1)), upload(f"{bucket}/b", voc_files(200))
    # Pickles are compressed, so their sizes differ by a few bytes.
    assert graph_size("voc", many) == pytest.approx(graph_size("voc", few), abs=100)


@pytest.mark.parametrize("format", FORMATS)
def test_graph_is_small_and_needs_no_input(format, bucket):
    assert graph_size(format, f"{bucket}/absent") < 200_000  # Dataflow takes 10 MB


@pytest.mark.parametrize("name", ["input", "annotations", "images", "classes", "output"])
def test_local_path_is_refused(name, bucket, tmp_path):
    paths = {"input": f"{bucket}/in", "output": f"{bucket}/out", name: tmp_path}
    with pytest.raises(beam_tfrec.UsageError, match=f"--{name}={tmp_path} is on this machine"):
        beam_tfrec.convert("voc", **paths, **CLOUD, temp_location=f"{bucket}/temp", dry_run=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"temp_location": None}, "needs a gs:// folder as --temp_location"),
        ({"temp_location": "/tmp"}, "needs a gs:// folder as --temp_location"),
        ({"project": None}, "Missing required option: project"),
        ({"runner": "Dataflw", "dry_run": None}, "Unexpected pipeline runner: Dataflw"),
        ({"runner": "FlinkRunner"}, "--dry_run is for Dataflow"),
    ],
)
def test_wrong_flag_is_a_usage_error(change, message, bucket):
    flags = CLOUD | {"temp_location": f"{bucket}/temp", "dry_run": True} | change
    with pytest.raises(beam_tfrec.UsageError, match=message):
        beam_tfrec.convert("voc", input=f"{bucket}/in", output=f"{bucket}/out", **flags)


def test_absent_client_says_what_to_install(bucket, tmp_path):
    hiding = "import sys; sys.modules['google.cloud.dataflow'] = None"
    environment = os.environ | {"PYTHONPATH": str(write(tmp_path, {"sitecustomize.py": hiding}))}
    done = run("pipelines.voc", *template_flags(bucket), env=environment)
    assert done.returncode == 2
    assert done.stderr == 'Error: Dataflow needs its client: pip install "apache-beam[gcp]"\n'
