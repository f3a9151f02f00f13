"""Records on another host, and fetches what is still there. The host keeps a run until the project has it."""

from contextlib import suppress

from filelock import Timeout

from cudaprof.collector.agent import Agent
from cudaprof.collector.control import Control, Output
from cudaprof.collector.passes import cupti_companions
from cudaprof.collector.remote_run import Gone, RemoteRun
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError, explain
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Recorded, Session
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Disconnected

# Our exit status when the program's own is not known.
NOT_STORED = 2


class RemoteSite:
    """Records runs on the settings' host, in `folder` there.

    The constructor connects, and installs our *agent*: the small program that starts and watches the user's program.
    """

    def __init__(
        self, file: ProjectFile, settings: Settings, folder: str | None, control: Control, progress: Progress
    ) -> None:
        assert settings.remote
        Request(settings).require()
        self._folder = folder
        self._file = file
        self._settings = settings
        self._control = control
        self._progress = progress
        self._agent = Agent.on(settings.remote, folder, progress)
        self._cuda_version, self._cupti = self._agent.probe(settings, progress)

    def prepare(self) -> None:
        """Sends a CUPTI if the host has none. Call it before `record`.

        CUPTI is sent even if the host has no driver: a login node may start the program on a node that has one.
        """
        Request(self._settings, host_folder=self._folder).agree()  # A later fetch needs consent to the folder.
        if self._cupti:
            return
        companions = cupti_companions(self._settings)
        self._cupti = self._agent.send_cupti(self._cuda_version, companions, self._progress)

    def _run_of(self, session: Session, outcome: Outcome) -> RemoteRun:
        return RemoteRun(self._agent, self._settings, session.id, outcome.run, self._control, self._progress)

    def record(self, session: Session, outcome: Outcome) -> Recorded:
        """Runs the program and stores the run. Raises only if the program did not start."""
        assert self._cupti
        with suppress(Disconnected):  # The program may have started all the same.
            self._run_of(session, outcome).start(self._cupti)
        try:
            return self.finish(session, outcome)
        except Gone:  # The host does not have the run, so nothing is kept there.
            raise
        except (CudaprofError, OSError) as error:
            kept = f"The recording is kept on {self._agent.host}, where the program may still run"
            return Recorded(session, NOT_STORED, f"{explain(error)} {kept}. `cudaprof fetch` brings it here.")

    def finish(self, session: Session, outcome: Outcome) -> Recorded:
        """Waits for a run's end, and moves it into the project. The caller holds the spool folder's lock."""
        from cudaprof.sessions.recording.storing import store

        run = self._run_of(session, outcome)
        journal = run.follow(self._file.log(session.id, outcome), self._cuda_version)
        run.bring(self._file.spool(session.id, outcome))
        stored = store(self._file, session, outcome, journal, self._progress, lambda: self._gpus(session))
        run.remove()
        return Recorded(stored, journal.ending.status if journal.ending else NOT_STORED)

    def _gpus(self, session: Session) -> tuple[Gpu, ...]:
        """Returns what the host says of its GPUs, unless an earlier run has asked it.

        Without an answer, the session keeps the few attributes that the collector saw.
        """
        with suppress(CudaprofError):
            if not any(gpu.state for gpu in session.devices):
                return self._agent.gpus(self._settings, self._progress)
        return ()


def fetch_request(session: Session) -> Request:
    """Returns what a fetch needs consent to: it runs our agent on the host, with the session's variables."""
    if not session.settings or not session.host or not session.pending:
        raise CudaprofError(f'"{session.name}" has nothing to fetch: no part of it is on another host.')
    return Request(session.settings, host_folder=session.host_folder)


def fetch(file: ProjectFile, session: Session, control: Control, progress: Progress) -> Recorded:
    """Stores the run that is still on the session's host. Waits for the program, if it still runs."""
    fetch_request(session).require()
    assert session.settings
    control.output = Output.LOG_ONLY
    site = RemoteSite(file, session.settings, session.host_folder, control, progress)
    outcome = next(outcome for outcome in session.all_outcomes if outcome.pending)
    spool = file.spool(session.id, outcome)
    spool.path.mkdir(parents=True, exist_ok=True)
    for entry in spool.path.iterdir():
        file.confined(entry)  # Raises for a link that leads out of the project.
    try:
        with spool.lock():
            return site.finish(session, outcome)
    except Timeout:
        raise CudaprofError(f'Another cudaprof is still recording or fetching "{session.name}".') from None
    except Gone as error:
        raise CudaprofError(f"{error} If it was not moved or cleaned away there, the program never started.") from error
