"""Reading the small text files that people edit."""

import json
from pathlib import Path

MOST_TEXT_BYTES = 1 << 20


class FileError(ValueError):
    """A file cannot be used. The message names it, and the cause."""


def read_text(path: Path) -> str:
    """A byte that is not Unicode becomes U+FFFD, so that one in a comment does no harm."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_TEXT_BYTES + 1)
    except OSError as error:
        raise FileError(f"{path}: {error.strerror}") from error
    if len(content) > MOST_TEXT_BYTES:
        raise FileError(f"{path} is larger than {MOST_TEXT_BYTES:,} bytes, the limit for a header or settings file")
    return content.decode(json.detect_encoding(content), errors="replace").replace("\r\n", "\n").replace("\r", "\n")
