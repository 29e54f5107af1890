"""python -m tools.shift campaign | overload | soak. Each prints its figures, and fails if the line did."""

import typer

from tools.shift.campaign import campaign
from tools.shift.load import overload, soak

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
for command in (campaign, overload, soak):
    app.command()(command)
app()
