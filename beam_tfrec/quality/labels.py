"""Classes that look wrong beside the others: misspelt, or absent from a split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from beam_tfrec.features.schema import Schema
from beam_tfrec.findings import finding
from beam_tfrec.layout import flag_text
from beam_tfrec.model import Finding
from beam_tfrec.report.tally import Tally
from beam_tfrec.wording import plural

_NAMED = 8  # classes in one message
_SPELT = range(2, 100)  # lengths of the names that are compared
# How many times commoner the right spelling is: for a slip that seldom makes another word, and
# for a letter that is wrong, missing or added, as in table and tablet.
_COMMONER, _FAR_COMMONER = 4, 10
_LONG_WORD = 5  # shorter ones have too many neighbours: cat, car, cart
_WORDS = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")
_VOWELS, _SEPARATORS = frozenset("aeiouy"), frozenset(" _-.")


def _one_edit_apart(names: Collection[str]) -> Iterator[tuple[str, str]]:
    """Pairs, either way round. Each name looks its neighbours up, so the time is linear."""
    around_letter = defaultdict(list)
    for name in names:
        for at in range(len(name)):
            before, letter, after = name[:at], name[at], name[at + 1 :]
            around_letter[before, after].append(name)
            for other in before + after, before + after[:1] + letter + after[1:]:
                if other != name and other in names:
                    yield from ((name, other), (other, name))
    for alike in around_letter.values():
        if len(alike) == 2:  # more are a series
            yield from ((alike[0], alike[1]), (alike[1], alike[0]))


def _alike_until(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    return next((at for at in range(shorter) if one[at] != other[at]), shorter)


def _ratio_needed(typo: str, name: str) -> int | None:
    """How much commoner `name` has to be for `typo` to be a slip. None if it never is."""
    at = _alike_until(typo, name)
    tail = _alike_until(typo[at:][::-1], name[at:][::-1])
    written, meant = typo[at : len(typo) - tail], name[at : len(name) - tail]
    if set(written + meant) <= _SEPARATORS:
        return _COMMONER if name[at - 1 : at].isalpha() and tail else None
    word = next((x for x in _WORDS.finditer(name) if x.start() < at + len(meant) <= x.end()), None)
    if not word or len(word[0]) < 3 or not (written + meant).islower():
        return None
    if not (written + meant).isalpha():
        return None
    is_swap = len(written) == 2
    is_doubling = written + meant == name[at - 1 : at]
    is_plural = written + meant == "s" and at + len(meant) == word.end()
    lost_its_vowel = meant in _VOWELS and _VOWELS.isdisjoint(typo.lower())
    if is_swap or is_doubling or is_plural or lost_its_vowel:
        return _COMMONER
    return _FAR_COMMONER if len(word[0]) >= _LONG_WORD and at > word.start() else None


def typos(counts: Mapping[str, int]) -> dict[str, str]:
    """Each rare class that looks like a slip of the hand, with the class that was meant."""
    pairs = _one_edit_apart({name for name in counts if len(name) in _SPELT})
    likely = (
        (typo, counts[name], name)
        for typo, name in pairs
        if counts[name] > counts[typo]
        and (ratio := _ratio_needed(typo, name))
        and counts[name] >= ratio * counts[typo]
    )
    return {typo: name for typo, _, name in sorted(likely)}


def _about(names: list[str], tally: Tally, code: str, detail: str) -> Finding:
    """A finding that starts with an image of the first of these classes."""
    first = tally.instances[names[0]]
    found = finding(code, first.source, f"{first.filename} has {names[0]!r}{detail}")
    return replace(found, records=((first.split, first.source_id),))


def class_findings(tally: Tally, schema: Schema) -> Iterable[Finding]:
    """From the tally of all parts: a line for each typo, and for each split that lacks classes."""
    totals = tally.of("class")
    counts = {name: totals[name] for name in schema.main_ids if totals[name]}
    misspelt = typos(counts)
    for typo, name in misspelt.items():
        remedy = flag_text("rename_classes", f"{typo}={name}")
        detail = (
            f", which looks like {name!r} misspelt ({counts[typo]:,} against {counts[name]:,}); "
            f"{remedy} merges them"
        )
        yield _about([typo], tally, "class_typo", detail)
    splits = sorted({split for split, subject, _ in tally.counts if subject == "class"})
    commonest_first = sorted(counts.keys() - misspelt.keys(), key=lambda x: (-counts[x], x))
    for split in splits:
        if absent := [x for x in commonest_first if (split, "class", x) not in tally.counts]:
            is_train = split == ("train" if "train" in splits else "trainval")
            more = f" and {len(absent) - _NAMED:,} more" if len(absent) > _NAMED else ""
            named = ", ".join(map(repr, absent[:_NAMED])) + more
            detail = f", but {split} lacks {plural(len(absent), 'class')}: {named}"
            code = "class_not_in_train" if is_train else "class_not_in_split"
            yield _about(absent[:_NAMED], tally, code, detail)
