"""A folder with the collector, for programs that a container engine or a batch system starts.

The folder has our libraries, and a spool folder into which each recorded process writes its *spool* file.
"""

import csv
import io
import json
import math
import shlex
import stat
from contextlib import suppress
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path, PurePosixPath

from cudaprof.collector import injection, kit
from cudaprof.collector.settings import Settings
from cudaprof.collector.standby.mailboxes import make_request_file
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.header import SELECTION_FILE, SPOOL_FOLDER
from cudaprof.system.files import PRIVATE, access_of, replacing

USUAL_MOUNT = "/cudaprof"
_LIBRARY_FOLDER = "lib"
_OWNER_WRITES = 0o600
# The least modes that a container's user needs on our folders. Neither mode lets that user list a folder, and the
# sticky bit keeps them from removing the spools of others.
_MAY_ENTER = 0o711
_MAY_ADD_FILES = 0o1733


class Starter(StrEnum):
    """What starts the program that is to be recorded."""

    SHELL = "shell"
    DOCKER = "docker"
    APPTAINER = "apptainer"
    KUBERNETES = "kubernetes"


def _holds_recording(folder: Path) -> bool:
    return any((folder / SPOOL_FOLDER).glob("*.spool"))


def _make_folders(folder: Path, for_other_users: bool) -> None:
    """Makes the folder and its subfolders, if they are missing. A folder that exists keeps its permissions."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for path, shared_mode in _shared_modes(folder).items():
        with suppress(FileExistsError):
            path.mkdir(PRIVATE)
            if for_other_users:
                path.chmod(shared_mode)


def closed_folders(folder: Path) -> dict[Path, int]:
    """Returns the folders that keep a program of another user from recording, each with the mode that it needs."""
    closed = {}
    for path, shared_mode in _shared_modes(folder).items():
        needed_by_others = shared_mode & stat.S_IRWXO
        if needed_by_others & ~path.stat().st_mode:
            closed[path] = shared_mode
    return closed


def _shared_modes(folder: Path) -> dict[Path, int]:
    return {folder: _MAY_ENTER, folder / _LIBRARY_FOLDER: _MAY_ENTER, folder / SPOOL_FOLDER: _MAY_ADD_FILES}


def prepare(
    folder: Path, seen_as: PurePosixPath, settings: Settings, cuda_major: int, machine: str, for_other_users: bool
) -> dict[str, str]:
    """Fills the folder, and returns the variables that make a program record into it.

    `seen_as` is the folder's path for that program, and `machine` what `uname -m` prints where it runs.
    This function may be called again while programs run, since files are replaced and not rewritten.
    """
    files = kit.own_files(kit.COLLECTOR, machine) | kit.cupti_files(cuda_major, machine)
    seen_libraries = seen_as / _LIBRARY_FOLDER
    seen_cupti = seen_libraries / f"libcupti.so.{cuda_major}"
    places = injection.Places.in_folder(seen_libraries, seen_cupti, seen_as / SPOOL_FOLDER)

    # The selection says which part of a run to keep. It is stored with the spools, for their import.
    selection = json.dumps(asdict(settings.selection)).encode()
    selection_file = folder / SPOOL_FOLDER / SELECTION_FILE
    if _holds_recording(folder) and selection_file.exists() and selection_file.read_bytes() != selection:
        raise CudaprofError(
            f"{selection_file.parent} holds a recording with another selection. Import and remove it first."
        )
    _make_folders(folder, for_other_users)
    # Whoever may list the spools may import them, and needs the selection for that.
    with replacing(selection_file, access=access_of(selection_file.parent)) as file:
        file.write(selection)
    if settings.stands_by:
        make_request_file(folder / SPOOL_FOLDER)
    _write_libraries(folder / _LIBRARY_FOLDER, files)
    return injection.variables(settings, places)


def _write_libraries(folder: Path, files: kit.Files) -> None:
    """Writes the files so that whoever may enter the folder can load them, whatever our umask is."""
    folder_mode = folder.stat().st_mode
    mode = _OWNER_WRITES
    if folder_mode & stat.S_IXGRP:
        mode |= stat.S_IRGRP
    if folder_mode & stat.S_IXOTH:
        mode |= stat.S_IROTH
    for name, data in files.items():
        with replacing(folder / name) as file:
            file.write(data)
        (folder / name).chmod(mode)


def instructions(starter: Starter, folder: Path, seen_as: PurePosixPath, variables: dict[str, str]) -> str:
    """Returns the text that gives a starter the folder and the variables. It needs no further quoting."""
    if starter is Starter.SHELL:
        return _shell_exports(variables)
    if starter is Starter.KUBERNETES:
        return _pod_parts(folder, seen_as, variables)
    for path in (str(folder), str(seen_as)):
        if ":" in path or "," in path:
            raise CudaprofError(f"{path} cannot be mounted, since it has a colon or a comma. Choose another folder.")
    mount = f"{folder}:{seen_as}"
    assignments = [f"{name}={value}" for name, value in variables.items()]
    if starter is Starter.DOCKER:
        return _docker_flags(mount, assignments)
    return _apptainer_flags(mount, assignments)


def _shell_exports(variables: dict[str, str]) -> str:
    lines = []
    for name, value in variables.items():
        word = shlex.quote(value)
        if name in injection.LIST_VARIABLES:
            # As in "${NAME:+$NAME:}", which is the list so far and a colon, if there is such a list.
            word = f'"${{{name}:+${name}:}}"{word}'
        lines.append(f"export {name}={word}")
    return "\n".join(lines)


def _pod_parts(folder: Path, seen_as: PurePosixPath, variables: dict[str, str]) -> str:
    import yaml  # Not at the top, since every command imports this module and would wait for it.

    class QuotingDumper(yaml.SafeDumper):
        def choose_scalar_style(self) -> str:
            # Kubernetes takes more bare words for numbers or truth values than PyYAML does: 1e3, y.
            # So keys stay bare, and every value is quoted.
            return "" if self.simple_key_context else '"'

    # Kubernetes would expand $(NAME) in a value.
    env = [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]
    volume = {"name": "cudaprof", "hostPath": {"path": str(folder), "type": "Directory"}}
    mount = {"name": "cudaprof", "mountPath": str(seen_as)}
    parts = {"volumes": [volume], "containers": [{"volumeMounts": [mount], "env": env}]}
    return yaml.dump(parts, Dumper=QuotingDumper, sort_keys=False, default_flow_style=None, width=math.inf).rstrip()


def _docker_flags(mount: str, assignments: list[str]) -> str:
    words = ["--volume", mount]
    for assignment in assignments:
        words += ["--env", assignment]
    return shlex.join(words)


def _apptainer_flags(mount: str, assignments: list[str]) -> str:
    # Apptainer reads --env as a row of CSV if it has two `=`. Without --no-eval it runs $(...) in values.
    row = io.StringIO()
    csv.writer(row).writerow(assignments)
    return shlex.join(["--bind", mount, "--no-eval", "--env", row.getvalue().removesuffix("\r\n")])
