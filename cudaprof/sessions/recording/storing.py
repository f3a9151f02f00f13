"""Turns the spool folder of a finished run into its part of a session."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cudaprof.collector import cupti, nsys
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.hardware import driver
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.aligning import align_stored
from cudaprof.project.digests import write_digest
from cudaprof.project.file import ProjectFile, sync
from cudaprof.project.model import COUNTER_PASS, Outcome, Project, Session
from cudaprof.readers.spool.reader import read_spools
from cudaprof.system.progress import Progress
from cudaprof.trace.census import count_work, gpu_problems
from cudaprof.trace.checksums import with_checksums
from cudaprof.trace.cutting import cut
from cudaprof.trace.manifest import Manifest, Problem
from cudaprof.trace.schema import COUNTER_TABLES

OTHER_PROFILERS = ("nsys", "ncu", "nvprof", "compute-sanitizer", "cuda-gdb")
FULL_DISK_BYTES = 1 << 16


def store(
    file: ProjectFile,
    session: Session,
    outcome: Outcome,
    journal: Journal | None,
    progress: Progress,
    gpus: Callable[[], Sequence[Gpu]] = tuple,
) -> Session:
    """The caller holds the spool folder's lock. The folder is removed only once the project names the tables.

    `gpus` gives what this machine says of its devices. It is called late, so that it may still be at work.
    """
    assert session.settings
    spool, folder = file.spool(session.id, outcome), file.run_folder(session.id, outcome.run)
    started_ns = journal.started_ns if journal else round(session.created.timestamp()) * 10**9
    # Tables are made inside the spool folder, so that an attempt that fails leaves none behind.
    staged = spool.path / "tables"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir()
        log = file.log(session.id, outcome)
        if outcome.run == COUNTER_PASS:
            manifest = _counted(read_spools(spool.spools(), staged, started_ns, None, progress), session, journal, log)
        else:
            manifest = _read(spool, staged, session.settings, started_ns, outcome.rank, progress)
            manifest = _selected(
                manifest, spool, staged, session.settings, started_ns, progress, journal, [*_run_problems(journal, log)]
            )
        manifest = with_checksums(staged, manifest)
        _move_tables(staged, manifest, folder, file)
    except OSError as error:
        raise file.write_error(error) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)

    described = {gpu.identity: gpu for gpu in gpus()}
    devices = {gpu.identity: described.get(gpu.identity, gpu) for gpu in manifest.devices}

    def add(project: Project) -> Project:
        current = project.session_by_id(session.id)
        known = {gpu.identity: len(gpu.attributes) for gpu in current.devices}
        news = [
            g if len(g.attributes) > known.get(g.identity, 0) else Gpu(g.identity, g.name) for g in devices.values()
        ]
        stored = Manifest(manifest.processes, tuple(news), manifest.problems)
        ending = journal.ending if journal else None
        return project.with_session(current.with_outcome(Outcome(outcome.run, outcome.rank, False, ending, stored)))

    project = file.change(add)
    shutil.rmtree(spool.path, ignore_errors=True)
    session = project.session_by_id(session.id)
    if outcome.run != COUNTER_PASS:
        session = align_stored(file, session, outcome.run)
        write_digest(file, session, outcome.run)
    return session


def _read(
    spool: SpoolFolder, folder: Path, settings: Settings, started_ns: int, rank: int | None, progress: Progress
) -> Manifest:
    if settings.collector is Collector.CUPTI:
        return read_spools(spool.spools(), folder, started_ns, rank, progress)
    if not spool.nsys_report.exists():
        return Manifest(problems=(nsys.missing_report(spool),))
    from cudaprof.readers.formats import read_file

    return read_file(spool.nsys_report, folder, progress, rank)


def _selected(
    manifest: Manifest,
    spool: SpoolFolder,
    folder: Path,
    settings: Settings,
    started_ns: int,
    progress: Progress,
    journal: Journal | None,
    problems: list[Problem],
) -> Manifest:
    uncut_work = count_work(folder, manifest.processes)
    if str(settings.selection):
        progress.report("Cutting out the selection")
        for process in manifest.processes:
            cut(folder, process, settings.selection, started_ns)
    problems = [*problems, *manifest.problems, *gpu_problems(folder, manifest.processes)]
    if not count_work(folder, manifest.processes):
        problems += _why_no_work(settings, spool, problems, uncut_work, _cuda_version(journal))
    return replace(manifest, problems=tuple(problems))


def _counted(manifest: Manifest, session: Session, journal: Journal | None, log: Path) -> Manifest:
    """Only the counters are kept. Whatever became of this pass, the session's events are whole."""
    assert session.settings
    kept = (replace(p, tables=tuple(t for t in p.tables if t in COUNTER_TABLES)) for p in manifest.processes)
    processes = tuple(process for process in kept if process.tables)
    problems = [
        Problem(problem.code, f"In the counter pass: {problem.message}") if problem.incomplete else problem
        for problem in manifest.problems
        if problem.code != "cut_short"
    ]
    usual = {
        0,
        *(outcome.ending.status for outcome in session.outcomes if outcome.ending and outcome.ending.status > 0),
    }
    if not (ending := journal and journal.ending) or ending.status not in usual or ending.stopped_by:
        message = (
            f"The counter pass did not finish ({ending or 'its recorder was killed'}), so later kernels have no "
            f"counters. The program's output is in {Path(session.id, log.parent.name, log.name)} in the .data folder."
        )
        problems.append(Problem("counter_pass_ended", message))
    elif not processes and not {"counters_failed", "no_counter_permission", "no_metric"} & {p.code for p in problems}:
        problems.append(Problem("nothing_counted", f"No launch was counted. Asked for: {session.settings.counting}."))
    return Manifest(processes, problems=tuple(problems))


def _move_tables(staged: Path, manifest: Manifest, folder: Path, file: ProjectFile) -> None:
    paths = [process.path(staged, table) for process in manifest.processes for table in process.tables]
    sync(paths)
    for path in paths:
        target = file.own(folder / path.relative_to(staged))
        target.parent.mkdir(exist_ok=True)
        path.replace(target)


def _run_problems(journal: Journal | None, log: Path) -> Iterator[Problem]:
    if not journal or not journal.ending:
        yield Problem(
            "recovered", "The recorder was killed and this run was recovered. How the program ended is not known."
        )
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


def _cuda_version(journal: Journal | None) -> driver.CudaVersion | None:
    if not journal or journal.host_cuda_version is None:
        return driver.cuda_version()
    return driver.CudaVersion.of(journal.host_cuda_version) if journal.host_cuda_version else None


def _why_no_work(
    settings: Settings, spool: SpoolFolder, known: list[Problem], uncut_work: int, version: driver.CudaVersion | None
) -> Iterator[Problem]:
    started_cuda = bool(uncut_work or spool.spools())
    machine = cupti.machine_problem() if settings.collector is Collector.CUPTI and not settings.host else None
    if not started_cuda and (machine or version is None):
        yield machine or cupti.no_driver(settings.host)
        cause = ""
    elif any(problem.incomplete or problem.code in ("missing_library", "driver_too_old") for problem in known):
        cause = ""
    elif (tool := Path(settings.program).name) in OTHER_PROFILERS:
        cause = f" {tool} is another profiler, and CUDA serves only one. Record the program by itself."
    elif not started_cuda and shutil.disk_usage(spool.path).free < FULL_DISK_BYTES:
        cause = " The disk is full. Free some space, or keep the project on another disk."
    elif conditions := str(settings.selection):
        cause = f" Recording was limited to work {conditions}. Check that the program does some there."
    elif started_cuda:
        cause = " The program launched no kernel, copy or memset. Check that it reaches its GPU code."
    else:
        cause = (
            " The program did not start CUDA. Check that it uses the GPU, that it passes its environment on to its "
            f"children, and that it needs no CUDA newer than the driver's {version}."
        )
    yield Problem("no_cuda_work", "No CUDA work was recorded." + cause)
