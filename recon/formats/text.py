"""Text files, whichever byte-order mark and line ends they were saved with."""

from pathlib import Path

import webencodings

from recon.formats.guard import MAX_TABLE_BYTES, check_file


def read_text(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> str:
    """UTF-8 unless a byte-order mark says otherwise. A byte that fits neither becomes U+FFFD."""
    check_file(path, max_bytes)
    text: str = webencodings.decode(path.read_bytes(), "utf-8")[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")
