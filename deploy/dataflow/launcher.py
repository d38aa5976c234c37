"""What the Flex Template runs. Each parameter arrives as --NAME=VALUE, among Dataflow's flags."""

import argparse
import re
import sys

from apache_beam.options.pipeline_options import PipelineOptions

from beam_tfrec.cli.main import pipeline
from beam_tfrec.options import FORMATS
from beam_tfrec.running.beam_flags import resembles_ours


def _name(flag: str) -> str:
    return flag.removeprefix("--").partition("=")[0]


def _unknown(flags: list[str]) -> set[str]:
    """Google's launcher has no published list of flags, and may count on Beam to ignore some."""
    others = PipelineOptions([flag for flag in flags if not resembles_ours(flag)])
    given = others.get_all_options(retain_unknown_options=True)
    return set(given) - set(PipelineOptions([]).get_all_options())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--format", choices=("", *FORMATS))
    chosen, flags = parser.parse_known_args()
    # An optional parameter that was left blank may still be passed.
    flags = [flag for flag in flags if not re.fullmatch(r"--\w+=", flag)]
    unknown = _unknown(flags)
    for name in sorted(unknown):
        print(f"Warning: --{name} is not a flag of ours or of Beam: ignored.", file=sys.stderr)
    sys.argv[1:] = [flag for flag in flags if _name(flag) not in unknown]
    pipeline(chosen.format or None)
