"""`inline cameras`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from drivers.errors import DeviceError
from inline.cli.options import JsonOption

PRODUCER_HELP = "A GenTL producer's .cti file; may be repeated. Without one, those on GENICAM_GENTL64_PATH."


def cameras(
    producers: Annotated[list[Path] | None, Option("--producer", metavar="CTI", help=PRODUCER_HELP)] = None,
    serial: Annotated[str | None, Option("--serial", help="Only the camera with this serial number.")] = None,
    features: Annotated[bool, Option("--features", help="Open each camera and read its features.")] = False,
    as_json: JsonOption = False,
) -> None:
    """List GenTL producers, their cameras and the cameras' features."""
    from drivers.cameras.survey import survey
    from inline.cli.output import console, print_json, print_table

    reports = survey(producers or [], serial, features)
    if not any(report.devices for report in reports):
        raise DeviceError("; ".join(str(report.problem) for report in reports))
    if as_json:
        print_json({"producers": reports})
        return
    for report in reports:
        console.print(report.problem or report.path)
        if report.devices:
            rows = [(device.serial, device.vendor, device.model, device.transport) for device in report.devices]
            print_table(("serial", "maker", "model", "interface"), rows)
        for device in report.devices:
            if features:
                console.print(f"\n{device.problem or f'{device.model} {device.serial}'}")
            if device.features:
                rows = [
                    (each.name, each.shown, "yes" if each.writable else "no", each.allowed if each.writable else "")
                    for each in device.features
                ]
                print_table(("feature", "value", "writable", "takes"), rows)
