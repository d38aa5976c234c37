"""Whether classes look like a dataset's, or like a misread layout's."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import combinations

from beam_tfrec.splits import split_of_folder
from beam_tfrec.wording import plural, printable

_FLOAT = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")
_FEW_CLASSES = 20
_WORDS_IN_A_SENTENCE = 7


def _some(classes: Counter[str]) -> str:
    return ", ".join(repr(printable(name, 40)) for name in sorted(classes)[:4])


def implausibility(by_split: Mapping[str, Counter[str]], *, of_boxes: bool = False) -> str | None:
    """What is odd about the classes, given how often each split has each; None if nothing is."""
    classes = sum(by_split.values(), Counter[str]())
    count, uses = len(classes), classes.total()
    is_sparse = 2 * count > uses  # most stand once or twice
    if count > 1 and not of_boxes and all(map(split_of_folder, classes)):
        return f"The classes would be {_some(classes)}, which are the names of splits"
    if (
        2 * sum(map(bool, map(_FLOAT.fullmatch, classes)))
        > count
        > (3 if is_sparse else _FEW_CLASSES)
    ):
        return f"The classes would be numbers such as {_some(classes)}, as in regression"
    if is_sparse and 2 * sum(len(x.split()) >= _WORDS_IN_A_SENTENCE for x in classes) > count:
        return f"The classes would be sentences such as {_some(classes)}, as captions are"
    if is_sparse and count > _FEW_CLASSES * (5 if of_boxes else 1):
        things = plural(uses, "box" if of_boxes else "image")
        return f"There would be {count:,} classes for {things}, such as {_some(classes)}"
    for (one, own), (other, others) in combinations(sorted(by_split.items()), 2):
        are_telling = all(len(x) > 1 and x.total() >= 2 * len(x) for x in (own, others))
        if are_telling and own.keys().isdisjoint(others):
            return f"No class would be in both {one} ({_some(own)}) and {other} ({_some(others)})"
    return None
