"""Records on this machine."""

import importlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor

from cudaprof.collector import cupti
from cudaprof.collector.command import plain_command
from cudaprof.collector.control import Control
from cudaprof.collector.injection import require_collector
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError, explain
from cudaprof.hardware.devices import find_gpus
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import COUNTER_PASS, Outcome, Recorded, Session
from cudaprof.readers.nvidia_programs import NSYS
from cudaprof.system.progress import Progress


class LocalSite:
    def __init__(self, file: ProjectFile, settings: Settings, control: Control, progress: Progress) -> None:
        self._file, self._settings, self._control, self._progress = file, settings, control, progress
        self._command = plain_command(settings)
        if settings.collector is Collector.NSYS:
            NSYS.find()
        if settings.collector is Collector.CUPTI or settings.counting:
            require_collector()
            if problem := cupti.machine_problem():
                control.on_notice(problem.message)

    def record(self, session: Session, outcome: Outcome) -> Recorded:
        """Raises only if the program did not start."""
        from cudaprof.collector.run import run

        if len(os.sched_getaffinity(0)) > 2:  # With cores to spare, importing overlaps the program's start.
            threading.Thread(target=importlib.import_module, args=["cudaprof.sessions.recording.storing"]).start()
        spool, log = self._file.spool(session.id, outcome), self._file.log(session.id, outcome)
        settings = self._settings.for_counting if outcome.run == COUNTER_PASS else self._settings.for_timing
        journal = run(self._command, settings, spool, log, outcome.run, self._control)
        assert journal.ending
        with ThreadPoolExecutor() as pool:
            # Not sooner, since a second user of the driver would slow the program's start.
            gpus = pool.submit(self._gpus, session, outcome)
            from cudaprof.sessions.recording.storing import store

            try:
                stored = store(self._file, session, outcome, journal, self._progress, gpus.result)
                return Recorded(stored, journal.ending.status)
            except (CudaprofError, OSError) as error:
                message = f"{explain(error)} The recording is kept, and is stored when the project is next opened."
                return Recorded(session, journal.ending.status, message)

    def _gpus(self, session: Session, outcome: Outcome) -> tuple[Gpu, ...]:
        """Without an answer, the session keeps the few attributes that the collector saw."""
        if outcome.rank is None and any(gpu.state for gpu in session.devices):
            return ()
        try:
            return find_gpus({key: value for key, value in self._settings.environment if key.startswith("CUDA_")}).gpus
        except CudaprofError:
            return ()
