"""The code that is running, as a wheel for workers that do not have it.

Beam's `--setup_file` needs a source tree, which an installed package lacks, and would let
workers choose other versions of the image libraries, and so write other bytes.
"""

import ast
import re
from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile  # type: ignore[import-untyped]

from beam_tfrec.version import __version__

_NAME = "beam-tfrec"
_PACKAGE = Path(__file__).parents[1]
_STEM = f"{_PACKAGE.name}-{__version__}"
# Their versions decide the bytes of images and masks. A pin on any other could break the Beam that
# the workers' image has, as one on protobuf does.
_PINNED = ("pillow", "pycocotools", "simplejpeg", "zlib-ng")
_WHEEL = f"Wheel-Version: 1.0\nGenerator: {_NAME}\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def _requirements() -> list[str]:
    """From the metadata of this very copy, or from setup.py in a checkout that has none."""
    for installed in metadata.distributions(name=_NAME, path=[str(_PACKAGE.parent)]):
        return [line for line in installed.requires or () if "extra ==" not in line]
    setup = ast.parse((_PACKAGE.parent / "setup.py").read_bytes())
    keywords = {node.arg: node.value for node in ast.walk(setup) if isinstance(node, ast.keyword)}
    return list(ast.literal_eval(keywords["install_requires"]))


def _for_workers(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return f"{name}=={metadata.version(name)}" if name.lower() in _PINNED else requirement


def _metadata() -> str:
    required = "".join(f"Requires-Dist: {_for_workers(line)}\n" for line in _requirements())
    return f"Metadata-Version: 2.1\nName: {_NAME}\nVersion: {__version__}\n{required}"


def build_wheel(folder: str) -> str:
    """Write the wheel, and return its path."""
    path = Path(folder, f"{_STEM}-py3-none-any.whl")
    with WheelFile(path, "w") as wheel:
        for file in sorted(_PACKAGE.rglob("*")):
            if file.is_file() and file.parent.name != "__pycache__":
                wheel.writestr(file.relative_to(_PACKAGE.parent).as_posix(), file.read_bytes())
        wheel.writestr(f"{wheel.dist_info_path}/METADATA", _metadata())
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", _WHEEL)
    return str(path)
