"""report.html, as a browser shows it."""

import base64
import io
import json
import os
import shutil
from functools import reduce

import msgspec
import numpy as np
import pytest
from lxml import html
from PIL import Image

import beam_tfrec
from beam_tfrec import DatasetError
from beam_tfrec.findings import KINDS, finding
from beam_tfrec.manifest import Class, Findings, Manifest, Split
from beam_tfrec.report.page import render_report
from beam_tfrec.report.quota import allot, lot
from beam_tfrec.report.tally import CROPS, EXAMPLES, PICTURES, Crop, Tally, Thumbnail
from tests.browser import chromium
from tests.helpers import convert, picture, voc_files, write, xml

MARKUP = "<img src=x onerror=document.title='ran'>"
# Asks the browser what it made of a copy of the page, less its policy, at two widths.
PROBE = """<iframe src=page.html width=360></iframe><iframe src=page.html width=1200></iframe>
<script>onload = () => { document.body.dataset.found = JSON.stringify([0, 1].map(n => {
  const page = frames[n].document, box = x => x.getBoundingClientRect();
  const all = selector => [...page.querySelectorAll(selector)];
  return {
    decoded: all('img').every(x => x.naturalWidth),
    fits: page.documentElement.scrollWidth <= frames[n].innerWidth,
    inert: page.title != 'ran',
    unstretched: all('.picture img').every(x =>
      Math.abs(box(x).width / box(x).height - x.naturalWidth / x.naturalHeight) < .05),
    paired: all('.pair').every(x => box(x.firstChild).top == box(x.lastChild).top),
    uncovered: all('.picture').every(x => !x.innerText.trim()),
  } })) }</script>"""


def page_of(output):
    return html.parse(output / "report.html").getroot()


def pixels_of(image):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(image.get("src").split(",")[1]))), int)


def column_rows(output):
    rows = page_of(output).xpath("//table[@class='columns']/tbody/tr")
    return {name: rest for name, *rest in ([x.text_content() for x in row] for row in rows)}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    root, escaped = tmp_path_factory.mktemp("report"), MARKUP.replace("<", "&lt;")
    boxes = [(escaped, -9, 6, 32, 24), ("红细胞", 1, 2, 30, 40), ("dgo", 40, 40, 42, 42)]
    files = voc_files(20) | {
        f"JPEGImages/{MARKUP}.jpg": picture(77),
        f"Annotations/{MARKUP}.xml": xml("", boxes),
        "JPEGImages/tall.jpg": picture(78, (40, 90)),
        "Annotations/tall.xml": xml("", [("W" * 200, -5, 6, 32, 24)], (40, 90)),
        "JPEGImages/copy.jpg": picture(0),
        "Annotations/copy.xml": xml("copy.jpg"),
    }
    convert("voc", write(root / "in", files), root / "out")
    return root / "out"


def test_names_stay_text_and_nothing_is_fetched(faulty):
    page = page_of(faulty)
    assert MARKUP in page.body.text_content()
    assert "红细胞" in page.body.text_content()
    assert not page.xpath("//script | //link | //*[@onerror] | //*[@href]")
    assert all(source.startswith("data:image/jpeg") for source in page.xpath("//@src"))


def test_findings_come_first_with_their_pictures_and_remedies(faulty):
    page = page_of(faulty)
    headings = [x.text.strip() for x in page.xpath("//h2")]
    assert headings == ["Findings", "Classes", "Sizes and shapes", "Samples"]
    cards = {x[0].text_content().split()[1]: x for x in page.find_class("finding")}
    assert next(iter(cards)) == "class_typo"
    assert "--rename_classes=dgo=dog" in cards["class_typo"].xpath(".//code/text()")
    assert cards["class_typo"].xpath(".//figcaption/text()") == ["dgo", "dog"]
    assert len(cards["box_clipped"].xpath(".//img")) == 2
    assert [x.get("title") for x in cards["box_tiny"].find_class("box")] == ["dgo"]
    assert [len(pair) for pair in cards["duplicate_image"].find_class("pair")] == [2]
    assert all(KINDS[code][1] in card.text_content() for code, card in cards.items())


def test_chromium_lays_it_out_wide_and_narrow(faulty, tmp_path):
    if not shutil.which("chromium") and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    page = (faulty / "report.html").read_bytes().replace(b"Content-Security-Policy", b"x")
    write(tmp_path, {"page.html": page, "probe.html": PROBE})
    dom = chromium(
        tmp_path / "probe.html", tmp_path, "--dump-dom", "--allow-file-access-from-files"
    )
    found = json.loads(html.fromstring(dom).body.get("data-found"))
    assert [[name for name, holds in x.items() if not holds] for x in found] == [[], []]


def test_crops_and_charts_show_where_the_objects_are(tmp_path):
    image = Image.new("RGB", (600, 300))
    image.paste("red", (440, 10, 600, 90))
    image.paste("blue", (40, 200, 100, 260))
    image.save(encoded := io.BytesIO(), "JPEG")
    boxes = [("red", 440, 10, 600, 90), ("blue", 40, 200, 100, 260)]
    files = {"a.jpg": encoded.getvalue(), "a.xml": xml(boxes=boxes, size=image.size)}
    convert("voc", write(tmp_path / "in", files), tmp_path / "out")
    page = page_of(tmp_path / "out")
    crops = {x.text_content().split()[0]: x.xpath(".//img") for x in page.find_class("class")}
    assert pixels_of(*crops["blue"]).mean((0, 1)) == pytest.approx([0, 0, 255], abs=20)
    assert pixels_of(*crops["red"])[20, 32] == pytest.approx([255, 0, 0], abs=20)
    heat = np.reshape([int(x) for x in page.xpath("//div[@class='heat']/i/@title")], (15, 15))
    assert np.argwhere(heat).tolist() == [[2, 13], [11, 1]]
    bars = "//div[h3='Aspect ratio of {}']//div[i]/span/text()"
    assert page.xpath(bars.format("boxes")) == ["1:1", "2:1"]
    assert page.xpath(bars.format("images")) == ["2:1"]


def test_a_rare_class_is_pictured_whichever_part_holds_it(tmp_path):
    names = ["common"] * 280 + [f"rare{n}" for n in range(20)]
    files = {f"{name}/{n}.jpg": picture(n) for n, name in enumerate(names)}
    convert("classification", write(tmp_path / "in", files), tmp_path / "out")
    rows = [len(row) for row in page_of(tmp_path / "out").find_class("crops")]
    assert rows[0] >= 3
    assert rows[1:] == [1] * 20


@pytest.mark.parametrize(("classes", "each", "most"), [(20, 850, 200), (1000, 1300, 5500)])
def test_few_images_are_decoded_again(classes, each, most):
    quota = allot({str(n): each for n in range(classes)}, classes * each)
    of_sample = np.random.default_rng(0).permutation(classes * each) % classes
    limits = np.array([quota.classes[str(n)] for n in range(classes)])[of_sample]
    assert classes < np.sum(lot(np.arange(classes * each)) < limits) < most


def test_columns_have_their_type_range_and_gaps(tmp_path):
    table = f"age,score,city\n31,0.5,Oslo\n,-2.25,{MARKUP}\n7,NaN,\n50,1,Lima\n"
    convert("table", write(tmp_path / "in", {"a.csv": table}), tmp_path / "out")
    assert column_rows(tmp_path / "out") == {
        "age": ["int64", "7 to 50", "1 (25.0%)"],
        "city": ["bytes", f"“{MARKUP}” to “Oslo”", "1 (25.0%)"],
        "score": ["float", "-2.25 to 1", "1 (25.0%)"],
    }


def test_lists_bytes_and_extras_are_columns_too(tmp_path):
    rows = [{"ids": [3, 9], "blob": b"\xff\0"}, {"ids": [], "blob": b"\xff"}]
    beam_tfrec.write(rows, output=tmp_path / "rows", direct_num_workers=1)
    assert column_rows(tmp_path / "rows") == {
        "blob": ["bytes", "1 to 2 bytes", "none"],
        "ids": ["int64[]", "3 to 9", "1 (50.0%)"],
    }
    steps = [lambda x: msgspec.structs.replace(x, extra={"number": int(x.filename[:4])})]
    convert("voc", write(tmp_path / "in", voc_files(4)), tmp_path / "out", steps=steps)
    assert column_rows(tmp_path / "out") == {"number": ["int64", "0 to 3", "none"]}


def crowded_tally(part, classes):
    tally, crop, photo = Tally(), picture(part, (64, 64), quality=72), picture(part, (256, 192))
    for name in classes:
        tally.count("train", "class", name, 1000)
        tally.crops[name] = [Crop(lot(part + n), f"{n}.jpg", crop) for n in range(CROPS)]
    for code in KINDS:
        tally.note(code, 10**6, (finding(code, f"{part}/{n}", "x" * 200) for n in range(EXAMPLES)))
    for code in list(KINDS)[:20]:
        shown = Thumbnail(code, (0,), "train", "a.jpg", "", photo, ())
        tally.thumbnails += [msgspec.structs.replace(shown, partner=shown)] * PICTURES
    return tally


def test_it_is_small_and_the_same_in_any_order_with_many_classes_and_findings():
    names = [f"class {n}" for n in range(1000)]
    manifest = Manifest(
        format_version=1,
        task="classification",
        settings={"format": "classification"},
        classes=[Class(n, name) for n, name in enumerate(names)],
        splits={"train": Split(classes=dict.fromkeys(names, 3000), shards=[])},
        findings={code: Findings(KINDS[code][0], 3 * 10**6, "", "") for code in KINDS},
    )
    one, other = (
        render_report(manifest, reduce(Tally.merge, (crowded_tally(n, names) for n in x), Tally()))
        for x in ((0, 1, 2), (2, 0, 1))
    )
    assert one == other
    assert len(one) < 4_000_000
    page = html.fromstring(one)
    assert len(page.xpath("//div[@class='class'][.//img]")) == 1000
    assert [len(pair) for pair in page.find_class("pair")] == [2] * 40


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
