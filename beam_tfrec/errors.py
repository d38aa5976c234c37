"""Failures that the user can act on. Each message is complete without a traceback."""


class Error(Exception):
    """The base of every error that beam-tfrec raises on purpose."""


class UsageError(Error):
    """An option or argument is wrong."""


class DatasetError(Error):
    """The data cannot be converted or read as asked."""


class QuestionError(DatasetError):
    """The input can be read in several ways. The message gives the flag that chooses each."""


class OutputError(Error):
    """The output folder holds something that this run may not replace."""


class StorageError(Error):
    """A file could not be listed, read or written. This is no fault of the data."""
