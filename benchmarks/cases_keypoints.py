"""Converting COCO's keypoints.

python -m benchmarks.cases_keypoints INPUT OUTPUT

runs the peer, which decodes each image and checks each point, from a pool.
"""

import io
import json
import random
import sys
from collections import defaultdict
from pathlib import Path

from PIL import Image

from benchmarks import inputs
from benchmarks.baselines import image_example, pool
from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated
from benchmarks.make_voc import write_voc

NAMES = [f"joint_{number}" for number in range(17)]
_photos = generated("posed", lambda root: write_voc(root, 4000, seed=4))


def write_poses(root, source):
    """As in COCO, a third of the points are not labelled."""
    inputs.write_coco(root, source)
    content, chance = json.loads((root / "instances.json").read_bytes()), random.Random(0)
    for category in content["categories"]:
        category["keypoints"] = NAMES
    for item in content["annotations"]:
        (x, y, width, height), item["keypoints"] = item["bbox"], []
        for visibility in chance.choices((0, 1, 2), (3, 1, 5), k=len(NAMES)):
            point = x + chance.randint(0, width), y + chance.randint(0, height), visibility
            item["keypoints"] += point if visibility else (0, 0, 0)
    (root / "instances.json").write_text(json.dumps(content))


def example(task):
    path, objects = task
    image = Image.open(io.BytesIO(encoded := path.read_bytes()))
    image.load()
    width, height = image.size
    ints, floats, strings = defaultdict(list), defaultdict(list), defaultdict(list)
    for item, name in objects:
        x, y, w, h = item["bbox"]
        edges = x / width, y / height, (x + w) / width, (y + h) / height
        for key, edge in zip(inputs.EDGES, edges, strict=True):
            floats[f"image/object/bbox/{key}"].append(min(max(edge, 0), 1))
        ints["image/object/class/label"].append(item["category_id"])
        strings["image/object/class/text"].append(name.encode())
        values, labelled = item["keypoints"], 0
        for point, x, y, v in zip(NAMES, values[::3], values[1::3], values[2::3], strict=True):
            is_labelled = v in (1, 2) and 0 <= x <= width and 0 <= y <= height
            labelled += is_labelled
            floats["image/object/keypoint/x"].append(is_labelled * x / width)
            floats["image/object/keypoint/y"].append(is_labelled * y / height)
            ints["image/object/keypoint/visibility"].append(is_labelled * v)
            strings["image/object/keypoint/text"].append(point.encode())
        ints["image/object/keypoint/num"].append(labelled)
    return image_example(path.name, encoded, image.size, dict(ints), dict(floats), dict(strings))


def script(source, output):
    content = json.loads((source / "instances.json").read_bytes())
    names = {category["id"]: category["name"] for category in content["categories"]}
    objects = defaultdict(list)
    for item in content["annotations"]:
        objects[item["image_id"]].append((item, names[item["category_id"]]))
    tasks = [(source / "images" / x["file_name"], objects[x["id"]]) for x in content["images"]]
    random.Random(0).shuffle(tasks)
    output.mkdir(parents=True)
    pool(tasks, example, output, max(1, len(tasks) // 500), "")


poses = generated("poses", lambda root: write_poses(root, _photos()))
PEER = {"pool": lambda source, output: ("-m", "benchmarks.cases_keypoints", source, output)}
CASES = [Case("COCO keypoints, 4,000 images", poses, ours("coco"), PEER, 2)]

if __name__ == "__main__":
    script(*map(Path, sys.argv[1:]))
