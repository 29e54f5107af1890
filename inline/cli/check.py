from inline.cli.options import JsonOption, LineArgument
from inline.errors import InputError


def check(line: LineArgument, as_json: JsonOption = False) -> None:
    """Check a line's files and timing, and this machine's speed."""
    from inline.cli.output import print_json, print_table
    from inline.line.fitness import examine
    from inline.settings.line import LineFile

    findings = list(examine(LineFile.read(line)))
    problems = [finding.text for finding in findings if finding.grade == "problem"]
    if as_json:
        figures = {key: round(value, 3) for finding in findings for key, value in finding.figures.items()}
        print_json({"ok": not problems, **figures, "findings": [finding._asdict() for finding in findings]})
    else:
        print_table(["Check", "Result", ""], (finding[:3] for finding in findings))
    if problems:
        raise InputError(f"this line would not keep up: {'; '.join(problems)}")
