"""Which of the inputs' splits are written."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from beam_tfrec.errors import DatasetError
from beam_tfrec.findings import flag
from beam_tfrec.model import Sample
from beam_tfrec.options import Options

Splits = tuple[str, ...]


class Selection(NamedTuple):
    """Of one input."""

    defined: frozenset[str]  # the splits that have annotations
    chosen: frozenset[str]
    default: Splits  # for samples that nothing puts in a split
    divided: str | None = None  # the split that --split_ratios divides
    is_pooled: bool = False  # by --resplit, into train

    def kept(self, splits: Splits) -> Splits:
        kept = tuple(split for split in splits or self.default if split in self.chosen)
        return ("train",) if kept and self.is_pooled else kept


def _own_selection(annotated: Counter[Splits], options: Options) -> Selection:
    defined = {split for splits in annotated for split in splits}
    default = () if defined & {"train", "trainval"} else ("train",)
    if annotated[()]:
        defined.update(default)
    adds_samples = any("trainval" in x and {"train", "val"}.isdisjoint(x) for x in annotated)
    if options.splits:
        chosen = defined & set(options.splits)
    elif options.resplit:
        chosen = defined
    elif "train" in defined and ("val" in defined or not adds_samples):
        chosen = defined - {"trainval"}
    else:
        chosen = defined
    return Selection(frozenset(defined), frozenset(chosen), default)


def split_to_divide(defined: set[str], chosen: set[str], options: Options) -> str:
    if not chosen:
        raise DatasetError(
            f"--splits chooses among the dataset's own splits ({', '.join(sorted(defined))}), "
            "before --split_ratios divides one. Leave --splits out."
        )
    if "train" not in chosen and len(chosen) != 1:
        raise DatasetError(
            f"--split_ratios divides train, but the splits are {', '.join(sorted(chosen))}. "
            "Choose the one to divide with --splits, or pool them with --resplit."
        )
    divided = "train" if "train" in chosen else min(chosen)
    others = (defined if divided == "train" else chosen) - {divided}
    if taken := others.intersection(options.split_ratios or ()):
        raise DatasetError(
            f"--split_ratios names {', '.join(sorted(taken))}, which the dataset already has. "
            "It divides only train: give the new split another name, or add --resplit."
        )
    return divided


def select(annotated: Sequence[Counter[Splits]], options: Options) -> list[Selection]:
    """For each input, given how many annotated samples it has in each set of splits."""
    selections = [_own_selection(+counts, options) for counts in annotated]
    if not all(selection.defined for selection in selections):
        return selections  # the run fails, once its findings are gathered
    defined = {split for selection in selections for split in selection.defined}
    chosen = {split for selection in selections for split in selection.chosen}
    if unknown := set(options.splits or ()) - defined - set(options.split_ratios or ()):
        raise DatasetError(
            f"--splits: the dataset has no annotations for {', '.join(sorted(unknown))}. "
            f"Its splits are {', '.join(sorted(defined))}."
        )
    if options.resplit and chosen:
        return [selection._replace(divided="train", is_pooled=True) for selection in selections]
    divided = split_to_divide(defined, chosen, options) if options.split_ratios else None
    return [selection._replace(divided=divided) for selection in selections]


def left_out(sample: Sample, selection: Selection) -> Sample:
    """A sample that no chosen split holds, with that as its one finding."""
    codes = {finding.code for finding in sample.findings}
    splits = sample.splits or selection.default
    # Where nothing at all was found, a list's missing files are the cause.
    if sample.fate == "skipped" or ("files_missing" in codes and not selection.defined):
        return replace(sample, splits=())
    sample = replace(sample, findings=(), splits=())
    if not selection.defined or (splits and selection.defined.isdisjoint(splits)):
        name = sample.filename or sample.where or "An entry"
        detail = f"{name} is in a split with no annotations"
        return flag(replace(sample, where=""), "split_unannotated", detail)
    if not splits:
        lack = "has no image, and " if "image_missing" in codes else ""
        return flag(sample, "not_listed", f"It {lack}is in none of the dataset's splits")
    return flag(sample, "split_not_chosen", f"It is only in {' and '.join(splits)}")
