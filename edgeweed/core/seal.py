"""A comment inside a picture or a PDF, which proves that edgeweed made it and that nobody has changed it since."""

import hashlib
import re
import zlib
from pathlib import Path

_SEAL = re.compile(rb"made by edgeweed, seal 1: [0-9a-f]{32}")
_PNG_END_BYTES = 12
_MAX_BYTES = 1 << 28


def sealed(data: bytes) -> bytes:
    """Data of any other format is returned as it is."""
    # The digest is there because an image editor keeps a file's comments when it saves someone's notes on it.
    text = b"made by edgeweed, seal 1: " + hashlib.sha256(data).hexdigest()[:32].encode()
    offset, comment = _comment(data, text)
    return data[:offset] + comment + data[offset:]


def is_sealed(path: Path) -> bool:
    data = path.read_bytes() if path.stat().st_size <= _MAX_BYTES else b""
    if not (seal := _SEAL.search(data)):
        return False
    comment = _comment(data, seal[0])[1]
    return bool(comment) and sealed(data.replace(comment, b"", 1)) == data


def is_chart(path: Path) -> bool:
    """A weaker sign, for a chart that has no seal and lies beside a file that is known to be ours."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"tEXtSoftware\0Matplotlib" in file.read(100)


def _comment(data: bytes, text: bytes) -> tuple[int, bytes]:
    """Where the file's format allows a comment, and the comment's bytes."""
    if data.startswith(b"\x89PNG"):
        chunk = b"tEXtComment\0" + text
        length, checksum = (len(chunk) - 4).to_bytes(4, "big"), zlib.crc32(chunk).to_bytes(4, "big")
        return len(data) - _PNG_END_BYTES, length + chunk + checksum
    if data.startswith(b"\xff\xd8"):
        after_first_segment = 4 + int.from_bytes(data[4:6], "big")
        return after_first_segment, b"\xff\xfe" + (len(text) + 2).to_bytes(2, "big") + text
    if data.startswith(b"%PDF"):
        return data.rfind(b"startxref"), b"%" + text + b"\n"
    return 0, b""
