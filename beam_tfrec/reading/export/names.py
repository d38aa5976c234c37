"""Names that every file system takes, from those in records, which may be anything."""

import re
import sqlite3
import unicodedata

from beam_tfrec.formats.shared import names

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")  # on Windows
_LONGEST = 200  # in bytes


def _safe(name: str) -> str:
    """It is no path, is not hidden, and is not passed over as a tool's."""
    cut = unicodedata.normalize("NFC", name).encode()[:_LONGEST].decode(errors="ignore")
    plain = _UNSAFE.sub("_", cut).strip().strip(". ")
    tests = _DEVICE.match, names.is_litter_file, names.is_litter_folder, names.is_tools_folder
    return f"_{plain}" if not plain or any(test(plain) for test in tests) else plain


class Names:
    """Those that are taken. They wait in a temporary file, so memory stays flat."""

    def __init__(self) -> None:
        self._taken = sqlite3.connect("")
        self._taken.execute("CREATE TABLE taken (path TEXT PRIMARY KEY, uses INT) WITHOUT ROWID")

    def new(self, folder: str, wanted: str) -> str:
        """A name that differs, by more than case, from all before it in the folder."""
        name, path = _safe(wanted), f"{folder}/{_safe(wanted)}".casefold()
        self._taken.execute("INSERT OR IGNORE INTO taken VALUES (?, 0)", [path])
        self._taken.execute("UPDATE taken SET uses = uses + 1 WHERE path = ?", [path])
        [[uses]] = self._taken.execute("SELECT uses FROM taken WHERE path = ?", [path])
        return name if uses == 1 else self.new(folder, f"{name[: _LONGEST // 5]}-{uses}")

    def close(self) -> None:
        self._taken.close()
