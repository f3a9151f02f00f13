"""Records two commands in turns, until their comparison is decided. A *turn* is one run of each command."""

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
from cudaprof.project.model import Project, Recorded, Session
from cudaprof.sessions.comparing import compare_sessions, measure_session
from cudaprof.sessions.recording.record import has_work, recorder_for
from cudaprof.system.progress import Progress

# The first run of a command may be slow because it fills a cache, so no verdict is final before the second turn.
_LEAST_TURNS_FOR_ANY_VERDICT = 2
_SHELL_SYNTAX = frozenset(("&&", "||", "|", ";", "&", ">", ">>", "<", "2>", "2>&1"))


@dataclass(frozen=True)
class Plan:
    """Two commands, and how to compare them.

    With `gate_percent`, turns go on until the change is surely below or surely above that limit.
    """

    base: Settings
    new: Settings
    criteria: Criteria
    most_turns: int
    gate_percent: float | None = None

    def __post_init__(self) -> None:
        if self.most_turns < 1:
            raise CudaprofError(f"At least one turn is needed, not {self.most_turns}.")


def settings_of(command: str | list[str], folder: str | None) -> Settings:
    """Returns the settings for a command.

    A text is split into words as a shell would. Leading `NAME=VALUE` words set variables.
    """
    words = _split(command) if isinstance(command, str) else list(command)
    assignments = []
    while words and _is_assignment(words[0]):
        assignments.append(words.pop(0))
    if not words:
        raise CudaprofError('A command is empty. Give each in quotes, as in "python train.py".')
    return Settings(words[0], tuple(words[1:]), folder, parse_environment(assignments))


def _split(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise CudaprofError(f"The command {command} cannot be split into words: {str(error).lower()}.") from error
    syntax = _SHELL_SYNTAX.intersection(words)
    if syntax:
        raise CudaprofError(
            f"No shell runs the command, so {min(syntax)} means nothing in it. Write: sh -c {shlex.quote(command)}"
        )
    return words


def _is_assignment(word: str) -> bool:
    name, equals, _ = word.partition("=")
    return bool(equals) and name.isidentifier()


class _Contender:
    """One of the two commands. After its first turn it has a `session`, and a `side` with its measurements."""

    session: Session
    side: Side

    def __init__(
        self, name: str, settings: Settings, *, file: ProjectFile, plan: Plan, control: Control, progress: Progress
    ) -> None:
        self._file = file
        self._criteria = plan.criteria
        self._control = control
        self._progress = progress
        settings = replace(settings, repeats=plan.most_turns)
        Request(settings).agree()
        free_name = file.read_or_new().new_name(None, name)
        self._recorder = recorder_for(file, settings, free_name, control, progress)

    def take_turn(self, turn: int) -> None:
        """Records and measures one more run. Raises if that fails or is interrupted."""
        recorded = self._recorder.run(turn)
        if self._control.is_cut_short:
            raise CudaprofError(f"Interrupted in turn {turn}. The runs so far are in {self._file.path}.")
        _require_success(self._file, recorded, turn)
        self.session = recorded.session
        measured = self.side.runs if turn > 1 else ()
        self.side = measure_session(self._file, self.session, self._criteria, self._progress, measured=measured)

    def finish(self) -> None:
        """Stores the number of turns as the session's repeats, which would otherwise seem to have been cut short."""

        def with_repeats_that_ran(project: Project) -> Project:
            session = project.session_by_id(self.session.id)
            assert session.settings
            settings = replace(session.settings, repeats=len(session.runs))
            return project.with_session(replace(session, settings=settings))

        self.session = self._file.change(with_repeats_that_ran).session_by_id(self.session.id)


def compare_in_turns(
    file: ProjectFile, plan: Plan, control: Control, progress: Progress, on_turn: Callable[[int, Comparison], None]
) -> Comparison:
    """Records each command into a session of the project, and returns their comparison.

    The command that goes first alternates, so that neither always runs second.
    """
    base = _Contender("base", plan.base, file=file, plan=plan, control=control, progress=progress)
    new = _Contender("new", plan.new, file=file, plan=plan, control=control, progress=progress)
    order = [base, new]
    for turn in range(1, plan.most_turns + 1):
        for contender in order:
            contender.take_turn(turn)
        order.reverse()
        comparison = compare(base.side, new.side, plan.criteria)
        on_turn(turn, comparison)
        if _is_decided(comparison, turn, plan.gate_percent):
            break
    base.finish()
    new.finish()
    # An obstacle is a reason why the sides cannot be compared. It may be that only one side took an NVTX range for
    # its step, which `compare_sessions` mends by measuring both again.
    if comparison.obstacle:
        return compare_sessions((file, base.session), (file, new.session), plan.criteria, progress)
    return comparison


def _require_success(file: ProjectFile, recorded: Recorded, run: int) -> None:
    if recorded.storing_error:
        raise CudaprofError(recorded.storing_error)
    session = recorded.session
    if recorded.status == 0 and has_work(session, run):
        return
    outcome = session.outcomes_of(run)[0]
    what = f"failed ({outcome.ending})" if recorded.status else "did no CUDA work"
    raise CudaprofError(f"{session.origin} {what} in turn {run}. Its output is in {file.log(session.id, outcome)}.")


def _is_decided(comparison: Comparison, turn: int, gate_percent: float | None) -> bool:
    if turn < _LEAST_TURNS_FOR_ANY_VERDICT:
        return False
    if comparison.obstacle:
        return True  # More runs do not make unlike programs comparable.
    if comparison.verdict not in CHANGED and turn < LEAST_TURNS:
        return False  # Only "faster" or "slower" may end the turns this early.
    if gate_percent is not None:
        # The change may be surely on one side of the gate even while the verdict is inconclusive.
        return comparison.is_gate_certain(gate_percent)
    return comparison.verdict is not Verdict.INCONCLUSIVE
