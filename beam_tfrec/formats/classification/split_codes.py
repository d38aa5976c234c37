"""Columns that give splits by codes, where a convention says what those mean."""

import re
from collections import Counter

from beam_tfrec.formats.classification.label_lists import LabelList
from beam_tfrec.formats.classification.layout import Column
from beam_tfrec.formats.shared import names
from beam_tfrec.formats.shared.delimited import plain_name

_YES, _NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "false", "no"}
# For yes, and for no.
_QUESTIONS = {
    r"is(val|valid|validation)": ("val", "train"),
    r"istest(ing)?(image|img)?": ("test", "train"),
    r"istrain(ing)?(image|img)?": ("train", "test"),
    r"traintest(split)?": ("train", "test"),
}
_NUMBERED = re.compile(r".*(split|partition)s?")


def _suggests_codes(title: str) -> bool:
    return any(re.fullmatch(pattern, title) for pattern in (*_QUESTIONS, _NUMBERED.pattern))


def is_named_for_codes(name: str) -> bool:
    return _suggests_codes(plain_name(names.stem(name)))


def split_codes(table: LabelList, column: Column) -> dict[str, str]:
    """The split of each of its cells, or nothing. With no heading, the file's name stands in."""
    is_alone = len(table.other_columns()) == 1
    title = plain_name(column if isinstance(column, str) else names.stem(table.source) * is_alone)
    if not _suggests_codes(title):
        return {}
    counts = Counter(map(str.lower, table.values(column)))
    if _NUMBERED.fullmatch(title) and counts.keys() == set("012"):
        is_usual = 2 * counts["0"] > counts.total()  # three folds are of one size
        return {"0": "train", "1": "val", "2": "test"} if is_usual else {}
    splits = next((x for pattern, x in _QUESTIONS.items() if re.fullmatch(pattern, title)), None)
    if not splits or len(counts) != 2 or not counts.keys() <= _YES | _NO:
        return {}
    found = {code: splits[code in _NO] for code in sorted(counts)}
    in_train = sum(counts[code] for code in found if found[code] == "train") / counts.total()
    if not title.startswith("is"):
        return found if in_train > 0.4 else {}
    # The only column may be the label, and is_valid may also say that an image is sound.
    is_label = is_alone and isinstance(column, str)
    is_soundness = title == "isvalid" and (is_alone or in_train <= 0.5)
    return {} if is_label or is_soundness else found
