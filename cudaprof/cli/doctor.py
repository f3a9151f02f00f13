from dataclasses import asdict

import typer

from cudaprof.cli import terminal
from cudaprof.cli.options import Format, FormatOption

CANNOT_RECORD = 1


def doctor(format: FormatOption = Format.TABLE) -> None:
    """Check that this machine can record. Exits 1 if it cannot."""
    from cudaprof.gui.shell.requirements import check_window
    from cudaprof.sessions.doctor import Verdict, recording_checks, run_check

    checks = [*recording_checks(), run_check("Window", check_window, needed=False)]
    shown = [{"Check": check.name, "Result": check.verdict.value, "Detail": check.detail} for check in checks]
    terminal.print_records("checks", [asdict(check) for check in checks], format, shown)
    if any(check.verdict is Verdict.FAILED for check in checks):
        raise typer.Exit(CANNOT_RECORD)
