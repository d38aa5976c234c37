"""Masks that could pass for what they are not, and innocent ones that look like them."""

import numpy as np
import pytest
from PIL import Image

from beam_tfrec.formats.segmentation.evidence import Evidence
from tests.answers import offered
from tests.helpers import convert, write
from tests.test_segmentation import BINARY, IDS, RGB, encoded, in_voc, masks_of, pairs

WHITE = BINARY * 255
DISC = (np.hypot(*np.ogrid[-48:48, -64:64]) < 20).astype(np.uint8)
SPECKED = RGB[IDS]
SPECKED[40, 3] = 90


def halved(array):
    return np.asarray(Image.fromarray(array).reduce(2))


def photographs(name, count=6):
    noise = np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8)
    return {name.format(n): encoded(x) for n, x in enumerate(noise)}


def copies(name, mask=WHITE, count=6, format="PNG"):
    return {name.format(n): encoded(mask, format) for n in range(count)}


@pytest.fixture
def read(tmp_path):
    """The classes' names and train's masks, after the given answer to a question if one is due."""

    def run(files, doubt=None, answer=0, format=None):
        source, output = write(tmp_path / "in", files), tmp_path / "out"
        flags = offered(format, source, output, doubt)[answer] if doubt else {}
        manifest = convert(format, source, output, overwrite=True, **flags)
        return [x["name"] for x in manifest["classes"]], list(masks_of(output).values())

    return run


@pytest.mark.parametrize("lists", [{}, {"classes.txt": "background\nroad"}])
def test_255_alone_is_the_foreground_in_any_palette(read, lists):
    names, masks = read(pairs(in_voc(WHITE)) | lists)
    assert len(names) == 2
    assert (masks[0] == BINARY).all()


@pytest.mark.parametrize(
    ("masks", "count"),
    [
        ([halved(DISC * 8)], 2),
        ([halved(RGB[DISC])], 2),
        ([SPECKED], 3),
        ([np.where(SPECKED[..., 1] == 90, 100, WHITE)], 2),
        ([np.uint8([0, x, 255])[IDS] for x in (127, 128)], 3),
    ],
    ids=["edges of ids", "edges of colours", "speck", "grey speck", "twin"],
)
def test_stray_values_are_asked_about(read, masks, count):
    files = pairs(*map(encoded, masks))
    assert len(read(files, "soft edges, specks")[0]) == count
    assert len(read(files, "soft edges, specks", 1)[0]) > count


@pytest.mark.parametrize("paint", [np.uint8([0, 1, 2]), RGB], ids=["ids", "colours"])
def test_thin_lines_are_classes(read, paint):
    lines = np.zeros_like(IDS)
    lines[:, 10], lines[:, 30] = 1, 2
    assert len(read(pairs(encoded(paint[lines])))[0]) == 3


@pytest.mark.parametrize(
    ("masks", "doubt"),
    [
        ([encoded(IDS), encoded(IDS * 127)], "several values"),
        ([encoded(WHITE), encoded(RGB[BINARY])], "several values"),
        ([encoded(DISC * 3, "JPEG")], "compressed"),
        (
            [encoded(np.repeat(np.arange(5, 101, dtype=np.uint8), 128).reshape(96, 128))],
            "96 values",
        ),
    ],
    ids=range(4),
)
def test_values_unlike_classes_are_asked_about(read, masks, doubt):
    assert read(pairs(*masks), doubt, -1)[0] == ["background", "foreground"]


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_black_on_white_is_asked_about(read, format):
    dark = np.uint8(IDS == 1)
    files = pairs(encoded(255 - dark * 255, format), name=f"masks/{{}}.{format.lower()}")
    for answer, expected in enumerate((dark, 1 - dark)):
        names, masks = read(files, "white surrounds", answer)
        assert names == ["background", "foreground"]
        assert (masks[0] == expected).all()


def test_a_large_white_object_is_the_foreground(read):
    large = np.pad(np.ones((44, 64), np.uint8), ((4, 0), (0, 0)))
    assert (read(pairs(encoded(large * 255)))[1][0] == large).all()


def test_a_mask_outside_the_sample_is_held_to_the_others(read, monkeypatch):
    seen = Evidence("masks/0.png", [encoded(BINARY)])
    monkeypatch.setattr("beam_tfrec.formats.segmentation.format._evidence", lambda _: seen)
    masks = read(pairs(encoded(BINARY), encoded(WHITE)), "only 0 and 255")[1]
    assert [(x == BINARY).all() for x in masks] == [True] * 2


def test_a_small_object_of_an_unlisted_colour_is_no_stray(read):
    mask = RGB[BINARY]
    mask[40:44, 4:8] = RGB[2]
    big = np.pad(mask, ((0, 48), (0, 64), (0, 0)))
    table = {"colors.csv": "name,r,g,b\nsky,0,0,0\nroad,200,0,0"}
    assert 255 in read(pairs(encoded(big)) | table, "No class has")[1][0]


@pytest.mark.parametrize(
    ("mask", "name", "content", "names"),
    [
        (IDS, "labels.txt", "0 a\n2 c\n1 b", "abc"),
        (IDS, "labels.txt", "0: a\n1: b\n2: c", "abc"),
        (IDS * 100, "labels.txt", "a 0\nc 200\nb 100", "abc"),
        (IDS, "classes.csv", "0,a\n1,b\n2,c", "abc"),
        (IDS, "data.yaml", "names: [a, b, c]", "abc"),
        (IDS, "classes.txt", "zone 1\nzone 2\nzone 3", ["zone 1", "zone 2", "zone 3"]),
        (BINARY, "classes.txt", "road", ["background", "road"]),
        (IDS, "labels.txt", "0.jpg\n1.jpg", "012"),
    ],
)
def test_lists_name_the_values(read, mask, name, content, names):
    found, masks = read(pairs(encoded(mask)) | {name: content})
    assert found == list(names)
    assert (masks[0] == (BINARY if mask is BINARY else IDS)).all()


def test_a_list_that_does_not_fit_is_asked_about(read):
    files = pairs(encoded(RGB[IDS])) | {"classes.txt": "sky\nroad\ncar"}
    assert read(files, "does not show which")[0] == ["#000000", "#0000fa", "#c80000"]


def test_a_list_whose_background_is_not_first_is_asked_about(read):
    files = pairs(encoded(WHITE)) | {"classes.txt": "road\nbackground"}
    assert read(files, "By the order")[0] == ["road", "background"]
    assert read(files, "By the order", 1)[0] == ["background", "road"]


@pytest.mark.parametrize(
    ("others", "doubt", "answer"),
    [
        (copies("vessels/{}.png", 255 - WHITE), "several sets", 0),
        (copies("masks/{}.jpg", 255 - WHITE, format="JPEG"), "several masks", 1),
        (copies("colour/{}.png", RGB[IDS]) | copies("predictions/{}.png", 255 - WHITE), None, 0),
    ],
    ids=range(3),
)
def test_another_set_of_masks_is_asked_about_unless_it_is_derived(read, others, doubt, answer):
    masks = read(photographs("images/{}.png") | copies("masks/{}.png") | others, doubt, answer)[1]
    assert [(x == BINARY).all() for x in masks] == [True] * 6


@pytest.mark.parametrize(
    ("name", "doubt"),
    [("test/pred_masks/{}.png", "a model's"), ("test/masks/b{}c.png", "left out")],
)
def test_a_split_with_doubtful_masks_is_asked_about(read, name, doubt):
    files = photographs("train/images/{}.png") | copies("train/masks/{}.png")
    assert (
        len(read(files | photographs("test/images/{}.png", 12) | copies(name, count=12), doubt)[1])
        == 6
    )


@pytest.mark.parametrize("format", [None, "segmentation"])
def test_masks_of_any_name_can_be_chosen(read, format):
    files = photographs("images/{}.png") | copies("mask/{}.png", 255 - WHITE)
    masks = read(files | copies("vessels/{}.png"), "several sets", 1, format)[1]
    assert [(x == BINARY).all() for x in masks] == [True] * 6


@pytest.mark.parametrize("format", [None, "segmentation"])
def test_images_alone_chooses_among_several_views(tmp_path, format):
    files = photographs("left/{}.png") | photographs("right/{}.png") | copies("labels/{}.png")
    source = write(tmp_path / "in", files)
    convert(format, source, tmp_path / "out", images=source / "left")
    assert len(masks_of(tmp_path / "out")) == 6


def test_masks_named_for_their_classes_are_not_passed_over(read):
    files = photographs("images/{}.png")
    files |= {f"masks/{n}_{'liver' if n % 2 else 'lung'}.png": encoded(WHITE) for n in range(6)}
    assert len(read(files, "several names")[1]) == 3


def test_masks_in_a_folder_of_any_name_are_no_class(tmp_path, read):
    files = photographs("x/{}.png") | copies("y/{}.png")
    offered(None, write(tmp_path / "in", files), tmp_path / "out", "may be the masks")
    assert len(read(files, format="segmentation")[1]) == 6


def test_flat_pictures_of_the_same_names_are_classes(tmp_path):
    source = write(
        tmp_path / "in", copies("box/{}.png") | copies("disc/{}.png", halved(DISC * 255))
    )
    assert len(convert(None, source, tmp_path / "out")["classes"]) == 2


def test_masks_of_no_split_are_not_those_of_the_test_images(read):
    files = photographs("train/{}.png") | photographs("test/{}.png", 3) | copies("masks/{}.png")
    assert len(read(files)[1]) == 6


def test_a_folder_of_all_masks_beside_the_splits_is_no_split(tmp_path):
    files = {}
    for home in ("", "train/", "val/"):
        files |= photographs(home + "images/{}.png") | copies(home + "masks/{}.png")
    manifest = convert(None, write(tmp_path / "in", files), tmp_path / "out")
    assert set(manifest["splits"]) == {"train", "val"}
