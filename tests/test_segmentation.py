"""Masks of classes, and VOC's masks of objects."""

import io
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import beam_tfrec
from beam_tfrec import Mask, QuestionError, Records, Sample
from beam_tfrec.formats.segmentation import files as mask_files
from beam_tfrec.formats.voc.palette import COLOURS
from tests.answers import assert_replays, offered
from tests.helpers import convert, picture, read_issues, write, xml
from tests.test_archives import PACK

MASK = "image/segmentation/class/encoded"
RGB = np.array([(0, 0, 0), (200, 0, 0), (0, 0, 250)], np.uint8)
TABLE = "name, r, g, b\nsky, 0, 0, 0\nroad, 200, 0, 0\ncar, 0, 0, 250\n"
IDS = np.zeros((48, 64), np.uint8)
IDS[8:24, 8:32], IDS[32:, 40:] = 1, 2
BINARY = np.minimum(IDS, 1)


def encoded(array, format="PNG", palette=None, **options):
    image, file = Image.fromarray(array), io.BytesIO()
    if palette is not None:
        image.putpalette(palette)
    image.save(file, format, **options)
    return file.getvalue()


def in_voc(array):
    return encoded(array, palette=b"".join(x.to_bytes(3) for x in COLOURS))


def decoded(png):
    image = Image.open(io.BytesIO(png))
    assert image.mode == "L"
    return np.asarray(image)


def pairs(*masks, name="masks/{}.png", image="images/{}.jpg"):
    images = {image.format(n): picture(n) for n in range(len(masks))}
    return images | {name.format(n): mask for n, mask in enumerate(masks)}


def masks_of(output, split="train"):
    return {x["image/filename"].decode(): decoded(x[MASK]) for x in Records(output, split)}


@pytest.fixture
def converted(tmp_path):
    """The first image's mask, the classes' names and the findings' codes."""

    def run(files, **options):
        source, output = write(tmp_path / "in", files), tmp_path / "out"
        manifest = convert(None, source, output, overwrite=True, **options)
        names = [x["name"] for x in manifest["classes"]]
        codes = {x["code"] for x in read_issues(output) if not x["code"].startswith("image_")}
        return min(masks_of(output).items())[1], names, codes

    return run


@pytest.mark.parametrize(
    ("mask", "lists", "expected", "names"),
    [
        (encoded(IDS), {}, IDS, ["0", "1", "2"]),
        (encoded(IDS.astype(np.uint16)), {"classes.txt": "a\nb\nc"}, IDS, ["a", "b", "c"]),
        (encoded(IDS), {"_classes.csv": "Pixel Value; Class\n0;a\n1;b\n2;c"}, IDS, ["a", "b", "c"]),
        (in_voc(IDS * 9), {}, IDS * 9, ["0", "9", "18"]),
        (encoded(BINARY * 255), {}, BINARY, ["background", "foreground"]),
        (encoded(BINARY > 0), {"classes.txt": "lung"}, BINARY, ["background", "lung"]),
        (encoded(IDS * 127), {}, IDS, ["#000000", "#7f7f7f", "#fefefe"]),
        (encoded(RGB[IDS]), {"class_dict.csv": TABLE}, IDS, ["sky", "road", "car"]),
        (encoded(2 - IDS, palette=RGB[::-1].tobytes()), {"colors.csv": TABLE}, IDS, None),
        (encoded(RGB[IDS]), {"labelmap.txt": "a:0,0,0::\nb:200,0,0::\nc:0,0,250::"}, IDS, None),
        (encoded(RGB[IDS]), {}, (3 - IDS) % 3, ["#000000", "#0000fa", "#c80000"]),
        (encoded(np.dstack([IDS * 0, BINARY * 255])), {}, BINARY, None),
    ],
    ids=range(12),
)
def test_every_kind_of_mask_becomes_grey_ids(converted, mask, lists, expected, names):
    found, classes, codes = converted(pairs(mask, mask) | lists)
    assert (found == expected).all()
    assert classes == (names or classes)
    assert not codes


@pytest.mark.parametrize(
    ("image", "name"),
    [
        ("{}.jpg", "{}_mask.png"),
        ("{}.jpg", "{}.png"),
        ("train/{}.jpg", "train_labels/{}_L.png"),
        ("data/{}_sat.jpg", "data/{}_mask.png"),
        ("img/image_{}.jpg", "gt/mask_{}.png"),
        ("training/image_2/{}_10.png", "training/semantic/{}_10.png"),
        ("semantic_roads/photos/{}.png", "semantic_roads/labels/{}.png"),
    ],
)
def test_masks_are_paired_by_name_and_the_layout_replays(tmp_path, image, name):
    files = pairs(encoded(IDS), encoded(BINARY), name=name, image=image)
    assert_replays("segmentation", write(tmp_path / "in", files), tmp_path)
    assert [x.max() for _, x in sorted(masks_of(tmp_path / "first").items())] == [2, 1]


def test_folders_that_differ_only_by_a_split_are_splits(tmp_path):
    files = {}
    for split in ("train", "test"):
        folders = {"name": f"gt_cut_{split}/{{}}.png", "image": f"images_cut_{split}/{{}}.jpg"}
        files |= pairs(*[encoded(IDS)] * len(split), **folders)
    splits = convert(None, write(tmp_path / "in", files), tmp_path / "out")["splits"]
    assert {name: x["examples"] for name, x in splits.items()} == {"train": 5, "test": 4}


@pytest.mark.parametrize(
    ("name", "listings"), [("masks/{}.png", 0), ("masks/{}_mask.png", 0), ("masks/mask_{}.png", 1)]
)
def test_only_masks_of_other_names_take_a_second_listing(tmp_path, monkeypatch, name, listings):
    monkeypatch.setattr("beam_tfrec.formats.shared.tree._IMAGES_KEPT", 2)
    calls, listing = [], mask_files._images
    monkeypatch.setattr(mask_files, "_images", lambda tree: calls.append(tree) or listing(tree))
    source = write(tmp_path / "in", pairs(*[encoded(IDS)] * 40, name=name))
    assert convert(None, source, tmp_path / "out")["samples"]["written"] == 40
    assert len(calls) == listings


@pytest.mark.parametrize(
    ("photo", "drawing"),
    [(RGB[IDS], RGB[IDS]), (BINARY * 255, BINARY * 255), (IDS[:20] * 99, RGB[IDS])],
    ids=["copy", "white copy", "namesake"],
)
def test_a_drawing_is_not_the_mask_of_its_copy_or_its_namesake(tmp_path, photo, drawing):
    files = {"0.jpg": encoded(photo, "JPEG"), "0.png": encoded(drawing)}
    with pytest.raises(QuestionError, match=r"Nothing shows how[^$]*pipelines\.images"):
        convert(None, write(tmp_path / "in", files), tmp_path / "out")


@pytest.mark.parametrize("kind", PACK)
def test_masks_are_found_and_chosen_in_an_archive(tmp_path, kind):
    files = pairs(encoded(IDS), name="{}_gt.png", image="{}.jpg") | pairs(encoded(BINARY))
    source = write(tmp_path, {f"a.{kind}": PACK[kind](files)}) / f"a.{kind}"
    for flags, top in zip(offered(None, source, tmp_path / "asked"), (2, 1), strict=True):
        convert(None, source, tmp_path / str(top), **flags)
        assert [x.max() for x in masks_of(tmp_path / str(top)).values()] == [top]


def test_images_and_masks_may_lie_apart(tmp_path):
    write(tmp_path, pairs(encoded(IDS), name="b/{}.png", image="a/{}.png"))
    convert("segmentation", None, tmp_path / "o", images=tmp_path / "a", annotations=tmp_path / "b")
    assert (masks_of(tmp_path / "o")["0.png"] == IDS).all()


def test_a_lossy_mask_is_rounded_where_its_classes_are_known(converted):
    found, _, codes = converted(
        pairs(encoded(np.roll(BINARY, 3) * 255, "JPEG"), name="m/{}_gt.jpg")
    )
    assert (found == np.roll(BINARY, 3)).all()
    assert codes == {"mask_pixels_rounded"}


def test_a_lossy_mask_of_unknown_colours_is_asked_about(tmp_path, converted):
    ids = np.kron(np.roll(IDS, 3), np.ones((8, 8), np.uint8))[1:, 1:]
    files = {"0.jpg": picture(size=ids.shape[::-1]), "0_mask.jpg": encoded(RGB[ids], "JPEG")}
    answers = offered(None, write(tmp_path / "in", files), tmp_path / "asked", "with --classes")
    found, names, _ = converted(files, **answers[0])
    assert len(names) == 3
    assert (found == (3 - ids) % 3).mean() > 0.99


def test_an_unlisted_colour_never_becomes_background(tmp_path, converted):
    colours = RGB[IDS]
    colours[0, 0] = 9, 99, 9
    found, _, codes = converted(pairs(encoded(colours)) | {"classes.csv": TABLE})
    assert (found[0, 0], codes) == (255, {"mask_pixels_ignored"})
    colours[:8, :8] = 180, 9, 9
    files = pairs(encoded(colours)) | {"classes.csv": TABLE}
    answers = offered(None, write(tmp_path / "in", files), tmp_path / "asked", "#b40909")
    assert [converted(files, **flags)[0][0, 0] for flags in answers] == [255, 1]


def test_it_asks_if_255_may_be_a_class(tmp_path, converted):
    plane = BINARY * 255
    plane[:3] = 2
    files = pairs(encoded(plane))
    answers = offered(None, write(tmp_path / "in", files), tmp_path / "asked", "may be ignored")
    assert [converted(files, **flags)[0][8, 8] for flags in answers] == [255, 2, 1]


def test_it_asks_which_set_of_masks_and_takes_none_for_the_images(tmp_path):
    files = pairs(encoded(IDS), name="labels/{}.png") | pairs(encoded(BINARY))
    source = write(tmp_path / "in", files)
    for flags, top in zip(offered(None, source, tmp_path / "asked"), (2, 1), strict=True):
        convert(None, source, tmp_path / str(top), **flags)
        assert masks_of(tmp_path / str(top))["0.jpg"].max() == top


def test_masks_follow_size_and_orientation(converted):
    found, _, codes = converted(pairs(encoded(IDS[::2, ::2])))
    assert (found == IDS).all()
    assert codes == {"size_scaled"}
    assert (converted(pairs(encoded(IDS * 9)), resize=12)[0] == IDS[::4, ::4] * 9).all()
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = {"images/0.jpg": picture(size=(48, 64), exif=exif), "masks/0.png": encoded(IDS)}
    found, _, codes = converted(turned)
    assert (found == IDS).all()
    assert codes == {"orientation_applied"}


def test_unfit_masks_are_rejected(converted):
    files = pairs(*[encoded(IDS)] * 4, encoded(IDS[:, :20]), encoded(IDS)[:-30])
    assert converted(files, max_rejected=2)[2] == {"size_mismatch", "mask_unreadable"}


def test_classes_are_renamed_and_dropped(tmp_path, converted):
    files = pairs(encoded(RGB[IDS])) | {"class_dict.csv": TABLE}
    found, names, _ = converted(files, rename_classes="car=road")
    assert (found == BINARY).all()
    assert names == ["sky", "road"]
    kept = write(tmp_path, {"kept.txt": "car\nsky"}) / "kept.txt"
    found, _, codes = converted(files, classes=kept, drop_unlisted_classes=True)
    assert (found == np.array([1, 255, 0])[IDS]).all()
    assert "mask_class_dropped" in codes


def test_voc_has_its_own_lists_and_objects_for_masks(tmp_path):
    files = pairs(*[in_voc(IDS)] * 2, name="SegmentationClass/{}.png", image="JPEGImages/{}.jpg")
    boxes = [("dog", 40, 32, 64, 48), ("cat", 7, 7, 33, 25)]  # not in the masks' order
    for n in range(2):
        files[f"SegmentationObject/{n}.png"] = in_voc(IDS)
        files[f"Annotations/{n}.xml"] = xml(f"{n}.jpg", boxes)
        files[f"ImageSets/Segmentation/{('train', 'val')[n]}.txt"] = str(n)
    source = write(tmp_path / "in", files | {"ImageSets/Main/train.txt": "0\n1"})
    assert list(convert(None, source, tmp_path / "boxes")["splits"]) == ["train"]
    assert "pipelines.segmentation" in (tmp_path / "boxes/issues.jsonl").read_text()
    convert("segmentation", source, tmp_path / "classes")
    assert list(masks_of(tmp_path / "classes", "val")) == ["1.jpg"]
    convert("voc", source, tmp_path / "objects", masks=True)
    [record] = Records(tmp_path / "objects", "val")
    assert np.array_equal([*map(decoded, record["image/object/mask"])], [IDS == 2, IDS == 1])


def test_cvats_export_of_masks_is_recognised(converted):
    files = pairs(encoded(RGB[IDS]), name="SegmentationClass/{}.png", image="JPEGImages/{}.jpg")
    found, _, _ = converted(files | {"SegmentationObject/0.png": encoded(RGB[BINARY])})
    assert found.max() == 2


def test_cvats_objects_take_their_classes_from_its_colours(tmp_path):
    colours = np.array([(0, 0, 0), (250, 50, 83), (9, 9, 200)], np.uint8)
    files = pairs(encoded(colours[IDS]), name="SegmentationClass/{}.png", image="JPEGImages/{}.jpg")
    files["SegmentationObject/0.png"] = in_voc(IDS)
    files["labelmap.txt"] = "background:0,0,0::\nsaw:9,9,200::\ntool:250,50,83::"
    convert(None, write(tmp_path / "in", files), tmp_path / "out", masks=True)
    [record] = Records(tmp_path / "out")
    assert record["image/object/class/text"] == [b"tool", b"saw"]


def test_each_year_of_a_devkit_has_its_own_masks_of_objects(tmp_path):
    years = {"kit/VOC2007": (8, 8, 32, 24), "kit/VOC2012": (40, 32, 64, 48)}
    for number, (year, box) in enumerate(years.items(), 1):
        files = {"JPEGImages/a.jpg": picture(number), "Annotations/a.xml": xml(boxes=[("a", *box)])}
        mask = in_voc((number == IDS).astype(np.uint8))
        write(tmp_path / "in" / year, files | {"SegmentationObject/a.png": mask})
    convert("voc", tmp_path / "in", tmp_path / "out", masks=True)
    found = [
        (x["image/object/class/text"], x["image/object/mask"]) for x in Records(tmp_path / "out")
    ]
    assert [(name, decoded(mask).sum()) for [name], [mask] in found] == [(b"a", 384)] * 2


def test_users_give_masks_and_load_pads_them(tmp_path):
    path = write(tmp_path, {"m.png": encoded(IDS)}) / "m.png"
    given = IDS, path, Mask(image=IDS * 100, classes={0: "0", 100: "1", 200: "2"})
    samples = [Sample(f"{n}.jpg", image=picture(n), mask=x) for n, x in enumerate(given)]
    beam_tfrec.write(samples, output=tmp_path / "out", direct_num_workers=1)
    loaded = beam_tfrec.load(tmp_path / "out", image_size=64, fit="pad", batch_size=3)
    [batch] = loaded.as_numpy_iterator()
    assert (batch["mask"] == np.pad(IDS, [(8, 8), (0, 0)], constant_values=255)).all()


def test_a_step_adds_a_mask_to_boxes(tmp_path):
    source = write(tmp_path / "in", {"a.jpg": picture(), "a.xml": xml()})
    manifest = convert("voc", source, tmp_path / "out", steps=[lambda x: replace(x, mask=IDS)])
    assert [x["id"] for x in manifest["mask_classes"]] == [0, 1, 2]
    assert (masks_of(tmp_path / "out")["a.jpg"] == IDS).all()


ROBOFLOW = 547649, 478592, 103502, 643265, 3399660, 20885, 1116780, 13387277, 80005, 371116, 4427269
DUBAI = 671029, 6228274, 1204749, 536161, 2305492, 203510
LABELME = {0: 281170, 5: 873, 6: 118231, 7: 7256, 9: 44403, 15: 67696, 18: 14002, 255: 10369}


@pytest.mark.parametrize(
    ("folder", "pixels"),
    [
        ("voc_masks/voc2012", {0: 72224, 9: 78930, 12: 27632, 255: 8714}),
        ("voc_masks/labelme_export", LABELME),
        ("binary_masks/lungs", {0: 764671, 1: 283905}),
        ("binary_masks/membrane", {0: 385895, 1: 1186969}),
        ("binary_masks/roboflow_index", dict(enumerate(ROBOFLOW))),
        ("colour_masks/dubai", dict(enumerate(DUBAI)) | {255: 306}),
    ],
)
def test_public_masks(data, tmp_path, folder, pixels):
    manifest = convert("segmentation", data / folder, tmp_path)
    [(name, split)], counts = manifest["splits"].items(), Counter()
    for record in Records(tmp_path, name):
        counts += Counter(dict(enumerate(Image.open(io.BytesIO(record[MASK])).histogram())))
    ids = {x["name"]: x["id"] for x in manifest["classes"]} | {"": 255}
    assert counts == pixels == {ids[x]: n for x, n in split["pixels"].items()}


@pytest.mark.parametrize(
    ("folder", "pixels"),
    [
        ("voc2012", {"dog": 27632, "chair": 78930}),
        ("labelme_export", {"bottle": 873, "bus": 118231, "person": 67696, "sofa": 14002}),
    ],
)
def test_public_masks_of_objects(data, tmp_path, folder, pixels):
    convert("voc", data / "voc_masks" / folder, tmp_path, masks=True)
    counts = Counter()
    for x in Records(tmp_path):
        for name, mask in zip(x["image/object/class/text"], x["image/object/mask"], strict=True):
            counts[name.decode()] += int(decoded(mask).sum())
    assert pixels.items() <= counts.items()


def striped(values, dtype=np.uint8):
    """A mask with a band for each value, and 0 below them."""
    values = np.array(values, dtype)
    plane = np.zeros((48, 64, *values.shape[1:]), dtype)
    plane[: 3 * len(values)] = np.repeat(values, 3, axis=0)[:, None]
    return encoded(plane)


def colours(seed, count):
    return np.random.default_rng(seed).integers(1, 255, (count, 3))


@pytest.mark.parametrize(
    ("mask", "sign"),
    [
        (lambda n: striped([(10 + x % 2 * 70, 145, 40 * x + 40) for x in range(6)]), "blue"),
        (lambda n: striped(colours(n, 3)), "in only one"),
        (lambda n: striped(colours(n // 2, 15)), "75 colours"),
        (lambda n: striped(colours(0, n + 1)), "in one order"),
        (lambda n: striped(np.arange(1, n + 2)), "counts up"),
        (lambda n: striped(np.arange(1, n + 2) * 255 // (n + 1)), "counts up"),
        (lambda n: striped([7 * 256, 26 * 256 + 1, 26 * 256 + 2], np.uint16), "up to 6,658"),
        (lambda n: striped([7, 11, *[26000, 26001][: n % 3]], np.uint16), "up to 26,001"),
    ],
    ids=range(8),
)
def test_values_that_may_mark_objects_are_asked_about(tmp_path, converted, mask, sign):
    files = pairs(*map(mask, range(10)), name="images/{}_seg.png")
    each, one = offered(None, write(tmp_path / "in", files), tmp_path / "asked", sign)
    assert converted(files, **one)[1] == ["background", "foreground"]
    assert len(converted(files, **each)[1]) > 2


@pytest.mark.parametrize("legend", [np.array(COLOURS[1:21]), np.arange(1, 21) << 16])
def test_a_legend_of_like_colours_is_not_asked_about(converted, legend):
    chosen = (legend[[n, (n + 1) % 20, (n + 8) % 20], None] for n in range(20))
    masks = (striped(x >> np.array([16, 8, 0]) & 255) for x in chosen)
    assert len(converted(pairs(*masks))[1]) == 21


def test_a_list_names_values_of_over_8_bits(converted):
    table = {"classes.csv": "id,name\n100,tree\n10000,sky"}
    masks = striped([100, 10000], np.uint16), striped([100], np.uint16)
    found, names, _ = converted(pairs(*masks) | table)
    assert (names, found[::3, 0][:3].tolist()) == (["background", "tree", "sky"], [1, 2, 0])


def test_it_asks_if_greys_are_soft_edges(tmp_path, converted):
    disc = np.hypot(*np.ogrid[-48:48, -64:64]) < 20
    small = np.asarray(Image.fromarray(disc * np.uint8(255)).reduce(2))
    files = pairs(encoded(small))
    one, each = offered(None, write(tmp_path / "in", files), tmp_path / "asked", "soft edges")
    assert (converted(files, **one)[0] == (small > 127)).all()
    assert len(converted(files, **each)[1]) == 5


def test_a_clear_margin_is_no_class_but_a_clear_ground_is(converted):
    figure = np.full((48, 64, 4), (255, 255, 255, 0), np.uint8)
    drawing = figure.copy()
    figure[2:-2, 2:-2], figure[8:24, 8:32] = (0, 0, 0, 255), 255
    assert (converted(pairs(encoded(figure)))[0] == (IDS == 1)).all()
    drawing[8:24, 8:32] = 0, 0, 0, 255
    assert (converted(pairs(encoded(drawing)), mask_values="inverted")[0] == (IDS == 1)).all()


@pytest.mark.parametrize("name", ["masks/{kind}/{{}}.png", "masks/{{}}_{kind}.png"])
@pytest.mark.parametrize("format", [None, "segmentation"])
def test_a_mask_for_each_class_is_asked_about(tmp_path, converted, name, format):
    files = {}
    for id, kind in enumerate(("bus", "car", "van"), 1):
        files |= pairs(*[encoded(id == IDS)] * 3, name=name.format(kind=kind))
    answers = offered(format, write(tmp_path / "in", files), tmp_path / "asked", "several masks")
    assert len(answers) == 3
    assert (converted(files, **answers[1])[0] == (IDS == 2)).all()
    assert len(masks_of(tmp_path / "out")) == 3


@pytest.mark.parametrize(
    ("mask", "content", "names"),
    [
        (IDS, '{"a": 0, "c": 2, "b": 1}', "abc"),
        (IDS, '{"count": 2, "class_names": ["a", "b", "c"]}', "abc"),
        (IDS, '{"id2label": {"0": "a", "1": "b", "2": "c"}}', "abc"),
        (RGB[IDS], '{"a": [0, 0, 0], "b": [200, 0, 0], "c": "#0000fa"}', "abc"),
        (IDS, '{"width": 64, "height": 48, "count": 2}', "012"),
        (IDS, '{"version": 1, "width": 64, "count": 2}', "012"),
    ],
)
def test_json_names_the_classes(converted, mask, content, names):
    found, classes, _ = converted(pairs(encoded(mask)) | {"classes.json": content})
    assert (found == IDS).all()
    assert classes == list(names)


def test_kittis_folders_are_sets_of_masks_and_no_classes(tmp_path):
    kinds = {"instance": IDS.astype(np.uint16) * 256, "semantic": IDS, "semantic_rgb": RGB[IDS]}
    files = {}
    for kind, mask in kinds.items():
        files |= pairs(*[encoded(mask)] * 3, name=f"{kind}/{{}}.png", image="image_2/{}.png")
    source = write(tmp_path / "in", files)
    objects, classes, _ = offered(None, source, tmp_path / "out", "several sets")
    assert offered(None, source, tmp_path / "out", "number objects", **objects)
    convert(None, source, tmp_path / "out", **classes)
    assert [(x == IDS).all() for x in masks_of(tmp_path / "out").values()] == [True] * 3


@pytest.mark.parametrize("other", ["{}_flipped", "i{}"])
def test_a_mask_that_has_its_own_image_is_no_second_one(tmp_path, converted, other):
    masks = [encoded(IDS)] * 3
    converted(pairs(*masks) | pairs(*masks, name=f"masks/{other}.png", image=f"images/{other}.jpg"))
    assert len(masks_of(tmp_path / "out")) == 6


def test_numbered_folders_are_batches_unless_they_have_the_same_names(tmp_path):
    def source(name, stems):
        files = {}
        for folder, stem in zip(("img1", "img2"), stems, strict=True):
            names = {"name": f"{folder}/{stem}{{}}-gt.png", "image": f"{folder}/{stem}{{}}.jpg"}
            files |= pairs(*[encoded(BINARY)] * 3, **names)
        return write(tmp_path / name, files)

    assert (
        convert(None, source("apart", "ab"), tmp_path / "out")["splits"]["train"]["examples"] == 6
    )
    assert offered(None, source("alike", "aa"), tmp_path / "asked", "several sets")


@pytest.mark.parametrize("cell", ["{}", "masks/{}.png"])
def test_a_class_for_each_image_beside_the_masks_is_asked_about(tmp_path, cell):
    rows = "".join(f"{n}.jpg,{cell.format(n % 2)}\n" for n in range(6))
    files = pairs(*[encoded(BINARY)] * 6) | {"about.csv": f"image,image_class\n{rows}"}
    source = write(tmp_path / "in", files)
    if cell == "{}":
        with pytest.raises(QuestionError, match=r"about\.csv also gives each a class"):
            convert(None, source, tmp_path / "out")
    format = "segmentation" if cell == "{}" else None
    assert convert(format, source, tmp_path / "out")["task"] == "segmentation"
