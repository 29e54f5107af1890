"""The printed sheet: black discs for the cameras to find, on a grid from which to read where air has struck."""

from pathlib import Path

from inline.errors import InputError
from inline.files.writing import replacing

SHEET_MM = (150.0, 200.0)  # x, laid along the belt, and y
# x and y from the sheet's centre, and diameter. No turn or mirror maps the discs onto themselves.
MARKS_MM = (
    (-50.0, -75.0, 20.0),
    (-50.0, -25.0, 12.0),
    (-50.0, 75.0, 12.0),
    (0.0, -75.0, 12.0),
    (10.0, 20.0, 12.0),
    (50.0, -75.0, 12.0),
    (50.0, 75.0, 12.0),
)
PAGE_MM = (210.0, 270.0)  # fits both A4 and Letter
GRID_MM = 10
MM_PER_INCH, PICTURE_DPI = 25.4, 254


def write_sheet(path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Circle

    if path.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise InputError(f"{path}: the sheet is written as .pdf, .svg or .png")
    (x_mm, y_mm), (width_mm, height_mm) = SHEET_MM, PAGE_MM
    figure = Figure(figsize=(width_mm / MM_PER_INCH, height_mm / MM_PER_INCH))
    shares = x_mm / width_mm, y_mm / height_mm
    axes = figure.add_axes(((1 - shares[0]) / 2, (1 - shares[1]) / 2, *shares))
    for axis, name, size_mm in ((axes.xaxis, "x", x_mm), (axes.yaxis, "y", y_mm)):
        axis.set_ticks(range(0, int(size_mm) + 1, GRID_MM))
        axis.set_ticks(range(0, int(size_mm) + 1, 2), minor=True)
        axis.set_label_text(f"{name}, mm")
    axes.set(xlim=(0, x_mm), ylim=(0, y_mm), axisbelow=True)
    axes.tick_params(labelsize=7, top=True, right=True, labeltop=True, labelright=True, which="both")
    axes.grid(color="0.7", linewidth=0.4)
    axes.grid(which="minor", color="0.88", linewidth=0.2)
    for x, y, diameter_mm in MARKS_MM:
        axes.add_patch(Circle((x + x_mm / 2, y + y_mm / 2), diameter_mm / 2, facecolor="black"))
    advice = f"Print at 100%: the grid must measure {x_mm:g} × {y_mm:g} mm. Lay it with x along the belt."
    figure.text(0.5, 0.05, advice, ha="center", size=8)
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=PICTURE_DPI)
