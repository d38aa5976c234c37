"""Each file in deploy/, checked by the nearest thing to its real reader that runs offline."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml
from google.cloud import dataflow_v1beta3 as api

from beam_tfrec import __version__
from beam_tfrec.cli.convert import parse_flags
from beam_tfrec.options import FORMATS, declared
from beam_tfrec.running.beam_flags import beam_options
from tests.helpers import ROOT

DEPLOY = ROOT / "deploy"
TOOLS = ROOT / ".cache" / "deploy-tools"
METADATA = (DEPLOY / "dataflow/metadata.json").read_text()
PAGES = DEPLOY / "README.md", ROOT / "docs/runners.md"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def parse_command(format, flags):
    options, beam_flags = parse_flags(format, flags)
    beam = beam_options(beam_flags, format)
    unknown = beam.get_all_options(retain_unknown_options=True).keys() - beam.get_all_options()
    assert unknown <= {"environment_expiration_millis"}  # the Flink tests show that it exists
    return options


def parse_parameters(values):
    """As the service checks a template's parameters, and then as the launcher does."""
    parameters = {x.name: x for x in api.TemplateMetadata.from_json(METADATA).parameters}
    assert {x.name for x in parameters.values() if not x.is_optional} <= values.keys()
    for name, value in values.items():
        assert all(re.fullmatch(pattern, value) for pattern in parameters[name].regexes)
    flags = [f"--{name}={value}" for name, value in values.items() if name != "format"]
    return parse_command(values["format"], flags)


def test_metadata_is_current():
    assert output_of(sys.executable, DEPLOY / "dataflow/metadata.py") == METADATA


def test_metadata_is_the_apis_and_has_every_option():
    parameters = api.TemplateMetadata.from_json(METADATA).parameters
    assert {x.name for x in parameters} > {field.name for field in declared()}
    assert all(x.label and x.help_text for x in parameters)


def test_image_has_the_pinned_beam_and_the_launcher(checkout):
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    [(python, beam)] = re.findall(r"apache/beam_python([\d.]+)_sdk:(\S+)", dockerfile)
    assert f"FROM python:{python}-slim" in dockerfile
    assert f"apache-beam=={beam}" in (checkout / "requirements.txt").read_text().split()
    [launcher] = re.findall(r"FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/beam-tfrec/(\S+)", dockerfile)
    assert (checkout / launcher).is_file()


@pytest.fixture(scope="module")
def tofu(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tofu")
    module = folder / "module"
    local = shutil.ignore_patterns(".terraform*", "terraform.*")
    shutil.copytree(DEPLOY / "terraform", module, ignore=local)
    shutil.copy(Path(__file__).with_name("plan.tftest.hcl"), module)
    # conda-forge files the provider under Terraform's registry.
    plugins = TOOLS / "plugins/registry.terraform.io", folder / "plugins/registry.opentofu.org"
    shutil.copytree(*plugins)

    def run(*arguments):
        environment = os.environ | {"TF_CLI_CONFIG_FILE": os.devnull}
        return output_of(TOOLS / "bin/tofu", *arguments, cwd=module, env=environment)

    run("init", f"-plugin-dir={folder}/plugins")
    return run


@pytest.fixture(scope="module")
def planned(tofu):
    lines = tofu("test", "-var-file=example.tfvars", "-verbose", "-json").splitlines()
    [plan] = (line["test_plan"] for line in map(json.loads, lines) if "test_plan" in line)
    return {change["address"]: change["change"]["after"] for change in plan["resource_changes"]}


def test_terraform_is_valid_and_formatted(tofu):
    tofu("fmt", "-check", "-diff")
    assert json.loads(tofu("validate", "-json"))["diagnostics"] == []


def test_scheduled_job_is_the_apis_and_ours(planned):
    launch = planned["google_workflows_workflow.convert"]["user_env_vars"]["LAUNCH"]
    job = api.LaunchFlexTemplateParameter.from_json(launch)
    options = parse_parameters(dict(job.parameters))
    assert (options.input, options.output) == (
        ("gs://my-images/VOC2012",),
        "gs://my-project-tfrecords/dataset",
    )
    assert (options.append, options.layout) == (True, "gs://my-images/layout.json")
    assert job.parameters["sdk_container_image"].endswith(f"/beam-tfrec:{__version__}")
    assert job.environment.max_workers == 20


def test_worker_may_only_read_the_input_bucket(planned):
    roles = [x["role"] for x in planned.values() if x.get("bucket") == "my-images"]
    assert roles == ["roles/storage.objectViewer"]


def test_workflow_may_create_jobs(planned):
    assert "roles/dataflow.admin" in [x.get("role") for x in planned.values()]


def test_workflow_waits_for_its_service_agent_and_the_agents_role(tofu):
    edges = re.findall(r'"\[root\] (\S+) \(expand\)" -> "\[root\] (\S+)', tofu("graph"))
    role = "google_project_iam_member.workflows_agent"
    assert ("google_workflows_workflow.convert", role) in edges
    assert (role, "google_workload_identity_service_agent.workflows") in edges


def test_workflow_names_steps_states_and_fields_that_exist():
    text = (DEPLOY / "terraform/workflow.yaml").read_text()
    steps = {k: v for step in yaml.safe_load(text)["main"]["steps"] for k, v in step.items()}
    assert steps["decide"]["next"] in steps
    assert set(re.findall(r"JOB_STATE_\w+", text)) <= set(api.JobState.__members__)
    api.GetJobRequest.from_json(json.dumps(steps["look"]["args"]))
    request = steps["start"]["args"]
    request |= {name: {} for name in request.pop("body")}
    api.LaunchFlexTemplateRequest.from_json(json.dumps(request))


def test_kubernetes_objects_are_valid():
    cluster, policy = yaml.safe_load_all((DEPLOY / "flink/cluster.yaml").read_text())
    job = yaml.safe_load((DEPLOY / "flink/job.yaml").read_text())
    pod = {"apiVersion": "v1", "kind": "Pod", **cluster["spec"]["taskManager"]["podTemplate"]}
    for resource in policy, job, pod:
        resource.setdefault("metadata", {}).setdefault("name", "generated")
        kubernetes_validate.validate(resource, "1.33", strict=True)

    [container] = job["spec"]["template"]["spec"]["containers"]
    *program, format = container["command"]
    assert program == ["beam-tfrec", "convert"]
    parse_command(format, container["args"])
    assert f"--flink_master={cluster['metadata']['name']}-rest:8081" in container["args"]


def shell_of(page):
    return "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_in_the_docs(page):
    output_of(TOOLS / "bin/shellcheck", "--shell=sh", "-", input=shell_of(page))
    parsed = []
    for words in map(shlex.split, shell_of(page).replace("\\\n", "").splitlines()):
        if words[:2] == ["python", "-m"] and words[2].removeprefix("pipelines.") in FORMATS:
            parsed.append(parse_command(words[2].removeprefix("pipelines."), words[3:]))
        elif lists := [words[at + 1] for at, word in enumerate(words) if word == "--parameters"]:
            pairs = (pair.split("=", 1) for pair in ",".join(lists).split(","))
            parsed.append(parse_parameters(dict(pairs)))
    assert parsed


def test_shell_scripts():
    output_of(TOOLS / "bin/shellcheck", *ROOT.glob("tests/*/*.sh"), ROOT / ".ci/run")
