"""How an ENVI header and its data file find each other."""

from pathlib import Path

DATA_SUFFIXES = (".raw", ".img", ".dat", ".bil", ".bip", ".bsq", ".bin", ".cube", ".hyspex", ".envi", ".cls", "")
SUFFIXES = (".hdr", *DATA_SUFFIXES)


def header_of(data: Path) -> Path | None:
    """`scan.raw.hdr`, or else `scan.hdr`."""
    spellings = (data.with_name(stem + suffix) for stem in (data.name, data.stem) for suffix in (".hdr", ".HDR"))
    return next((header for header in spellings if header.is_file()), None)


def data_files_of(header: Path) -> list[Path]:
    """The files that this header may describe. There should be one."""
    stem = header.with_suffix("")
    names = dict.fromkeys(stem.name + spelling for suffix in DATA_SUFFIXES for spelling in (suffix, suffix.upper()))
    found: list[Path] = []
    for data in map(header.with_name, names):
        own_header = header_of(data) if data.is_file() else None
        if own_header and own_header.samefile(header) and not any(map(data.samefile, found)):
            found.append(data)
    return found


def files_of(path: Path) -> list[Path]:
    """Every file that is read when `path` is opened."""
    if path.is_dir():
        headers = [*path.glob("*.[hH][dD][rR]"), *path.glob("[cC]apture/*.[hH][dD][rR]")]
        return [file for header in headers for file in files_of(header)]
    if path.suffix.lower() == ".hdr" and path.is_file():
        return [path, *data_files_of(path)]
    header = header_of(path) if path.suffix.lower() in DATA_SUFFIXES and path.name else None
    return [path, header] if header else [path]
