import pytest

from beam_tfrec import DatasetError
from tests.answers import assert_replays, edited_layout, offered
from tests.helpers import by_filename, convert, picture, pixel_boxes, read_faults, write, xml

HEAD = "filename,class,xmin,ymin,xmax,ymax\n"
A, B = "a.jpg,dog,8,6,32.5,24\n", "b.jpg,cat,16,12,48,36\n"
CLEAN = HEAD + A + B
EXPECTED = {"a.jpg": [("dog", 8, 6, 32.5, 24)], "b.jpg": [("cat", 16, 12, 48, 36)]}


def converted(tmp_path, content, **options):
    source = write(
        tmp_path / "in", {"a.jpg": picture(1), "b.jpg": picture(2), "boxes.csv": content}
    )
    convert("csv_boxes", source, tmp_path / "out", **options)
    boxes = {name: pixel_boxes(x) for name, x in by_filename(tmp_path / "out").items()}
    return boxes, read_faults(tmp_path / "out")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("32.5", "32,5"),
        "Boxes, March,,,,\n\n" + HEAD + A + ",,,,,\n\n" + B,
        HEAD + A + HEAD + B,
        "Path,ClassName,Roi.X1,Roi.Y1,Roi.X2,Roi.Y2\n" + A + B,
        CLEAN.replace("a.jpg", "C:\\old\\pictures\\a.jpg").replace("b.jpg", "b"),
        ",Y Max,X_MAX,Label,y-min,XMin,Image\n0,24,32.5,dog,6,8,a.jpg\n1,36,48,cat,12,16,b.jpg",
        "image,label,x,y,width,height\na.jpg,dog,8,6,24.5,18\nb.jpg,cat,16,12,32,24",
        "image,label,cx,cy,w,h\na.jpg,dog,20.25,15,24.5,18\nb.jpg,cat,32,24,32,24",
        "file,label,x0,y0,x1,y1\n" + A + B,
        HEAD + "a.jpg,dog,0.125,0.125,0.5078125,0.5\nb.jpg,cat,0.25,0.25,0.75,0.75",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_boxes(tmp_path, content):
    assert converted(tmp_path, content) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("f,k,l,t,r,b\n" + A + B, "filename=f,class=k,xmin=l,ymin=t,xmax=r,ymax=b"),
        (
            "dog,a.jpg,8,32.5,6,24\ncat,b.jpg,16,48,12,36",
            "class=1,filename=2,xmin=3,xmax=4,ymin=5,ymax=6",
        ),
        ('image,label,bbox\na.jpg,dog,"[8, 6, 32.5, 24]"\nb.jpg,cat,16 12 48 36', "bbox=bbox"),
        ("image,label,bbox\na.jpg,dog,8 6 24.5 18\nb.jpg,cat,16 12 32 24", "bbox_xywh=bbox"),
        (
            "file,class,x,y,w,h\na.jpg,dog,20.25,15,24.5,18\nb.jpg,cat,32,24,32,24",
            "xcenter=x,ycenter=y",
        ),
    ],
)
def test_columns_can_be_named(tmp_path, content, columns):
    assert converted(tmp_path, content, columns=columns) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ("b.jpg,cat,16,12,,36", "Line 4: xmax is missing"),
        ("b.jpg,cat,16,12,NaN,36", "Line 4: xmax is 'NaN'"),
        ("b.jpg,,16,12,48,36", "Line 4: the class is missing"),
        ("b.jpg,cat,16,12,48,5,36", "Line 4: it has 7 cells"),
        ("b.jpg,cat,0.25,0.25,0.75,0.75", "fractions"),
    ],
)
def test_a_bad_row_rejects_its_whole_image(tmp_path, row, says):
    boxes, [issue] = converted(tmp_path, CLEAN + row)
    assert list(boxes) == ["a.jpg"]
    assert (issue["action"], issue["source"]) == ("rejected", "boxes.csv")
    assert says in issue["message"]
    assert "b.jpg" in issue["message"]


def test_points_group_thousands_where_commas_are_decimal(tmp_path):
    content = "image;width;height;label;x1;y1;x2;y2\na.jpg;6.400;4.800;dog;800;600;3.250,0;2.400"
    assert converted(tmp_path, content)[0] == {"a.jpg": EXPECTED["a.jpg"]}


def test_commas_group_thousands_where_points_are_decimal(tmp_path):
    content = 'image,w,h,label,x1,y1,x2,y2\na.jpg,"6,400","4,800",dog,800.0,600,"3,250","2,400"'
    assert converted(tmp_path, content)[0] == {"a.jpg": EXPECTED["a.jpg"]}


def test_flags_are_kept(tmp_path):
    converted(tmp_path, HEAD.strip() + ",IsGroupOf,difficult\na.jpg,dog,8,6,32,24,1\n" + A)
    record = by_filename(tmp_path / "out")["a.jpg"]
    assert (record["image/object/is_crowd"], record["image/object/difficult"]) == ([1, 0], [0, 0])


def test_a_row_with_no_box_is_a_background_image(tmp_path):
    assert converted(tmp_path, HEAD + A + "b.jpg,,,,,")[0]["b.jpg"] == []


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("image,label\na.jpg,dog\nb.jpg,cat", "pipelines.classification"),
        ("f,k,l,t,r,b\n" + A + B, "--columns"),
        (HEAD + 'a.jpg,"dog,8,6,32,24\n' + B, "after line 1"),
        (CLEAN.replace("dog", "café").encode("cp1252"), "Line 2 is not UTF-8"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(tmp_path, content, says):
    with pytest.raises(DatasetError, match=f"boxes.csv.*{says}"):
        converted(tmp_path, content)


def test_two_files_that_disagree_about_an_image_reject_it(tmp_path):
    write(tmp_path / "in", {"more.csv": HEAD + "b.jpg,cat,1,2,30,40"})
    boxes, issues = converted(tmp_path, CLEAN, max_rejected=2)
    assert list(boxes) == ["a.jpg"]
    assert [issue["code"] for issue in issues] == ["annotations_conflict"] * 2


def codes(issues):
    return sorted(issue["code"] for issue in issues)


@pytest.mark.parametrize(
    ("content", "count", "found"),
    [
        ("image,label,width,height,bbox\na.jpg,dog,64,48,32 12 48 36", 1, []),
        ("image,label,bbox\na.jpg,dog,0.5 0.25 0.75 0.75", 1, []),
        ("image,label,bbox" + "\na.jpg,dog,32 12 48 36" * 5, 5, []),
        ("image,label,bbox\na.jpg,dog,32 12 48 36", 1, []),
        ("a.jpg,dog,32,12,48,36", 1, []),
    ],
)
def test_a_bbox_column_is_corners_where_there_is_evidence(tmp_path, content, count, found):
    boxes, issues = converted(tmp_path, content)
    assert boxes == {"a.jpg": [("dog", 32, 12, 48, 36)] * count}
    assert codes(issues) == ["annotation_missing", *found]


def answered(tmp_path, content, **options):
    """The boxes of a.jpg under each answer to the question."""
    source = write(
        tmp_path / "in", {"a.jpg": picture(1), "b.jpg": picture(2), "boxes.csv": content}
    )
    answers = offered(None, source, tmp_path / "out", r"boxes\.csv", **options)
    return [converted(tmp_path, content, overwrite=True, **x)[0]["a.jpg"] for x in answers]


NEAR_ORIGIN = "".join(f'\nb.jpg,dog,"[{i},{i},30,25]"' for i in range(3, 8))


@pytest.mark.parametrize(
    ("content", "readings"),
    [
        (
            'image,label,bbox\na.jpg,dog,"[2,2,30,25]"' + NEAR_ORIGIN,
            [(2, 2, 30, 25), (2, 2, 32, 27)],
        ),
        ("image,label,x,y,w,h\na.jpg,dog,20,20,10,10", [(20, 20, 30, 30), (15, 15, 25, 25)]),
        ("image,label,x,y,w,h\na.jpg,dog,48,24,30,20", [(48, 24, 64, 44), (33, 14, 63, 34)]),
        ("image,label,bbox\na.jpg,dog,.5 .5 .25 .25", [(32, 24, 48, 36), (24, 18, 40, 30)]),
        ("a.jpg,dog,8,6,32,24", [(8, 6, 32, 24), (8, 6, 40, 30)]),
        ("dog,30,20,10,10,a.jpg", [(30, 20, 40, 30)]),
        (HEAD + 'a.jpg,dog,8,6,"9,500",24', [(8, 6, 64, 24), (8, 6, 9.5, 24)]),
        (HEAD + "a.jpg,dog,8,6,9.500,24", [(8, 6, 9.5, 24), (8, 6, 64, 24)]),
    ],
)
def test_numbers_that_fit_in_two_ways_are_asked_about(tmp_path, content, readings):
    assert answered(tmp_path, content) == [[("dog", *edges)] for edges in readings]


def test_it_asks_which_column_is_the_class_and_keeps_earlier_answers(tmp_path):
    content = "image,kind,who,x,y,w,h\na.jpg,dog,me,20,20,10,10"
    found = answered(tmp_path, content, columns="xcenter=x,ycenter=y")
    assert found == [[(name, 15, 15, 25, 25)] for name in ("dog", "me", "object")]


@pytest.mark.parametrize("corners", [",,,0.5,0.75,,", ",0.5,0.25,0.5,0.75,0.125,0.75"])
def test_automls_columns_are_offered(tmp_path, corners):
    content = f"TRAIN,gs://x/a.jpg,car,0.125,0.25{corners}\nTEST,b.jpg,car,0.125,0.25{corners}"
    assert [("car", 8, 12, 32, 36)] in answered(tmp_path, content)
    assert list(by_filename(tmp_path / "out", "test")) == ["b.jpg"]


def test_a_bbox_that_cannot_be_corners_ends_in_a_size(tmp_path):
    content = "image,label,bbox\na.jpg,dog,8 6 24.5 18\nb.jpg,cat,16 12 32 24\nb.jpg,cat,30 30 9 9"
    assert converted(tmp_path, content)[0]["a.jpg"] == EXPECTED["a.jpg"]


@pytest.mark.parametrize(
    "box",
    [
        "{'xmin': 32, 'ymin': 12, 'xmax': 48, 'ymax': 36}",
        '{""x"": 32, ""y"": 12, ""width"": 16, ""height"": 24}',
        "[32, 12, 48, 36]",
    ],
)
def test_a_cell_may_list_an_images_boxes(tmp_path, box):
    rows = f'a.jpg,48,64,"[{box}, {box}]",2\nb.jpg,48,64,[],0'
    boxes, issues = converted(tmp_path, f"fname,height,width,bbox,num_things\n{rows}")
    assert boxes == {"a.jpg": [("object", 32, 12, 48, 36)] * 2, "b.jpg": []}
    assert codes(issues) == ["field_ignored"]


@pytest.mark.parametrize(
    "points",
    ["x1,y1,x2,y2,x3,y3,x4,y4", "X0,Y0,X1,Y1,X2,Y2,X3,Y3", "x_1,y_1,x_3,y_3,x_2,y_2,x_4,y_4"],
)
def test_a_polygon_becomes_its_bounding_box(tmp_path, points):
    rows = "a.jpg,10,6,32.5,8,30,24,8,22,dog\nb.jpg,16,12,48,12,48,36,16,36,cat"
    boxes, issues = converted(tmp_path, f"filename,{points},label\n{rows}")
    assert (boxes, codes(issues)) == (EXPECTED, ["box_from_polygon"] * 2)


def test_a_box_is_preferred_to_its_landmarks(tmp_path):
    rows = "a.jpg,dog,8,6,24.5,18,9,9,12,9,10,14\nb.jpg,cat,16,12,32,24,20,20,30,20,25,30"
    assert converted(tmp_path, f"file,label,x,y,w,h,x1,y1,x2,y2,x3,y3\n{rows}")[0] == EXPECTED


@pytest.mark.parametrize("columns", [None, "filename=1,xmin=2,ymin=3,xmax=4,ymax=5,class=6"])
def test_with_no_heading_the_first_rows_are_kept(tmp_path, columns):
    content = "b.jpg,,,,,\na.jpg,8,6,32,24,7\na.jpg,16,12,60,36,A"
    expected = {"a.jpg": [("7", 8, 6, 32, 24), ("A", 16, 12, 60, 36)], "b.jpg": []}
    boxes, issues = converted(tmp_path, content, columns=columns)
    assert (boxes, codes(issues)) == (expected, [])


@pytest.mark.parametrize(
    ("heading", "name", "found"),
    [
        ("Species", "cat", []),
        ("source", "object", ["field_ignored"]),
        ("Worker ID", "object", ["field_ignored"]),
    ],
)
def test_the_only_column_left_is_the_class_unless_its_name_says_no(tmp_path, heading, name, found):
    boxes, issues = converted(tmp_path, CLEAN.replace("class", heading))
    assert (boxes["b.jpg"], codes(issues)) == ([(name, 16, 12, 48, 36)], found)


@pytest.mark.parametrize(
    ("rows", "boxes", "code"),
    [
        ("b.jpg,No finding,,,,\n" * 2, [], "class_as_background"),
        ("b.jpg,dog,,,,", None, "annotation_malformed"),
        ("b.jpg,fox,,,,", None, "annotation_malformed"),
        (B + "b.jpg,No finding,,,,", None, "annotation_malformed"),
    ],
)
def test_a_class_that_never_has_a_box_marks_a_background_image(tmp_path, rows, boxes, code):
    write(tmp_path / "in", {"c.jpg": picture(3), "more.csv": HEAD + "c.jpg,fox,1,2,30,40"})
    found, issues = converted(tmp_path, HEAD + A + rows)
    assert (found.get("b.jpg"), codes(issues)) == (boxes, [code])


def test_open_images_as_fiftyone_lays_it_out(tmp_path):
    files = {
        "data/a.jpg": picture(),
        "labels/detections.csv": "ImageID,Source,LabelName,XMin,XMax,YMin,YMax\n"
        "a,xclick,/m/1,0.25,0.75,0.25,0.75\na,xclick,/m/2,0,0.5,0,0.5",
        "labels/segmentations.csv": "MaskPath,ImageID,LabelName,BoxXMin,BoxXMax,BoxYMin,BoxYMax\n"
        "a_1.png,a,/m/1,0.25,0.75,0.25,0.75",
        "metadata/classes.csv": "/m/1,Cat,\n/m/2,Dog,checked",
    }
    write(tmp_path / "in/validation", files)
    convert("csv_boxes", tmp_path / "in", tmp_path / "out")
    boxes = pixel_boxes(by_filename(tmp_path / "out", "val")["a.jpg"])
    assert boxes == [("Cat", 16, 12, 48, 36), ("Dog", 0, 0, 32, 24)]


@pytest.mark.parametrize("prose", ["Copyright 2010, A", '"Font Software" refers to', b"\xa9 2010"])
def test_an_unrelated_text_file_is_not_taken_for_the_boxes(tmp_path, prose):
    source = write(tmp_path / "in", {"a.jpg": picture(), "a.xml": xml(), "font/OFL.txt": prose})
    with pytest.raises(DatasetError, match=r"Looked for a \.csv.*pipelines\.voc"):
        convert("csv_boxes", source, tmp_path / "out")
    convert("csv_boxes", write(source, {"boxes.txt": HEAD + A}), tmp_path / "out")
    assert pixel_boxes(by_filename(tmp_path / "out")["a.jpg"]) == EXPECTED["a.jpg"]


@pytest.mark.parametrize("row", [b"b.jpg,caf\xe9,1,2,3,4", b'b.jpg,"cat,1,2,3,4'])
def test_a_damaged_text_file_of_boxes_is_not_passed_over(tmp_path, row):
    files = {"a.jpg": picture(), "train.txt": HEAD + A, "val.txt": HEAD.encode() + row}
    with pytest.raises(DatasetError, match=r"^val\.txt"):
        convert("csv_boxes", write(tmp_path / "in", files), tmp_path / "out")


def test_fractions_far_down_a_file_are_asked_about(tmp_path):
    content = HEAD + ("b.jpg" + "," * 300 + "\n") * 1000 + "a.jpg,dog,0.125,0.125,0.5,0.5"
    assert answered(tmp_path, content) == [[("dog", 8, 6, 32, 24)]]


def test_a_table_of_sizes_makes_no_dataset_of_boxes(tmp_path):
    source = write(tmp_path / "in", {"parts.csv": "id,x,y,width,height\n1,2,3,4,5\n2,3,4,5,6"})
    assert convert(None, source, tmp_path / "out")["features"].keys() >= {"x", "width"}


def test_a_layout_replays(tmp_path):
    content = "Boxes\n" + CLEAN.replace(",", ";").replace("32.5", "32,5")
    files = {"a.jpg": picture(1), "b.jpg": picture(2), "boxes.csv": content, "notes.csv": "a,b"}
    assert_replays("csv_boxes", write(tmp_path / "in", files), tmp_path)


def test_an_edited_layout_is_followed_and_a_changed_heading_refused(tmp_path):
    content = "file,label,kind,x1,y1,x2,y2\na.jpg,dog,pet,8,6,32,24"
    converted(tmp_path, content)
    change = {"class": "kind"}
    layout = edited_layout(
        tmp_path / "out", lambda x: x["tables"]["boxes.csv"]["columns"].update(change)
    )
    boxes, _ = converted(tmp_path, content, layout=layout, overwrite=True)
    assert boxes == {"a.jpg": [("pet", 8, 6, 32, 24)]}
    with pytest.raises(DatasetError, match=r"boxes\.csv: line 1.*class=kind"):
        converted(tmp_path, content.replace("kind", "sort"), layout=layout, overwrite=True)
