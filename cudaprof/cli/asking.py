"""Asks at the terminal before something from a project runs or connects."""

import sys
import textwrap
from typing import Annotated

import typer

from cudaprof.cli import terminal
from cudaprof.project.consent import EXPLANATION, NotAgreed, Request

TrustOption = Annotated[
    bool, typer.Option("--trust", help="Agree to what the project would run or connect to, without being asked.")
]


def obtain_consent(request: Request, trust: bool) -> None:
    """Returns once the user has agreed, now or earlier, and raises `NotAgreed` otherwise."""
    if request.is_agreed:
        return
    terminal.notice(EXPLANATION)
    terminal.say(textwrap.indent(request.text, "  "))
    if not trust:
        # With stderr redirected, the user would answer without having seen the question.
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise NotAgreed("Nothing was run, since there is no terminal to ask at. To agree to this, add --trust.")
        if not typer.confirm("Trust it and go on?", err=True):
            raise NotAgreed("Nothing was run.")
    request.agree()
