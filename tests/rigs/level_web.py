"""`inline` as a dependent child whose pages and teaching keep their priority, so that other work cannot starve them."""

import runpy

from inline.web import server
from inline.web.teaching import jobs

if __name__ == "__main__":
    server.NICENESS = jobs.NICENESS = 0
    runpy.run_module("inline.cli.dependent", run_name="__main__")
