"""Reading every record of a dataset, to find what would stop or mislead a trainer."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate

from beam_tfrec import folder, storage
from beam_tfrec.codecs import images, tfrecord
from beam_tfrec.codecs.example import Features
from beam_tfrec.codecs.tfrecord import FRAMING_BYTES
from beam_tfrec.errors import DatasetError, StorageError
from beam_tfrec.findings import Rejection
from beam_tfrec.forks import can_fork, map_in_forks, usable_cores
from beam_tfrec.reading import values
from beam_tfrec.reading.catalog import NUMBERED, Catalog, Shard, altered_shards, record_files
from beam_tfrec.reading.records import read_index, read_shard
from beam_tfrec.reading.scene import Scene, read_scene
from beam_tfrec.threads import map_ahead

PROBLEMS_KEPT = 50


@dataclass
class Verdict:
    checked: Counter[str] = field(default_factory=Counter)  # shards, records, images, boxes
    problems: list[str] = field(default_factory=list)  # the first of them
    problem_count: int = 0

    def report(self, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < PROBLEMS_KEPT:
            self.problems.append(problem)

    def merge(self, other: "Verdict") -> None:
        self.checked += other.checked
        self.problems = (self.problems + other.problems)[:PROBLEMS_KEPT]
        self.problem_count += other.problem_count


def _feature_faults(features: Features, catalog: Catalog) -> Iterator[str]:
    for key in sorted(features.keys() ^ catalog.features.keys()):
        yield f"it has {key}, which the manifest lacks" if key in features else f"it lacks {key}"
    for key, (kind, stored) in features.items():
        if (feature := catalog.features.get(key)) is None:
            continue
        expected = feature.length if feature.is_list else 1
        if kind != feature.type:
            yield f"{key} is {kind}, and the manifest says {feature.type}"
        elif expected not in (None, len(stored)) and (stored or not feature.optional):
            yield f"{key} has {len(stored):,} values, and the manifest says {expected:,}"


def _image_faults(scene: Scene, *, ours: bool) -> Iterator[str]:
    try:
        header = scene.header()
        width, height = header.width, header.height
        images.prove(scene.image or b"", header, [])
        for mask in scene.masks:
            drawn = images.read_header(mask)
            images.prove(mask, drawn, [])
            if (drawn.width, drawn.height) != (width, height):
                yield f"a mask is {drawn.width}x{drawn.height}, and the image {width}x{height}"
    except Rejection as rejection:
        yield rejection.detail[0].lower() + rejection.detail[1:]
        return
    if scene.size and scene.size != (width, height):
        yield f"the image is {width}x{height}, and the record says {scene.size[0]}x{scene.size[1]}"
    if ours and hashlib.sha256(scene.image or b"").hexdigest().encode() != scene.digest:
        yield "the image does not have its SHA-256"


def _label_faults(scene: Scene, classes: Mapping[int, str]) -> Iterator[str]:
    given = [x for x in (scene.labels, scene.names, scene.masks) if x and scene.of_objects]
    if len(lengths := {len(x) for x in (*scene.edges, *given)}) > 1:
        yield f"its lists of edges, classes and masks differ in length: {sorted(lengths)}"
    for number, (xmin, ymin, xmax, ymax) in enumerate(scene.boxes):
        if not (0 <= xmin < xmax <= 1 and 0 <= ymin < ymax <= 1):
            yield (
                f"box {number} has no area or is not within [0, 1]: "
                f"x {xmin:g} to {xmax:g}, y {ymin:g} to {ymax:g}"
            )
    for label, name in zip(scene.labels, scene.names, strict=False) if classes else ():
        if classes.get(label) != name:
            yield f"the manifest has no class {name!r} with the id {label}"


def _record_faults(
    record: bytes, catalog: Catalog, classes: Mapping[int, str], checked: Counter[str]
) -> Iterator[str]:
    features = values.parse(record)
    if catalog.task:
        yield from _feature_faults(features, catalog)
    elif not values.is_example(record):  # a TFRecord may hold anything
        checked["other"] += 1
    if features and (scene := read_scene(features, catalog)):
        checked["box"] += len(scene.boxes)
        yield from _label_faults(scene, classes)
        if scene.image is not None:
            checked["image"] += 1
            yield from _image_faults(scene, ours=bool(catalog.task))


def _verify_shard(shard: Shard, catalog: Catalog) -> Verdict:
    verdict, sizes = Verdict(Counter(shard=1)), []
    classes = {x.id: x.name for x in catalog.classes}
    try:
        for number, record in enumerate(read_shard(shard)):
            sizes.append(len(record) + FRAMING_BYTES)
            for fault in _record_faults(record, catalog, classes, verdict.checked):
                verdict.report(str(tfrecord.record_error(shard.path, number, fault)))
        file = storage.stat(shard.path) if catalog.task else None
        if file and storage.checksum(file) != shard.crc32c:
            verdict.report(f"{shard.path} is not the file that the manifest describes.")
        elif shard.index and read_index(catalog, shard).tolist() != [0, *accumulate(sizes)]:
            verdict.report(f"{catalog.path}/{shard.index} does not match its shard.")
    except (DatasetError, StorageError) as error:
        verdict.report(str(error))
    verdict.checked["record"] = len(sizes)
    return verdict


def _folder_problems(catalog: Catalog) -> Iterator[str]:
    listed = {shard.file for shard in catalog.shards}
    prefixes = tuple(f"{split}-" for split in catalog.splits)
    present = {file.name for file in storage.walk(catalog.path, lambda _: False)}
    matched = {x.name for x in record_files(catalog.path)}
    for name in sorted((matched | {x for x in present if x.startswith(prefixes)}) - listed):
        yield f"{catalog.path}/{name} is a stray: {folder.MANIFEST} does not list it."
    for name in sorted(set(catalog.side_files) - present):
        yield f"{catalog.path}/{name} is missing."


def _numbering_problems(catalog: Catalog) -> Iterator[str]:
    """With no manifest, names such as `train-00001-of-00004` tell which shards there should be."""
    named = (NUMBERED.fullmatch(shard.path) for shard in catalog.shards)
    sets = Counter((x["before"], x["after"], x["count"]) for x in named if x)
    counts = Counter((before, after) for before, after, _ in sets)
    for (before, after, count), found in sets.items():
        if found != int(count):
            yield f"{before}-*-of-{count}{after}: there are {found:,} of these shards."
        elif counts[before, after] > 1:
            yield f"{before}-*-of-{count}{after} lie among shards of another run."


def verify(catalog: Catalog) -> Verdict:
    verdict, absent = Verdict(), set()
    for shard, problem in altered_shards(catalog, catalog.shards):
        verdict.report(problem)
        if storage.stat(shard.path) is None:
            absent.add(shard.path)
    if catalog.task or storage.is_folder(catalog.path):  # files named one by one are a choice
        for problem in (_folder_problems if catalog.task else _numbering_problems)(catalog):
            verdict.report(problem)
    shards = [shard for shard in catalog.shards if shard.path not in absent]
    workers = min(usable_cores(), len(shards))
    spread = map_in_forks if workers > 1 and can_fork() else map_ahead
    for found in spread(lambda shard: _verify_shard(shard, catalog), shards, workers):
        verdict.merge(found)
    return verdict
