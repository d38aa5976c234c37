"""Which of the dataset's splits are written, and under which names."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from beam_tfrec.engine.census import Census, Splits
from beam_tfrec.errors import DatasetError
from beam_tfrec.options import Options


@dataclass(frozen=True)
class Selection:
    defined: frozenset[str] = frozenset()  # the splits that have annotations
    chosen: frozenset[str] = frozenset()
    default: Splits = ()  # for samples that nothing puts in a split
    divided: str | None = None  # the split that --split_ratios divides
    ratios: Mapping[str, float] = field(default_factory=dict)

    def kept(self, splits: Splits) -> list[str]:
        return [split for split in splits or self.default if split in self.chosen]

    def shares(self, split: str) -> Mapping[str, float]:
        """The written splits that one of the dataset's becomes."""
        return self.ratios if split == self.divided else {split: 1.0}


def select(census: Census, options: Options) -> Selection:
    defined = {split for splits in +census.annotated for split in splits}
    default = () if defined & {"train", "trainval"} else ("train",)
    if census.annotated[()]:
        defined.update(default)
    ratios = options.split_ratios or {}
    if options.splits:
        if unknown := set(options.splits) - defined - ratios.keys():
            raise DatasetError(
                f"--splits: the dataset has no annotations for {', '.join(sorted(unknown))}. "
                f"Its splits are {', '.join(sorted(defined))}."
            )
        chosen = defined & set(options.splits)
    else:
        chosen = defined - {"trainval"} if {"train", "val"} <= defined else defined

    divided = None
    if ratios:
        if "train" not in chosen and len(chosen) != 1:
            raise DatasetError(
                f"--split_ratios divides train, but the splits are {', '.join(sorted(chosen))}. "
                "Choose the one to divide with --splits."
            )
        divided = "train" if "train" in chosen else min(chosen)
        others = (defined if divided == "train" else chosen) - {divided}
        if taken := others & ratios.keys():
            raise DatasetError(
                f"--split_ratios names {', '.join(sorted(taken))}, which the dataset already has. "
                "It divides only train: give the new split another name."
            )
    return Selection(frozenset(defined), frozenset(chosen), default, divided, ratios)
