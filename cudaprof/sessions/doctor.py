"""Checks whether this machine can record, ending with a real recording."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.collector import cupti, trial_program
from cudaprof.collector.command import plain_command
from cudaprof.collector.control import Control, Output
from cudaprof.collector.injection import require_collector
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.frames.engine import Engine
from cudaprof.hardware import driver
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.readers.nvidia_programs import NSYS
from cudaprof.sessions.opening import read_output
from cudaprof.sessions.recording.record import record
from cudaprof.system.progress import Progress

_TRIAL = Settings(sys.executable, ("-I", "-S", trial_program.__file__), time_limit_s=120)
_QUOTED_OUTPUT_CHARACTERS = 500


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def run_check(name: str, check: Callable[[], object], needed: bool = True) -> Check:
    """Runs a check, which returns a detail or raises. A failure is only a note unless the thing is `needed`."""
    try:
        return Check(name, Verdict.OK, str(check()))
    except CudaprofError as error:
        return Check(name, Verdict.FAILED if needed else Verdict.NOTE, str(error))


def recording_checks() -> Iterator[Check]:
    """Yields each check as soon as it is done. The trial recording is left out if it cannot work."""
    needed = [
        run_check("Collector", _collector),
        run_check("Driver", _driver),
        run_check("CUPTI", _cupti),
        run_check("Environment", _environment),
    ]
    yield from needed
    if driver.cuda_version():
        yield run_check("GPUs", lambda: ", ".join(driver.device_names()), needed=False)
    if all(check.verdict is Verdict.OK for check in needed):
        yield run_check("Trial recording", _trial)
    yield run_check("Nsight Systems", NSYS.find, needed=False)
    yield run_check("RenderDoc", _renderdoc, needed=False)


def _collector() -> Path:
    require_collector()
    return cupti.COLLECTOR


def _driver() -> str:
    problem = cupti.machine_problem()
    if problem and problem.code != "no_cupti":  # `_cupti` reports a missing CUPTI.
        raise CudaprofError(problem.message)
    return f"supports CUDA {driver.cuda_version()}"


def _cupti() -> Path:
    library = cupti.find_cupti()
    if library and not library.is_file():
        raise CudaprofError(f"CUDAPROF_CUPTI names {library}, which does not exist. Correct it, or unset it.")
    if not library:
        raise CudaprofError((cupti.machine_problem() or cupti.NO_DRIVER).message)
    return library


def _environment() -> str:
    plain_command(_TRIAL)  # Raises if no program could be recorded in this environment.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1"):
        raise CudaprofError(f'CUDA_VISIBLE_DEVICES is "{visible}", which hides every GPU. Unset it.')
    return "no other profiler is attached"


def _renderdoc() -> str:
    with Engine() as engine:
        return f"version {engine.ask(Progress(), 'version')['version']}"


def _trial() -> str:
    with TemporaryDirectory(prefix="cudaprof-") as folder:
        file = ProjectFile.named(Path(folder, "trial"))
        Request(_TRIAL).agree()
        recorded = record(file, _TRIAL, None, Control(Output.LOG_ONLY), Progress())
        session = recorded.session
        if recorded.status:
            last_output = read_output(file, session, 1).strip()[-_QUOTED_OUTPUT_CHARACTERS:]
            raise CudaprofError(last_output or session.problems()[0].message)
        if session.problems():
            raise CudaprofError(recorded.storing_error or " ".join(problem.message for problem in session.problems()))
    return f"recorded a memset on {session.device_names[0]}"
