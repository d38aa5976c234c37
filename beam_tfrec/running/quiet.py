"""Keeping Beam's log out of the user's way."""

import contextlib
import logging
import os
from collections.abc import Iterator

import apache_beam as beam

from beam_tfrec.threads import overlapping

_BEAM_SOURCE = os.path.dirname(beam.__file__) + os.sep


def _is_not_beams(record: logging.LogRecord) -> bool:
    return not record.pathname.startswith(_BEAM_SOURCE)


@contextlib.contextmanager
def log_level(logger: logging.Logger, level: int) -> Iterator[None]:
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


@overlapping
@contextlib.contextmanager
def quiet_beam() -> Iterator[None]:
    """Beam logs each failure's traceback before raising it, in places on the root logger."""
    logging.root.addFilter(_is_not_beams)
    try:
        with log_level(logging.getLogger("apache_beam"), logging.CRITICAL + 1):
            yield
    finally:
        logging.root.removeFilter(_is_not_beams)
