"""Works out what the user should know about a finished run, mostly from its `Journal`: what the recorder saw of it."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from cudaprof.collector import cupti
from cudaprof.collector.passes import Pass
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.hardware import driver
from cudaprof.hardware.driver import CudaVersion
from cudaprof.project.model import Session
from cudaprof.trace.manifest import Manifest, Problem

OTHER_PROFILERS = ("nsys", "ncu", "nvprof", "compute-sanitizer", "cuda-gdb")
FULL_DISK_BYTES = 1 << 16
_CODES_THAT_EXPLAIN_NO_WORK = ("missing_library", "driver_too_old")


def run_problems(journal: Journal | None, log: Path) -> Iterator[Problem]:
    """Yields what the journal and the output of a timed run show to have gone wrong."""
    if not journal or not journal.ending:
        message = "The recorder was killed and this run was recovered. How the program ended is not known."
        yield Problem("recovered", message)
        return
    output = log.read_text("utf-8", "replace") if log.exists() else ""
    yield from journal.ending.problems(output, has_driver=_cuda_version(journal) is not None)
    if journal.left_running:
        message = "The program left processes running, whose later work is not recorded. End a script with `wait`."
        yield Problem("left_running", message)
    if journal.output_lost:
        message = (
            "Some of the program's output could not be written, as on a full disk, and the program was not told. "
            "With --direct-output it meets such errors itself."
        )
        yield Problem("output_lost", message)


def no_work_problems(
    settings: Settings, spool: SpoolFolder, journal: Journal | None, known: Sequence[Problem], had_work: bool
) -> list[Problem]:
    """Says that a run has no CUDA work, and the likeliest cause unless the `known` problems give one.

    `had_work` tells whether the run had any work before it was cut down to the user's selection.
    """
    no_work = Problem("no_cuda_work", "No CUDA work was recorded.")
    has_started_cuda = had_work or bool(spool.spools())
    version = _cuda_version(journal)
    if not has_started_cuda:
        obstacle = _machine_problem(settings, version)
        if obstacle:
            return [obstacle, no_work]
    if any(problem.incomplete or problem.code in _CODES_THAT_EXPLAIN_NO_WORK for problem in known):
        return [no_work]
    cause = _likely_cause(settings, spool, has_started_cuda, version)
    return [Problem(no_work.code, f"{no_work.message} {cause}")]


def pass_problems(
    extra_pass: Pass, manifest: Manifest, session: Session, journal: Journal | None, log: Path
) -> Iterator[Problem]:
    """Yields the problems of an extra pass. They never make the session incomplete: the timed runs are whole."""
    assert session.settings
    for problem in manifest.problems:
        if problem.code == "cut_short":
            continue  # How the pass ended is told below.
        if problem.incomplete:
            yield Problem(problem.code, f"In the {extra_pass.name} pass: {problem.message}")
        else:
            yield problem

    ending = journal.ending if journal else None
    is_explained = any(problem.code in extra_pass.failure_codes for problem in manifest.problems)
    if ending is None or ending.stopped_by or ending.status not in _usual_statuses(session):
        log_in_data = Path(session.id, log.parent.name, log.name)
        message = (
            f"The {extra_pass.name} pass did not finish ({ending or 'its recorder was killed'}), "
            f"so later kernels have no {extra_pass.collects}. "
            f"The program's output is in {log_in_data} in the .data folder."
        )
        yield Problem(f"{extra_pass.name}_pass_ended", message)
    elif not manifest.processes and not is_explained:
        yield extra_pass.nothing_collected(session.settings)


def _usual_statuses(session: Session) -> set[int]:
    """Returns the exit codes with which the program ends by itself: 0, and those of its timed runs."""
    statuses = {0}
    for outcome in session.outcomes:
        if outcome.ending and outcome.ending.status > 0:
            statuses.add(outcome.ending.status)
    return statuses


def _cuda_version(journal: Journal | None) -> CudaVersion | None:
    """Returns the version of the driver where the program ran, or None if there is no driver."""
    if not journal or journal.host_cuda_version is None:
        return driver.cuda_version()  # This machine's.
    if journal.host_cuda_version == 0:  # The program ran on another host, which has no driver.
        return None
    return CudaVersion.of(journal.host_cuda_version)


def _machine_problem(settings: Settings, version: CudaVersion | None) -> Problem | None:
    if settings.collector is Collector.CUPTI and not settings.host:
        problem = cupti.machine_problem()
        if problem:
            return problem
    if version is None:
        return cupti.no_driver(settings.host)
    return None


def _likely_cause(settings: Settings, spool: SpoolFolder, has_started_cuda: bool, version: CudaVersion | None) -> str:
    program = Path(settings.program).name
    if program in OTHER_PROFILERS:
        return f"{program} is another profiler, and CUDA serves only one. Record the program by itself."
    if not has_started_cuda and shutil.disk_usage(spool.path).free < FULL_DISK_BYTES:
        return "The disk is full. Free some space, or keep the project on another disk."
    if conditions := str(settings.selection):
        return f"Recording was limited to work {conditions}. Check that the program does some there."
    if has_started_cuda:
        return "The program launched no kernel, copy or memset. Check that it reaches its GPU code."
    return (
        "The program did not start CUDA. Check that it uses the GPU, that it passes its environment on to its "
        f"children, and that it needs no CUDA newer than the driver's {version}."
    )
