"""Turns a finished run's spool folder, which holds the collector's raw files, into tables of a session."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.collector import nsys
from cudaprof.collector.passes import Pass, pass_of
from cudaprof.collector.settings import Collector, Settings
from cudaprof.collector.spool_folder import Journal, SpoolFolder
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.aligning import align_stored
from cudaprof.project.digests import write_digest_and_sketches
from cudaprof.project.file import ProjectFile, sync
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.project.snapshot_turns import snapshot_turn
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.ring import STOOD_BY, read_last_seconds
from cudaprof.sessions.recording.explaining import no_work_problems, pass_problems, run_problems
from cudaprof.system.progress import Progress
from cudaprof.trace.census import count_work, gpu_problems
from cudaprof.trace.checksums import with_checksums
from cudaprof.trace.cutting import cut
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.row_groups import Shelf


@dataclass(frozen=True)
class _FinishedRun:
    """What a run has left. It has no journal if its recorder was killed at once, or the disk was full."""

    session: Session
    rank: int | None
    spool: SpoolFolder
    journal: Journal | None
    log: Path

    @property
    def settings(self) -> Settings:
        assert self.session.settings
        return self.session.settings

    @property
    def started_ns(self) -> int:
        if self.journal:
            return self.journal.started_ns
        return round(self.session.created.timestamp()) * 10**9

    @property
    def staging_folder(self) -> Path:
        """Where its tables are made: inside the spool folder, so that an attempt that fails leaves none behind."""
        return self.spool.path / "tables"


def store(
    file: ProjectFile,
    session: Session,
    outcome: Outcome,
    journal: Journal | None,
    progress: Progress,
    gpus: Callable[[], Sequence[Gpu]] = lambda: (),
    afterwork: ExitStack | None = None,
) -> Session:
    """Stores a pending run, and returns the updated session. The caller holds the spool folder's lock.

    `outcome` is the run's entry in the project, and `outcome.run` its number.
    The spool folder is removed only once the project names the tables. `gpus` returns what the machine says
    of its devices. It is called after the tables are written, so that another thread can ask the driver meanwhile.
    `afterwork` is as in `Control`.
    """
    spool = file.spool(session.id, outcome)
    run = _FinishedRun(session, rank=outcome.rank, spool=spool, journal=journal, log=file.log(session.id, outcome))
    extra_pass = pass_of(outcome.run)
    staged = run.staging_folder
    shutil.rmtree(staged, ignore_errors=True)
    try:
        staged.mkdir()
        manifest = _stage_pass(run, extra_pass, progress) if extra_pass else _stage_timed_run(run, progress)
        manifest = with_checksums(staged, manifest)
        _move_tables(staged, manifest, file.run_folder(session.id, outcome.run), file)
    except OSError as error:
        raise file.write_error(error) from error
    finally:
        shutil.rmtree(staged, ignore_errors=True)

    described = {gpu.identity: gpu for gpu in gpus()}
    devices = {gpu.identity: described.get(gpu.identity, gpu) for gpu in manifest.devices}
    ending = journal.ending if journal else None

    def add(project: Project) -> Project:
        current = project.session_by_id(session.id)
        listed_devices = _without_known_attributes(devices.values(), current)
        stored = Manifest(manifest.processes, listed_devices, manifest.problems)
        finished = replace(outcome, pending=False, ending=ending, manifest=stored)
        return project.with_session(current.with_outcome(finished))

    session = file.change(add).session_by_id(session.id)
    # A snapshot that the program's end has cut short still needs the spools.
    with snapshot_turn(file, Progress()) if run.settings.stands_by else nullcontext():
        shutil.rmtree(spool.path, ignore_errors=True)
    if not extra_pass:
        session = align_stored(file, session, outcome.run)
        write_digest_and_sketches(file, session, outcome.run, afterwork)
    return session


def _stage_timed_run(run: _FinishedRun, progress: Progress) -> Manifest:
    """Writes the tables of the selected part, and returns their manifest with all the run's problems."""
    folder = run.staging_folder
    manifest = _read_events(run, progress)
    had_work = count_work(folder, manifest.processes) > 0
    if not run.settings.selection.is_everything:
        progress.report("Cutting out the selection")
        for process in manifest.processes:
            cut(folder, process, run.settings.selection, run.started_ns)
    problems = [*run_problems(run.journal, run.log), *manifest.problems, *gpu_problems(folder, manifest.processes)]
    if STOOD_BY not in problems and not count_work(folder, manifest.processes):
        problems += no_work_problems(run.settings, run.spool, run.journal, problems, had_work)
    return replace(manifest, problems=tuple(problems))


def _read_events(run: _FinishedRun, progress: Progress) -> Manifest:
    if run.settings.stands_by and run.spool.spools():
        return read_last_seconds(run.spool.spools(), run.staging_folder, run.started_ns, run.rank, progress)
    if run.settings.collector is Collector.CUPTI:
        shelf = Shelf(run.spool.shelf)
        return read_spools(run.spool.spools(), run.staging_folder, run.started_ns, run.rank, progress, shelf)
    if not run.spool.nsys_report.exists():
        return Manifest(problems=(nsys.missing_report(run.spool),))
    from cudaprof.readers.formats import read_file

    return read_file(run.spool.nsys_report, run.staging_folder, progress, run.rank)


def _stage_pass(run: _FinishedRun, extra_pass: Pass, progress: Progress) -> Manifest:
    """Writes the tables of an extra pass, and returns a manifest of only the tables that the pass is run for."""
    manifest = read_spools(run.spool.spools(), run.staging_folder, run.started_ns, None, progress)
    processes = []
    for process in manifest.processes:
        tables = tuple(table for table in process.tables if table in extra_pass.tables)
        if tables:
            processes.append(replace(process, tables=tables))
    kept = Manifest(tuple(processes), problems=manifest.problems)
    problems = pass_problems(extra_pass, kept, run.session, run.journal, run.log)
    return replace(kept, problems=tuple(problems))


def _move_tables(staged: Path, manifest: Manifest, folder: Path, file: ProjectFile) -> None:
    paths = [process.path(staged, table) for process in manifest.processes for table in process.tables]
    sync(paths)
    for path in paths:
        target = file.confined(folder / path.relative_to(staged))
        target.parent.mkdir(exist_ok=True)
        path.replace(target)


def _without_known_attributes(devices: Iterable[Gpu], session: Session) -> tuple[Gpu, ...]:
    """Drops a device's attributes if the session already holds at least as many, so that they are stored only once."""
    known_counts = {gpu.identity: len(gpu.attributes) for gpu in session.devices}
    listed = []
    for gpu in devices:
        if len(gpu.attributes) > known_counts.get(gpu.identity, 0):
            listed.append(gpu)
        else:
            listed.append(Gpu(gpu.identity, gpu.name))
    return tuple(listed)
