"""Where Specim's Lumo puts a scan and its references."""

from pathlib import Path

from inline.errors import InputError
from inline.files import envi_names

LUMO_DARK, LUMO_WHITE = "DARKREF_", "WHITEREF_"
LUMO_REFERENCES = (LUMO_DARK, LUMO_WHITE, "WHITEDARKREF_")


def lumo_header(folder: Path) -> Path:
    headers = [file for file in envi_names.files_of(folder) if file.suffix.lower() == ".hdr"]
    scans = sorted(header for header in headers if not header.name.upper().startswith((*LUMO_REFERENCES, ".")))
    scans = [header for header in scans if header.parent != folder] or scans
    if not scans:
        raise InputError(f"{folder} is not a Lumo folder: neither it nor its capture folder has a scan's .hdr file")
    if len(scans) > 1:
        names = ", ".join(header.name for header in scans[:3]) + (", …" if len(scans) > 3 else "")
        raise InputError(f"{folder} holds {len(scans)} captures ({names}); name the one that you mean")
    return scans[0]


def lumo_reference(header: Path, prefix: str) -> Path | None:
    """Named after the scan. In a Lumo folder whose scan was renamed, the only one there."""
    if header.name.upper().startswith(LUMO_REFERENCES):
        return None
    if (named := header.with_name(prefix + header.name)).is_file():
        return named
    if header.absolute().parent.name.lower() != "capture":
        return None
    found = list(header.parent.glob(f"{prefix}*.[hH][dD][rR]"))
    is_anothers = any(file.with_name(file.name.removeprefix(prefix)).exists() for file in found)
    return found[0] if len(found) == 1 and not is_anothers else None
