"""Which of an input's files are its tables, where nobody has named them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise

from beam_tfrec import storage
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.table.choices import TRIED_BYTES, count_rows, is_chosen
from beam_tfrec.formats.table.heading import filled_rows
from beam_tfrec.formats.table.previews import Preview, head_text, previews
from beam_tfrec.formats.table.splits import plain_split, stem
from beam_tfrec.model import File
from beam_tfrec.options import Options
from beam_tfrec.splits import split_in_name, split_of_file, split_of_folder, words

TABLES = ("csv", "tsv", "tab", "jsonl", "ndjson", "parquet", "parq", "pq", "npz")
# Beside a table these are usually its description, so they have to outweigh it.
_PERHAPS, _TEXTS = ("json", "data"), ("txt", "dat", "")
_IF_NAMED = (*_TEXTS, "tfrecord")  # shards of text are named like those of records
KINDS = (*TABLES, *_PERHAPS)
_DATA_FOLDER = re.compile(r"(?i)data(sets?)?|inputs?")
_OUTPUT_FOLDER = re.compile(r"(?i)(result|output|report|log|(ml)?run|model|prediction)s?")
_ASIDES = frozenset(("submission", "predictions", "dictionary", "codebook"))
# With as many rows as another table, these may be its labels.
_SHORT_ASIDES = frozenset(("results", "metrics", "summary", "description", "log", "history"))
_ROWS_AS_EVIDENCE, _FEW_ROWS, _MANY_TEXTS = 200, 10, 64


def is_prose(table: Preview) -> bool:
    """Whether its lines differ in their cells, are sentences, or come in paragraphs."""
    if not (dialect := table.dialect):
        return not table.columns
    rows = list(islice(filled_rows(head_text(table.file), dialect), _ROWS_AS_EVIDENCE))
    rows = [x for x in rows if x.line >= (dialect.first_row or min(dialect.header, default=0))]
    if dialect.width == 1:
        return any(" " in row.cells[0] for row in rows)
    gaps = sum(after.line > row.end + 1 for row, after in pairwise(rows))
    usual = max(Counter(len(row.cells) for row in rows).values(), default=0)
    return usual <= 0.9 * len(rows) or 3 < gaps < len(rows) / 2


def _outweigh(files: list[File], others: list[File], options: Options) -> bool:
    """Whether the largest is evidently a table, and far larger than the others together."""
    least = 2 * sum(file.size for file in others)
    heavy = [file for file in files if file.size > least]
    # With no extension, what cannot be read as text is no table.
    found = [x for x in previews(heavy, options) if names.kind_of(x.name) or not x.error]
    if not (largest := max(found, key=lambda table: table.file.size, default=None)):
        return False
    if largest.error:  # which has to be shown
        return stem(largest.name).lower() == "train" and not any(
            plain_split(x.name) for x in others
        )
    return len(largest.columns) > 1 and largest.rows > _FEW_ROWS + 1 and not is_prose(largest)


def candidates(tree: Tree, options: Options) -> list[File]:
    def allowed(files: Iterable[File], kinds: Sequence[str]) -> list[File]:
        own = (x for x in files if names.kind_of(x.name) in kinds and names.may_be_data(x.name))
        own = (x for x in own if tree.input.may_annotate(x) and not tree.filter.reason(x))
        return sorted(own, key=lambda file: file.name)

    def named() -> list[File]:
        """The tree keeps only a sample of these kinds."""
        return allowed(tree.input.files(), _IF_NAMED) if tree.folders(*_IF_NAMED) else []

    if options.tables:
        return tree.files(*KINDS) + [x for x in named() if is_chosen(x.name, options.tables)]
    files, perhaps = tree.files(*TABLES), tree.files(*_PERHAPS)
    if not tree.input.is_one_folder:
        return files or perhaps or named()
    if not files or _outweigh(perhaps, files, options):
        files += perhaps
    texts = tree.files(*_TEXTS) if tree.folders(*_TEXTS).total() <= _MANY_TEXTS else []
    texts = allowed(texts, _TEXTS)
    return files + texts if _outweigh(texts, files, options) else files


def _is_stray(table: Preview, main: Preview) -> bool:
    """As notes.txt, package.json and Dockerfile.test are."""
    own, others = (names.base_name(x.name).partition(".")[0] for x in (table, main))
    if names.kind_of(table.name) in TABLES or own == others or split_in_name(own):
        return False
    if table.error:  # text in another encoding may be a part
        return names.suffix(table.name) not in ("data", "txt", "dat", "gz")
    is_doubtful = names.suffix(table.name) in names.SPLIT_SUFFIXES or is_prose(table)
    return is_doubtful and not (table.columns and table.is_related_to(main))


def _is_aside(table: Preview, main: Preview, lengths: Counter[int]) -> bool:
    """Whether its name says that it is about the data, and its shape agrees."""
    own = set(words(table.name)) - set(words(main.name))
    is_short = 10 * table.rows < main.rows and lengths[table.rows] == 1
    is_named = bool(own & _ASIDES or (is_short and own & _SHORT_ASIDES))
    return is_named and not table.has_columns_of(main) and not split_of_folder(stem(table.name))


def _outputs(tables: list[Preview]) -> list[Preview]:
    """Those that a project's programs wrote, if it keeps its data in a folder named so."""

    def lies_in(table: Preview, folders: re.Pattern[str]) -> bool:
        return any(map(folders.fullmatch, names.folder_of(table.name).split("/")))

    others = [x for x in tables if not lies_in(x, _DATA_FOLDER)]
    outputs = [x for x in others if lies_in(x, _OUTPUT_FOLDER) and not plain_split(x.name)]
    return outputs if len(others) < len(tables) else []


def _is_copy(table: Preview, first: Preview) -> bool:
    if names.kind_of(table.name) == names.kind_of(first.name):
        return table.file.size <= TRIED_BYTES and storage.read(table.file) == storage.read(
            first.file
        )
    return bool(count := count_rows([table])) and count == count_rows([first])


def _copies(tables: list[Preview]) -> Iterator[tuple[str, str]]:
    """The same bytes again, or the same name, columns and number of rows in another format."""
    firsts: dict[object, Preview] = {}
    # Few rows may be equal by chance, and a partition's folder is part of its rows.
    tables = [x for x in tables if x.rows > 2 * _FEW_ROWS and "=" not in x.name and not x.split]
    # Formats that keep types come first.
    for table in sorted(tables, key=lambda x: (bool(x.dialect), x.is_json, len(x.name), x.name)):
        keys: list[object] = [(table.name.rpartition(".")[0], frozenset(table.columns))]
        keys += [(table.file.size, table.lines, split_of_file(table.name))] if table.lines else []
        for first in [firsts.setdefault(key, table) for key in keys]:
            if first is not table and _is_copy(table, first):
                yield table.name, f"It is a copy of {first.name}"


def unwanted(tables: list[Preview]) -> dict[str, str]:
    """Why each of those is not read that only lie beside the dataset."""
    found = {x.name: "It lies among results, apart from the data" for x in _outputs(tables)}
    rest = [table for table in tables if table.name not in found]
    weighed = [x for x in rest if x.columns or names.kind_of(x.name)] or rest
    main = max(weighed, key=lambda table: table.file.size)
    lengths = Counter(table.rows for table in rest)
    for table in (x for x in rest if x is not main and main.columns):
        if _is_stray(table, main):
            found[table.name] = "It does not look like a table"
        elif _is_aside(table, main, lengths):
            found[table.name] = f"By its name and its columns, it only accompanies {main.name}"
    return found | dict(_copies([table for table in rest if table.name not in found]))
