"""The names inside an output folder."""

import re

GENERATOR = "beam-tfrec"
MANIFEST = "manifest.json"
LAYOUT = "layout.json"
ISSUES = "issues.jsonl"
REPORT = "report.html"
LABEL_MAP = "label_map.pbtxt"
CLASS_NAMES = "classes.txt"
TFDS_INFO = "dataset_info.json"
TFDS_FEATURES = "features.json"
TOP_FILES = (MANIFEST, LAYOUT, ISSUES, REPORT, LABEL_MAP, CLASS_NAMES, TFDS_INFO, TFDS_FEATURES)
INDEX = "index"
LAST_RUN = "_last_run"
LAST_SUMMARY = f"{LAST_RUN}/summary.json"

PRIVATE = ".beam-tfrec"
JOURNAL = f"{PRIVATE}/journal.json"
LOCK = f"{PRIVATE}/journal.lock"
STAGING = f"{PRIVATE}/staging"
RECEIPTS = f"{PRIVATE}/receipts"

# Anybody's shards, as tools name them.
RECORD_FILE = re.compile(r"(?i).*\.(tfrecords?|tfrec|records?)(-\d+-of-\d+)?(\.gz)?|.*-\d+-of-\d+")
_OWN_SHARD = re.compile(rf"({INDEX}/)?\w+-\d{{5}}-of-\d{{5}}\.(idx|tfrecord(\.gz)?)")


def shard_stem(split: str, index: int, count: int) -> str:
    return f"{split}-{index:05d}-of-{count:05d}"


def is_dataset_file(name: str) -> bool:
    """Whether we write a file of this name below an output folder."""
    return name in TOP_FILES or _OWN_SHARD.fullmatch(name) is not None


def is_manifest(start: bytes) -> bool:
    return re.search(rb'"generator":\s*"%s"' % GENERATOR.encode(), start) is not None
