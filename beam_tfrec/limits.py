"""The most that one input may hold. Anything larger is refused before it is decoded."""

# TensorFlow refuses a JPEG of 2**29 bytes once decoded, which is 178.9 million RGB pixels.
IMAGE_PIXELS = 178_000_000
# libpng, and so TensorFlow, refuses a longer side.
IMAGE_SIDE = 1_000_000
IMAGE_BYTES = 512 << 20
# One image's XML or label file.
LABEL_FILE_BYTES = 32 << 20
# A file that describes a whole split and is parsed in one piece.
INDEX_FILE_BYTES = 8 << 30
# An archive may unpack to so many bytes, and so many more for each of its own.
ARCHIVE_BYTES = 256 << 20
ARCHIVE_RATIO = 200
# Of a settings file, with each alias expanded.
YAML_VALUES = 1_000_000
OBJECTS = 100_000
# One line of a table.
ROW_CHARACTERS = 64 << 20
# Every key is in every record, so JSON keys that are data, such as ids, would make each one huge.
JSON_KEYS = 4096
# One-hot labels and TFDS class names take a place for every id up to the largest.
CLASS_ID = 10_000_000
# Protocol buffers end at 2 GiB.
RECORD_BYTES = 1 << 30
