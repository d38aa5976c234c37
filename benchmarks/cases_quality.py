"""Finding what is wrong with images, against CleanVision.

CLEANVISION_PYTHON is the interpreter of an environment that has `cleanvision==0.3.7`.
"""

import io
import os

import numpy as np
from PIL import Image

from benchmarks import inputs
from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated
from benchmarks.make_voc import picture

IN_OTHER_PYTHON = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
CLEANVISION = """
import sys, cleanvision
lab = cleanvision.Imagelab(sys.argv[1], verbose=False)
lab.find_issues(verbose=False)
"""


def write_distinct(root, count, size=(500, 375), format="JPEG"):
    """Class folders in which no two images are the same picture."""
    rng = np.random.default_rng(8)
    whole = Image.open(io.BytesIO(picture(rng, 2000, 2000)))

    def encoded(_):
        x, y = (int(rng.integers(2000 - side)) for side in size)
        data = io.BytesIO()
        whole.crop((x, y, x + size[0], y + size[1])).save(data, format, quality=95)
        return data.getvalue()

    inputs.write_folders(root, count, encoded, "jpg" if format == "JPEG" else "png")


def cleanvision(source, output):
    python = os.environ.get("CLEANVISION_PYTHON")
    if not python:
        raise FileNotFoundError("CLEANVISION_PYTHON is not set")
    return "-c", IN_OTHER_PYTHON, python, "-c", CLEANVISION, source


distinct = generated("distinct", lambda root: write_distinct(root, 5000))
CHECK = ours("classification", "--check_only")
CASES = [Case("5,000 JPEGs, `--check_only`", distinct, CHECK, {"CleanVision": cleanvision}, 10)]
