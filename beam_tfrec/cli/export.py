"""`beam-tfrec export`."""

import argparse

from beam_tfrec.reading import export as exporting
from beam_tfrec.wording import plural, printable


def export(flags: argparse.Namespace) -> int:
    result = exporting.export(flags.path, flags.output)
    counts = ", ".join(f"{split} {count:,}" for split, count in result["splits"].items())
    total = plural(sum(result["splits"].values()), "sample")
    print(f"Wrote {total} to {printable(flags.output, 2000)}: {counts}.")
    if left_out := result["left_out"]:
        print(f"These keys have no place in the files: {printable(', '.join(left_out), 2000)}.")
    return 0
