import contextlib
from pathlib import Path
from unittest import mock

import beam_tfrec
from beam_tfrec.manifest import read_manifest
from beam_tfrec.reading.catalog import read_catalog
from beam_tfrec.reading.verify import verify
from beam_tfrec.storage.local import Local
from tests.helpers import convert, picture, voc_files, xml

# For each format, the files that two days write. The second adds, and changes what the first wrote.
HISTORIES = {
    "voc": (
        voc_files(12),
        {
            "JPEGImages/0003.jpg": picture(20),
            "JPEGImages/new.jpg": picture(21),
            "Annotations/new.xml": xml("new.jpg", [("ant", 8, 6, 32, 24)]),
        },
    ),
    "table": tuple(
        {"rows.csv": "id,name\n" + "".join(f"{x},row {x}\n" for x in ids)}
        for ids in (range(40), range(1, 45))
    ),
}


def append(format, source, output, **options):
    return convert(format, source, output, append=True, **options)


def problems(output):
    return verify(read_catalog(output)).problems


def totals(manifest):
    """Added, changed and removed, in all splits."""
    changes = manifest["changes"].values()
    return tuple(sum(x[name] for x in changes) for name in ("added", "changed", "removed"))


def records(output):
    """Each with its split."""
    splits = read_manifest(str(output)).splits
    return [(split, record) for split in splits for record in beam_tfrec.Records(output, split)]


def images(output):
    return {record["image/filename"].decode(): (split, record) for split, record in records(output)}


def slots(output):
    return {
        name: (x, int(record["image/source_id"])) for name, (x, record) in images(output).items()
    }


def inodes(output):
    """A shard keeps its own when it is renamed, and not when it is written again."""
    shards = Path(output).glob("*.tfrecord*")
    return {(x.stat().st_ino, x.stat().st_mtime_ns) for x in shards}


@contextlib.contextmanager
def images_read():
    """Gives the names of the JPEGs that this process reads meanwhile."""
    names, real = set(), Local.read

    def read(self, path, *arguments):
        if path.endswith(".jpg"):
            names.add(Path(path).name)
        return real(self, path, *arguments)

    with mock.patch.object(Local, "read", read):
        yield names
