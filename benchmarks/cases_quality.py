"""Finding what is wrong with images, against CleanVision.

CLEANVISION_PYTHON is the interpreter of an environment that has `cleanvision==0.3.7`.
"""

import os

from benchmarks import inputs
from benchmarks.cases_images import ours
from benchmarks.harness import Case, generated

IN_OTHER_PYTHON = "import os, sys; os.execv(sys.argv[1], sys.argv[1:])"
CLEANVISION = """
import sys, cleanvision
lab = cleanvision.Imagelab(sys.argv[1], verbose=False)
lab.find_issues(verbose=False)
"""


def cleanvision(source, output):
    python = os.environ.get("CLEANVISION_PYTHON")
    if not python:
        raise FileNotFoundError("CLEANVISION_PYTHON is not set")
    return "-c", IN_OTHER_PYTHON, python, "-c", CLEANVISION, source


distinct = generated("distinct", lambda root: inputs.write_distinct(root, 5000, (500, 375)))
CHECK = ours("classification", "--check_only")
CASES = [Case("5,000 JPEGs, `--check_only`", distinct, CHECK, {"CleanVision": cleanvision}, 10)]
