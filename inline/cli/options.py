"""Arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Background(StrEnum):
    BORDER = "border"
    NONE = "none"


CAPTURE_HELP = "ENVI, a Specim Lumo folder, .npy or an image."

CaptureArgument = Annotated[Path, Argument(metavar="CAPTURE", help=CAPTURE_HELP)]
CapturesArgument = Annotated[list[Path], Argument(metavar="CAPTURE", help=CAPTURE_HELP)]
LineArgument = Annotated[Path, Argument(metavar="LINE", help="The line file, or its folder.")]
DarkOption = Annotated[Path | None, Option("--dark", help="The dark reference.")]
WhiteOption = Annotated[Path | None, Option("--white", help="The white reference.")]
BackgroundOption = Annotated[
    Background, Option("--background", help="Belt is what looks like the capture's border; with none, all is product.")
]
OutputOption = Annotated[Path, Option("--output", "-o", help="Where to write. The suffix picks the format.")]
SeedOption = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]
KeyOption = Annotated[Path | None, Option(help="The key file of a line on the network. LINE is then its HOST:PORT.")]
