"""Takes the values of environment variables, which may be secrets, out of what is handed to others."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import IO

from cudaprof.collector.settings import Settings, stand_in
from cudaprof.debugger.plan import Plan
from cudaprof.project.model import Outcome, Project, Session

# Shorter values, such as 1 or INFO, turn up in any text by chance.
SHORTEST_SOUGHT = 6
_PIECE_BYTES = 1 << 20
_NOTHING = b"(?!)"  # This pattern matches nowhere.


def variables_of(project: Project) -> list[tuple[str, str]]:
    """Lists the environment variables, as names and values, of the project's own settings and of its sessions."""
    all_settings = [project.settings, *(session.settings for session in project.sessions)]
    variables: list[tuple[str, str]] = []
    for settings in all_settings:
        if settings:
            variables += settings.environment
    return variables


class Withholding:
    """Drops the environment from settings, and replaces the values of `variables` in other text by "<value of NAME>".

    A method that is named after a thing, such as `session`, returns that thing without the values.
    """

    def __init__(self, variables: Iterable[tuple[str, str]]) -> None:
        self._name_of_value = {os.fsencode(value): name for name, value in variables if len(value) >= SHORTEST_SOUGHT}
        longest_first = sorted(self._name_of_value, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)) or _NOTHING)

    def project(self, project: Project) -> Project:
        sessions = tuple(map(self.session, project.sessions))
        return Project(self._settings(project.settings), sessions, self._plan(project.debugging))

    def session(self, session: Session) -> Session:
        for outcome in session.all_outcomes:
            session = session.with_outcome(self._outcome(outcome))
        return replace(session, settings=self._settings(session.settings), note=self.text(session.note))

    def copy_output(self, log: IO[bytes], target: IO[bytes]) -> None:
        """Copies a log without the values. The end of each piece is held back, in case a value begins there."""
        longest = max(map(len, self._name_of_value), default=0)
        held = b""
        while piece := log.read(_PIECE_BYTES):
            held += piece
            cut = max(0, len(held) - longest)
            for match in self._pattern.finditer(held):
                cuts_a_value = match.start() < cut < match.end()
                if cuts_a_value:
                    cut = match.start()
            target.write(self._bytes(held[:cut]))
            held = held[cut:]
        target.write(self._bytes(held))

    def _settings(self, settings: Settings | None) -> Settings | None:
        if settings is None:
            return None
        names = [*settings.withheld, *(name for name, _ in settings.environment)]
        # In the arguments, only these settings' own values are replaced: a rerun asks for just those, to put them back.
        arguments = tuple(map(Withholding(settings.environment).text, settings.arguments))
        return replace(settings, arguments=arguments, environment=(), withheld=tuple(dict.fromkeys(names)))

    def _outcome(self, outcome: Outcome) -> Outcome:
        """Takes the values out of the problems, which may quote the program's output."""
        problems = tuple(replace(problem, message=self.text(problem.message)) for problem in outcome.manifest.problems)
        return replace(outcome, manifest=replace(outcome.manifest, problems=problems))

    def _plan(self, plan: Plan) -> Plan:
        breakpoints = tuple(replace(point, condition=self.text(point.condition)) for point in plan.breakpoints)
        return replace(plan, breakpoints=breakpoints, watches=tuple(map(self.text, plan.watches)))

    def text(self, text: str) -> str:
        """Returns the text with a stand-in for each value."""
        return os.fsdecode(self._bytes(os.fsencode(text)))

    def _bytes(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda match: os.fsencode(stand_in(self._name_of_value[match[0]])), data)
