"""Starting a conversion quickly, by importing no more than it needs."""

import contextlib
import gc
import importlib.abc
import os
import sys
from collections.abc import Sequence

import beam_tfrec
from beam_tfrec import beam_version
from beam_tfrec.forks import can_fork
from beam_tfrec.options import Options

# Beam imports each of these if it is installed, which is most of a small run's time.
_UNUSED_LOCALLY = (
    *("absl", "azure", "boto3", "botocore", "bson", "hdfs", "pandas", "pyarrow", "pymongo"),
    *("apitools", "google.api_core", "google.auth", "google.cloud", "apache_beam.io.gcp.bigquery"),
)


def is_local(options: Options, beam_flags: Sequence[str]) -> bool:
    """Whether the run needs none of Beam's runners and filesystems but the direct ones."""
    ours = all("://" not in path or path.startswith("gs://") for _, path in options.paths())
    words = (word for word in beam_flags if word != "--runner" and not word.isdecimal())
    return ours and all("direct" in word.lower() for word in words)


def import_beam(local: bool) -> None:
    unused = _UNUSED_LOCALLY if local and beam_version.is_tested() else ()
    hidden = [name for name in unused if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or NumPy starts threads that we never use
    if local and can_fork():  # Arrow's own allocator takes fresh huge pages in each fork
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    try:
        _ = beam_tfrec.convert
    finally:
        gc.freeze()
        for name in hidden:
            del sys.modules[name]


class WithoutPandas(contextlib.AbstractContextManager[None], importlib.abc.MetaPathFinder):
    """Arrow would import pandas in each fork, only to ask whether a value is of its types."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)

    def __enter__(self) -> None:
        sys.meta_path.insert(0, self)

    def __exit__(self, *_: object) -> None:
        sys.meta_path.remove(self)
