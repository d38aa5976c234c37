"""Choosing a table's files, and the split of each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from beam_tfrec.errors import UsageError
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.tree import Tree
from beam_tfrec.formats.table import choices
from beam_tfrec.formats.table.candidates import TABLES, candidates, is_prose, unwanted
from beam_tfrec.formats.table.choices import Splits
from beam_tfrec.formats.table.layout import Dialect, TableLayout
from beam_tfrec.formats.table.parquet import image_columns
from beam_tfrec.formats.table.previews import Preview, head_text, previews
from beam_tfrec.formats.table.reading import container
from beam_tfrec.formats.table.splits import plain_split, splits_by_name, stem
from beam_tfrec.layout import PathMap, question
from beam_tfrec.options import Options
from beam_tfrec.wording import printable

_FILES_AS_EVIDENCE, _MANY_IMAGES = 8, 10


def _labels_images(table: Preview, tree: Tree) -> bool:
    """Whether the table names images beside it, or is too short to be what they are there for."""
    images = tree.kinds()["image"]
    are_many = 2 * images >= table.rows
    if not images or (are_many and images >= _MANY_IMAGES and not tree.input.is_named(table.file)):
        return bool(images)
    text = head_text(table.file) if table.dialect or table.is_json else ""
    cells = set(re.split(r'[,;|"/\\\t\r\n]\s*', text))
    sample = [names.base_name(image.name) for image in tree.files("image")]
    return any(x in cells or (are_many and names.stem(x) in cells) for x in sample)


def _is_evident(tables: list[Preview], tree: Tree) -> bool:
    """Whether the files are a dataset of rows, though nobody has said so."""
    filled = sorted((x for x in tables if x.columns), key=lambda x: -x.file.size)
    if not any(names.kind_of(table.name) in TABLES for table in tables):
        filled = [x for x in filled if len(x.columns) > 1 and (x.rows > 2 or not x.is_json)]
        filled = [x for x in filled[:_FILES_AS_EVIDENCE] if not is_prose(x)]
    elif not filled:
        return not tree.kinds()["image"]
    for table in filled[:_FILES_AS_EVIDENCE]:
        for column in image_columns(table.file) if container(table.file) == "parquet" else ():
            answers = [
                ("python -m pipelines.huggingface", "Check them, and write a record an image."),
                ("python -m pipelines.table", "Store each cell's bytes as is."),
            ]
            raise question(f"{table.name} holds images, in '{printable(column)}'.", answers)
    return bool(filled) and not _labels_images(filled[0], tree)


def _is_whole(table: Preview, splits: Splits) -> bool:
    """As data.csv is, beside the train.csv and test.csv that were cut from it."""
    size = sum(x.file.size for tables in splits.values() for x in tables)
    return len(splits) > 1 and math.isclose(table.file.size, size, rel_tol=0.05)


def _rivals(others: list[Preview], splits: Splits, trains: list[Preview]) -> list[Preview]:
    """Larger tables, unless several splits agree: training_curve.csv may be no dataset."""
    size, some = sum(table.file.size for table in trains), trains[:_FILES_AS_EVIDENCE]
    rivals = [x for x in others if x.file.size > size and not x.is_related_to(trains[0])]
    agree = (any(x.is_related_to(y) for x in own for y in some) for own in splits.values())
    is_sure = not rivals or (len(splits) > 1 and all(agree))
    return [] if is_sure or choices.are_features_and_labels(splits) else rivals


def _by_split(
    tables: list[Preview], every: list[str], options: Options
) -> tuple[Splits, dict[str, str]]:
    """The tables of each split, and why each of the others is in none."""
    given, named = PathMap(options.split_of or {}), splits_by_name([x.name for x in tables])
    splits, others = defaultdict[str, list[Preview]](list), list[Preview]()
    for table in tables:
        split = table.split or given.get(table.name) or named[table.name]
        (splits[split] if split else others).append(table)
    trains = [x for split in ("train", "trainval") for x in splits.get(split, ())]
    if not any(x.split or named[x.name] in ("train", "trainval") for x in trains):
        if len(choices.by_columns(others)) == 1:  # or else which table is meant comes first
            choices.check_split_words(others, splits, options)
        return {**splits, "train": splits["train"] + others} if others else splits, {}
    if (
        options.combine != "join"
        and not options.tables
        and (rivals := _rivals(others, splits, trains))
    ):
        return {**splits, "train": splits["train"] + rivals}, {}
    like_train = [x for x in others if x.columns and any(map(x.has_columns_of, trains[:1]))]
    wholes = [x for x in like_train if _is_whole(x, splits) and not options.tables]
    if unplaced := others if options.tables else [x for x in like_train if x not in wholes]:
        if not (options.tables or options.combine or choices.are_features_and_labels(splits)):
            choices.check_tables(splits, every, are_named=False)  # an answer would name them all
        raise choices.ask_split(unplaced, [x for x in tables if x not in others], every, options)
    ignored = {x.name: "Its name has no split, and its columns are not train's" for x in others}
    return splits, ignored | {x.name: "It is as large as the splits together" for x in wholes}


def _paths(own: Sequence[str], split: str, every: Iterable[str]) -> list[str]:
    """Folders for the parts of a table, so that the layout takes in parts that come later."""
    held = {name for name in own if plain_split(name) in (None, split)}
    barred = {above for name in every if name not in held for above in names.upwards(name)}
    if len(own) == 1 and not re.search(r"\d", stem(own[0])):
        return list(own)
    return sorted(
        {([name] + [x for x in names.upwards(name) if x not in barred])[-1] for name in own}
    )


def _dialects(tables: Iterable[Preview]) -> dict[str, Dialect]:
    own = {table.name: table.dialect for table in tables if table.dialect}
    if not own:
        return {}
    [(usual, _)] = Counter(own.values()).most_common(1)
    return {"": usual} | {name: dialect for name, dialect in own.items() if dialect != usual}


def _check_flags(every: list[str], tree: Tree, options: Options) -> None:
    if len(options.input) > 1:
        return  # a path may be of another input
    for flag, paths in (("tables", options.tables), ("split_of", options.split_of)):
        for path in paths or ():
            if not any(choices.is_chosen(name, [path]) for name in every):
                raise UsageError(f"--{flag}: {tree.input.title} has no table {path}.")


def detect(tree: Tree, options: Options) -> TableLayout | None:
    if not (files := candidates(tree, options)):
        return None
    every = [file.name for file in files]
    chosen = [x for x in files if choices.is_chosen(x.name, options.tables or ())] or files
    tables = previews(chosen, options)
    are_named = bool(options.tables) or not tree.input.is_one_folder
    strays = {} if are_named else unwanted(tables)
    tables = [table for table in tables if table.name not in strays]
    if not options.format and not _is_evident(tables, tree):
        return None
    _check_flags(every, tree, options)
    splits, ignored = _by_split(tables, every, options)
    ignored |= {x.name: "--tables does not name it" for x in set(files) - set(chosen)}
    ignored |= strays
    used = [table for own in splits.values() for table in own]
    for error in filter(None, (table.error for table in used)):
        raise error
    combine = options.combine or ("join" if choices.are_features_and_labels(splits) else None)
    if not combine:
        choices.check_tables(splits, every, are_named=are_named)
    is_settled = combine or options.file_column or are_named
    file_column = None if is_settled else choices.file_column(splits, every)
    choices.check_headings(used, options)
    joined, columns = dict[str, list[str]](), {}
    paths = {split: [table.name for table in own] for split, own in splits.items()}
    for split, own in splits.items():
        if combine == "join":
            first, *others = (table.name for table in choices.in_join_order(own))
            paths[split] = [first]
            joined |= {first: others} if others else {}
        elif not combine and not any(table.is_json for table in own):
            columns[split] = list(next((table.columns for table in own if table.columns), ()))
    return TableLayout(
        splits={split: _paths(own, split, every) for split, own in sorted(paths.items())},
        extensions=sorted({names.kind_of(table.name) for table in used}),
        dialects=_dialects(used),
        joined=joined,
        columns=columns,
        file_column=file_column,
        ignored=dict(sorted(ignored.items())),
    )
