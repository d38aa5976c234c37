"""report.html, as a browser shows it."""

import os
import shutil
import subprocess

import pytest
from lxml import html

from beam_tfrec import DatasetError
from tests.helpers import convert, picture, voc_files, write, xml

MARKUP = "<img src=x onerror=document.title='ran'>"
# Appended to a copy of the page, less its policy, to ask the browser what it made of it.
PROBE = """<script>onload = () => { document.body.dataset.found = JSON.stringify([
  [...document.images].filter(x => x.naturalWidth).length, document.images.length,
  document.documentElement.scrollWidth <= innerWidth, document.title != 'ran']) }</script>"""


@pytest.fixture
def report(tmp_path):
    escaped = MARKUP.replace("<", "&lt;")
    files = voc_files(20) | {
        f"JPEGImages/{MARKUP}.jpg": picture(77),
        f"Annotations/{MARKUP}.xml": xml("", [(escaped, -9, 6, 32, 24), ("红细胞", 1, 2, 30, 40)]),
    }
    convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    return tmp_path / "out/report.html"


def test_names_stay_text_and_nothing_is_fetched(report):
    page = html.parse(report).getroot()
    assert MARKUP in page.body.text_content()
    assert "红细胞" in page.body.text_content()
    assert not page.xpath("//script | //link | //*[@onerror] | //*[@href]")
    assert all(source.startswith("data:image/jpeg") for source in page.xpath("//@src"))
    assert page.xpath("//div[@class='finding'][contains(h3, 'box_clipped')]//img")


def test_chromium_shows_every_picture(report, tmp_path):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    probed = tmp_path / "probed.html"
    probed.write_bytes(
        report.read_bytes().replace(b"Content-Security-Policy", b"x") + PROBE.encode()
    )
    flags = [
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--disable-quic"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    shown = subprocess.run(
        [chromium, *flags, "--dump-dom", probed.as_uri()],
        capture_output=True,
        check=True,
        timeout=90,
    )
    assert html.fromstring(shown.stdout).body.get("data-found") == "[13,13,true,true]"


def test_it_stays_small_with_many_classes_and_findings(tmp_path):
    files = voc_files(300)
    for index in range(300):
        boxes = [(f"class {index // 3} {x}", -9, 6, 32, 24) for x in range(10)]
        files[f"Annotations/{index:04d}.xml"] = xml("", boxes)
    convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert (tmp_path / "out/report.html").stat().st_size < 100_000


def test_a_run_that_fails_early_has_a_report_too(tmp_path):
    with pytest.raises(DatasetError):
        convert("voc", tmp_path / "nowhere", tmp_path)
    assert "no file or folder" in (tmp_path / "_last_run/report.html").read_text()


@pytest.mark.parametrize(
    ("boxes", "settings"),
    [
        (99, []),
        (100, ["max_instances_per_image to 101"]),
        (120, ["--yolo_max_boxes=120", "max_num_instances"]),
    ],
)
def test_advice_names_the_setting_to_change(tmp_path, boxes, settings):
    files = {"a.jpg": picture(), "a.xml": xml(boxes=[("dog", 8, 6, 32, 24)] * boxes)}
    manifest = convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    assert bool(manifest["advice"]) == bool(settings)
    assert all(setting in (tmp_path / "out/report.html").read_text() for setting in settings)
