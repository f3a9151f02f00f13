"""A running job that can be asked for snapshots: one that `record` started, or one under the variables of `env`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cudaprof.collector.agent import Agent
from cudaprof.collector.remote_run import run_folder
from cudaprof.collector.settings import Settings
from cudaprof.collector.standby.mailboxes import REQUEST_FILE, LocalMailbox, Mailbox, RemoteMailbox
from cudaprof.errors import CudaprofError
from cudaprof.hardware.devices import find_gpus
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Outcome, Project, Session
from cudaprof.readers.spool.header import SPOOL_FOLDER
from cudaprof.system.files import PRIVATE, access_of
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, on_host
from cudaprof.system.remote.transfer import list_files

# A job that stands by is never repeated.
_RUN = 1


@dataclass(frozen=True)
class Job:
    """`access` masks the permissions of its snapshots. Only a job that `record` started has the last two fields."""

    name: str
    mailbox: Mailbox
    access: int
    # Asks the driver what it knows of the GPUs.
    gpus: Callable[[], Sequence[Gpu]]
    settings: Settings | None = None
    started_ns: int | None = None


def standing_session(project: Project, name: str | None) -> Session:
    """Returns the session of that name, or else the only one whose program stands by."""
    if name is not None:
        session = project.session(name)
        if not session.stands_by:
            raise CudaprofError(f'The program of "{name}" does not stand by, or has ended.')
        return session
    standing = [session for session in project.sessions if session.stands_by]
    if not standing:
        raise CudaprofError("No program stands by in this project. Start one with `cudaprof record --standby`.")
    if len(standing) > 1:
        names = ", ".join(session.name for session in standing)
        raise CudaprofError(f"Several programs stand by in this project. Choose one with --job: {names}.")
    return standing[0]


def connection_request(session: Session) -> Request | None:
    """Returns what a snapshot of this session needs consent to. On this machine it runs nothing."""
    return Request(session.settings, host_folder=session.host_folder) if session.host else None


def job_of_session(file: ProjectFile, session: Session, progress: Progress) -> Job:
    settings = session.settings
    assert settings
    started_ns = round(session.created.timestamp()) * 10**9
    access = file.session_access(session.id)
    request = connection_request(session)
    if request and settings.remote:
        request.require()
        agent = Agent.on(settings.remote, session.host_folder, progress)
        mailbox = RemoteMailbox(settings.remote, str(run_folder(agent, session.id, _RUN)))
        return Job(session.name, mailbox, access, lambda: agent.gpus(settings, Progress()), settings, started_ns)
    # If each rank has a recorder of its own, it has a folder too.
    folders = [file.spool(session.id, Outcome(_RUN, rank)).path for rank in range(session.ranks)]
    return Job(session.name, LocalMailbox(folders), access, _own_gpus, settings, started_ns)


def job_in_folder(folder: Path, host: Host | None, progress: Progress) -> Job:
    """Returns the job that records into a folder of `cudaprof env`, which may be named by its spool folder too."""
    candidates = [folder / SPOOL_FOLDER, folder]
    if host:
        requests = [on_host((candidate / REQUEST_FILE).as_posix()) for candidate in candidates]
        for request in list_files(host, requests, progress, "-maxdepth", "0"):
            spool_folder = on_host(str(PurePosixPath(request.path).parent))
            return Job(folder.name, RemoteMailbox(host, spool_folder), PRIVATE, gpus=tuple)
    else:
        for candidate in candidates:
            if (candidate / REQUEST_FILE).is_file():
                return Job(folder.resolve().name, LocalMailbox([candidate]), access_of(candidate), _own_gpus)
    place = f"{host}:{folder}" if host else folder
    raise CudaprofError(f"{place} is no folder of `cudaprof env --standby` or `cudaprof env --flight-recorder`.")


def described_gpus(job: Job, seen: Sequence[Gpu]) -> tuple[Gpu, ...]:
    """Returns the GPUs that the collector saw, with all that the driver says of them, if it answers."""
    described = {}
    with suppress(CudaprofError):
        described = {gpu.identity: gpu for gpu in job.gpus()}
    return tuple({gpu.identity: described.get(gpu.identity, gpu) for gpu in seen}.values())


def _own_gpus() -> Sequence[Gpu]:
    return find_gpus().gpus
