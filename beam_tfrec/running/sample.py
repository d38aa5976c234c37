"""The built-in sample: a small Pascal VOC dataset of street scenes, drawn from a seed."""

import io
import random
from collections.abc import Callable, Iterable

from lxml import etree
from lxml.builder import E
from PIL import Image, ImageDraw

from beam_tfrec import storage
from beam_tfrec.model import Box

_SIZE = _WIDTH, _HEIGHT = 480, 360
_FINER = 2  # it is drawn larger and reduced, for smooth edges
_SPLITS = {"train": range(18), "val": range(18, 24)}
_SKIES = "#8ec5f0", "#b9d6ec", "#f4c9a0", "#c9d1d9", "#6f9fd8"
_WALLS = "#c9a98a", "#a65e4e", "#d9d2c3", "#8793a1", "#b8b09d", "#6e7b8b"
_PAINTS = "#c8372d", "#2e62b0", "#e9ecef", "#e3b122", "#2f7d5b", "#23272e"
_DARK, _GLASS, _STEEL, _WHITE = "#1c1f24", "#cfe4f2", "#7b828c", "#f6f6f2"
_Part = tuple[str, str, tuple[float, ...]]  # a method of ImageDraw, a colour, and points in a box


def _car(rng: random.Random) -> Iterable[_Part]:
    paint, rear = rng.choice(_PAINTS), rng.uniform(0.04, 0.2)
    yield "polygon", paint, (rear, 0.42, rear + 0.1, 0, 0.62, 0, 0.78, 0.42)
    yield "polygon", _GLASS, (rear + 0.06, 0.38, rear + 0.13, 0.08, 0.6, 0.08, 0.71, 0.38)
    yield "rectangle", paint, (0.43, 0, 0.46, 0.4)
    yield "polygon", paint, (0, 0.45, 0.04, 0.38, 0.78, 0.38, 0.98, 0.5, 1, 0.82, 0, 0.82)
    for x in (0.11, 0.7):
        yield "ellipse", _DARK, (x, 0.56, x + 0.19, 1)
        yield "ellipse", _STEEL, (x + 0.05, 0.68, x + 0.14, 0.88)


def _cone(rng: random.Random) -> Iterable[_Part]:
    yield "polygon", rng.choice(("#f26a1b", "#f5821f")), (0.42, 0, 0.58, 0, 0.85, 0.9, 0.15, 0.9)
    yield "polygon", _WHITE, (0.32, 0.33, 0.68, 0.33, 0.745, 0.55, 0.255, 0.55)
    yield "rectangle", _DARK, (0, 0.9, 1, 1)


def _sign(rng: random.Random) -> Iterable[_Part]:
    yield "rectangle", _STEEL, (0.45, 1, 0.55, 2.8)
    yield "ellipse", _WHITE, (0, 0, 1, 1)
    yield "ellipse", (colour := rng.choice(_PAINTS[:2])), (0.05, 0.05, 0.95, 0.95)
    yield "rectangle", _WHITE, (0.2, 0.42, 0.7 if colour == _PAINTS[1] else 0.8, 0.58)
    if colour == _PAINTS[1]:
        yield "polygon", _WHITE, (0.55, 0.25, 0.85, 0.5, 0.55, 0.75)


def _light(rng: random.Random) -> Iterable[_Part]:
    yield "rectangle", _STEEL, (0.4, 1, 0.6, 2.4)
    yield "rectangle", _DARK, (0, 0, 1, 1)
    lit = rng.randrange(3)
    for n, colour in enumerate(("#ff4336", "#ffc21a", "#35d073")):
        yield (
            "ellipse",
            colour if n == lit else "#41464f",
            (0.17, 0.06 + n * 0.31, 0.83, 0.32 + n * 0.31),
        )


# Each class's parts, its width and height, how far below the kerb it ends, and how common it is.
_CLASSES: dict[str, tuple[Callable[[random.Random], Iterable[_Part]], int, int, range, int]] = {
    "light": (_light, 22, 56, range(-78, -72), 2),
    "sign": (_sign, 36, 36, range(-64, -58), 3),
    "car": (_car, 130, 56, range(40, 90), 6),
    "cone": (_cone, 26, 38, range(20, 90), 3),
}


def _background(canvas: ImageDraw.ImageDraw, kerb: int, rng: random.Random) -> None:
    def fill(colour: str, *edges: float) -> None:
        canvas.rectangle([x * _FINER for x in edges], colour)

    left = -rng.randrange(60)
    while left < _WIDTH:
        right, top = left + 22 * rng.randint(3, 6) + 10, kerb - rng.randint(70, 190)
        fill(rng.choice(_WALLS), left, top, right, kerb)
        for x in range(left + 10, right - 12, 22):
            for y in range(top + 10, kerb - 34, 26):
                fill(rng.choice((_GLASS, "#4d5a6a", "#5d6d80")), x, y, x + 12, y + 15)
        left = right + rng.choice((0, 0, 30, 70))
    fill("#b4b2ab", 0, kerb - 12, _WIDTH, kerb)
    fill(rng.choice(("#555a61", "#63666b", "#4a4e57")), 0, kerb, _WIDTH, _HEIGHT)
    for x in range(-rng.randrange(80), _WIDTH, 80):
        fill(_WHITE, x, kerb + 62, x + 42, kerb + 65)


def draw_street(rng: random.Random) -> tuple[Image.Image, list[Box]]:
    picture = Image.new("RGB", (_WIDTH * _FINER, _HEIGHT * _FINER), rng.choice(_SKIES))
    canvas, kerb, boxes = ImageDraw.Draw(picture), rng.randint(190, 245), []
    _background(canvas, kerb, rng)
    weights = [entry[-1] for entry in _CLASSES.values()]
    for third in rng.sample(range(3), rng.randint(1, 3)):  # so that none hides another
        [name] = rng.choices(list(_CLASSES), weights)
        parts, width, height, ends, _ = _CLASSES[name]
        scale = rng.uniform(0.8, 1.2)
        width, height = round(width * scale), round(height * scale)
        left = third * _WIDTH // 3 + rng.randrange(_WIDTH // 3 - width)
        top = kerb + round(rng.choice(ends) * scale) - height
        for method, colour, points in parts(rng):
            pairs = zip(points[::2], points[1::2], strict=True)
            placed = [((left + x * width) * _FINER, (top + y * height) * _FINER) for x, y in pairs]
            getattr(canvas, method)(placed, colour)
        boxes.append(Box(name, left, top, left + width, top + height))
    return picture.reduce(_FINER), boxes


def write_street(folder: str, name: str, picture: Image.Image, boxes: Iterable[Box]) -> None:
    size = E.size(E.width(str(picture.width)), E.height(str(picture.height)))
    annotation = E.annotation(E.filename(f"{name}.jpg"), size)
    for box in boxes:
        edges = (E(edge, str(getattr(box, edge))) for edge in ("xmin", "ymin", "xmax", "ymax"))
        annotation.append(E.object(E.name(box.name), E.bndbox(*edges)))
    picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
    storage.write(f"{folder}/JPEGImages/{name}.jpg", encoded.getvalue())
    storage.write(f"{folder}/Annotations/{name}.xml", etree.tostring(annotation, pretty_print=True))


def draw_sample(folder: str) -> None:
    rng = random.Random(1)  # gives both splits every class
    for split, numbers in _SPLITS.items():
        names = [f"street_{number:02d}" for number in numbers]
        storage.write(f"{folder}/ImageSets/Main/{split}.txt", "\n".join([*names, ""]).encode())
        for name in names:
            write_street(folder, name, *draw_street(rng))
