"""Records on this machine."""

import importlib
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext

from cudaprof.collector import cupti
from cudaprof.collector.command import plain_command
from cudaprof.collector.control import Control
from cudaprof.collector.injection import require_collector
from cudaprof.collector.passes import STALLS, wanted_passes
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError, explain
from cudaprof.hardware.devices import find_gpus
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Recorded, Session
from cudaprof.readers.nvidia_programs import NSYS
from cudaprof.sessions.recording.ahead import storing_ahead
from cudaprof.system.progress import Progress
from cudaprof.system.threads import allowed_cores

# With more cores than this, the slow modules that store a run load as the program starts, and storing begins early.
_CORES_FOR_THE_PROGRAM = 2


def _import_all(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)


class LocalSite:
    """Records runs on this machine. Making one raises if the program or the collector is missing."""

    def __init__(self, file: ProjectFile, settings: Settings, control: Control, progress: Progress) -> None:
        self._file = file
        self._settings = settings
        self._control = control
        self._progress = progress
        self._command = plain_command(settings)
        if settings.collector is Collector.NSYS:
            NSYS.find()
        if settings.collector is Collector.CUPTI or wanted_passes(settings):
            require_collector()
            if problem := cupti.machine_problem():
                control.on_notice(problem.message)

    def record(self, session: Session, outcome: Outcome) -> Recorded:
        """Runs the program and stores the run. Raises only if the program did not start."""
        if outcome.run != STALLS.run or allowed_cores() <= _CORES_FOR_THE_PROGRAM:
            return self._record(session, outcome, nullcontext())
        from cudaprof.readers.spool.early_sass import EarlyDisassembler

        with closing(EarlyDisassembler(self._file.spool(session.id, outcome).spools)) as disassembler:
            return self._record(session, outcome, disassembler.watching())

    def _record(self, session: Session, outcome: Outcome, while_running: AbstractContextManager[None]) -> Recorded:
        from cudaprof.collector.run import run

        if self._control.afterwork:
            self._control.afterwork.close()  # That of the run before would disturb this one.
        stores_early = allowed_cores() > _CORES_FOR_THE_PROGRAM and not self._settings.stands_by
        if stores_early:
            modules = ("cudaprof.sessions.recording.storing", *self._control.later_modules)
            threading.Thread(target=_import_all, args=modules).start()
        spool = self._file.spool(session.id, outcome)
        log = self._file.log(session.id, outcome)
        with storing_ahead(spool) if stores_early else nullcontext(), while_running:
            journal = run(self._command, self._settings, spool, log, outcome.run, self._control)
        assert journal.ending
        with ThreadPoolExecutor() as pool:
            # The driver is asked only now, since a second user of it would slow the program's start.
            gpus = pool.submit(self._gpus, session, outcome)
            from cudaprof.sessions.recording.storing import store

            try:
                stored = store(
                    self._file, session, outcome, journal, self._progress, gpus.result, self._control.afterwork
                )
                return Recorded(stored, journal.ending.status)
            except (CudaprofError, OSError) as error:
                message = f"{explain(error)} The recording is kept, and is stored when the project is next opened."
                return Recorded(session, journal.ending.status, message)

    def _gpus(self, session: Session, outcome: Outcome) -> tuple[Gpu, ...]:
        """Returns what the driver says of the GPUs, unless an earlier run has asked it.

        Without an answer, the session keeps the few attributes that the collector saw.
        """
        if outcome.rank is None and any(gpu.state for gpu in session.devices):
            return ()
        cuda_variables = {name: value for name, value in self._settings.environment if name.startswith("CUDA_")}
        try:
            return find_gpus(cuda_variables).gpus
        except CudaprofError:
            return ()
