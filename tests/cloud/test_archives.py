"""Archives in a bucket, with the output and its spills there too."""

import pytest

from tests.cloud.test_convert import shards
from tests.emulator import objects, upload
from tests.helpers import convert, shard_bytes, write
from tests.test_archives import PACK, VOC


@pytest.mark.parametrize("kind", PACK)
def test_a_remote_archive_gives_the_records_of_its_folder(bucket, tmp_path, kind):
    upload(f"{bucket}/in", {f"a.{kind}": PACK[kind](VOC)})
    convert(None, f"{bucket}/in/a.{kind}", f"{bucket}/out")
    convert(None, write(tmp_path / "in", VOC), tmp_path / "out")
    assert shards(f"{bucket}/out") == shard_bytes(tmp_path / "out")
    assert not [name for name in objects(f"{bucket}/out") if "spill-" in name]
