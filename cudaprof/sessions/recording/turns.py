"""Records two commands in turns, until their comparison is decided."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.comparison import Comparison
from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.noise import CHANGED, Verdict
from cudaprof.analysis.compare.turns import LEAST_TURNS
from cudaprof.collector.control import Control
from cudaprof.collector.settings import Settings, parse_environment
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Session
from cudaprof.sessions.comparing import compare_sessions, measure_session
from cudaprof.sessions.recording.record import has_work, recorder_for
from cudaprof.system.progress import Progress

# One run of each may be the one that fills a cache, so no verdict is final before the second turn.
_TURNS_FOR_A_CHANGE = 2
_SHELL_SYNTAX = frozenset(("&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"))


@dataclass(frozen=True)
class Plan:
    """`gate_percent` is the limit that the comparison must tell the new command to be below or above, if any."""

    base: Settings
    new: Settings
    criteria: Criteria
    most_turns: int
    gate_percent: float | None = None

    def __post_init__(self) -> None:
        if self.most_turns < 1:
            raise CudaprofError(f"At least one turn is needed, not {self.most_turns}.")


def settings_of(command: str | list[str], folder: str | None) -> Settings:
    """A text is split into words as a shell would. Leading `NAME=VALUE` words set variables."""
    try:
        words = shlex.split(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise CudaprofError(f"The command {command} cannot be split into words: {str(error).lower()}.") from error
    if isinstance(command, str) and (syntax := sorted(_SHELL_SYNTAX.intersection(words))):
        raise CudaprofError(
            f"No shell runs the command, so {syntax[0]} means nothing in it. Write: sh -c {shlex.quote(command)}"
        )
    variables = []
    while words and words[0].partition("=")[0].isidentifier() and "=" in words[0]:
        variables.append(words.pop(0))
    if not words:
        raise CudaprofError('A command is empty. Give each in quotes, as in "python train.py".')
    return Settings(words[0], tuple(words[1:]), folder, parse_environment(variables))


def compare_in_turns(
    file: ProjectFile, plan: Plan, control: Control, progress: Progress, on_turn: Callable[[int, Comparison], None]
) -> Comparison:
    """Each command becomes a session of the project. Who goes first alternates, so that neither always follows."""
    recorders = []
    for role, settings in (("base", plan.base), ("new", plan.new)):
        settings = replace(settings, repeats=plan.most_turns)
        Request(settings).agree()
        recorders.append(recorder_for(file, settings, file.read_or_new().new_name(None, role), control, progress))
    sessions: dict[int, Session] = {}
    sides: dict[int, Side] = {}
    for turn in range(1, plan.most_turns + 1):
        for at in (0, 1) if turn % 2 else (1, 0):
            recorded = recorders[at].run(turn)
            if control.interrupted_by or control.stop_requested:
                raise CudaprofError(f"Interrupted in turn {turn}. The runs so far are in {file.path}.")
            _require_success(file, recorded.session, turn, recorded.status, recorded.storing_error)
            sessions[at] = recorded.session
            measured = sides[at].runs if at in sides else ()
            sides[at] = measure_session(file, recorded.session, plan.criteria, progress, measured=measured)
        comparison = compare(sides[0], sides[1], plan.criteria)
        on_turn(turn, comparison)
        if _is_decided(comparison, turn, plan.gate_percent):
            break
    if comparison.obstacle:  # The sides may need another look, for a range that only one took for its step.
        return compare_sessions((file, sessions[0]), (file, sessions[1]), plan.criteria, progress)
    return comparison


def _require_success(file: ProjectFile, session: Session, run: int, status: int, storing_error: str | None) -> None:
    if storing_error:
        raise CudaprofError(storing_error)
    if not status and has_work(session, run):
        return
    outcome = session.outcomes_of(run)[0]
    what = f"failed ({outcome.ending})" if status else "did no CUDA work"
    raise CudaprofError(f"{session.origin} {what} in turn {run}. Its output is in {file.log(session.id, outcome)}.")


def _is_decided(comparison: Comparison, turn: int, gate_percent: float | None) -> bool:
    if turn < _TURNS_FOR_A_CHANGE:
        return False
    if comparison.obstacle:
        return True  # More runs do not make unlike programs comparable.
    if comparison.verdict not in CHANGED and (turn < LEAST_TURNS or comparison.verdict is Verdict.INCONCLUSIVE):
        # A gate may be clear although the change lies too near the tolerance for a verdict.
        return turn >= LEAST_TURNS and gate_percent is not None and comparison.is_gate_certain(gate_percent)
    return gate_percent is None or comparison.is_gate_certain(gate_percent)
