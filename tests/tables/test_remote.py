"""Tables in the emulator."""

from beam_tfrec import storage
from beam_tfrec.formats.source import Source, new_tree
from beam_tfrec.formats.table import text
from beam_tfrec.model import Rows
from beam_tfrec.options import parse_options
from tests.emulator import bucket, emulator, upload  # noqa: F401


def test_a_table_is_streamed_though_a_small_file_precedes_it(bucket, monkeypatch):  # noqa: F811
    large = "id,name\n" + "".join(f"{n},a name\n" for n in range(200_000))
    upload(bucket, {"day-1.csv": "id,name\n1,a\n", "day-2.csv": large})
    options = parse_options("table", {"input": bucket})
    tree, files = (
        new_tree(bucket, None, options),
        sorted(storage.walk(bucket), key=lambda x: x.name),
    )
    for file in files:
        tree.add(file)
    source, blocks, read = Source(tree, None, options), text.blocks, []
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr(text, "blocks", lambda file: (read.append(x) or x for x in blocks(file)))
    runs = (item for item in source.read(files) if isinstance(item, Rows))
    first = next(rows for rows in runs if rows.source == "day-2.csv")
    read_by_then = len(read)
    assert first.count + sum(rows.count for rows in runs) == 200_000
    assert read_by_then < len(read) / 4
