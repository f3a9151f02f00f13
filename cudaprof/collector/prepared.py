"""A folder with the collector, for programs that a container engine or a batch system starts."""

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
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.header import SELECTION_FILE, SPOOL_FOLDER
from cudaprof.system.files import PRIVATE, access_of, replacing

USUAL_MOUNT = "/cudaprof"
_LIBRARY_FOLDER = "lib"
_OWNER_WRITES = 0o600
# A container's user needs no more. It can list neither folder, and cannot remove the spools of others.
_MAY_ENTER = 0o711
_MAY_ADD_FILES = 0o1733


class Starter(StrEnum):
    SHELL = "shell"
    DOCKER = "docker"
    APPTAINER = "apptainer"
    KUBERNETES = "kubernetes"


def holds_recording(folder: Path) -> bool:
    return any((folder / SPOOL_FOLDER).glob("*.spool"))


def _make_folders(folder: Path, for_other_users: bool) -> None:
    """Makes those that are missing. One that exists keeps its permissions."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for path, shared_mode in _shared_modes(folder).items():
        with suppress(FileExistsError):
            path.mkdir(PRIVATE)
            if for_other_users:
                path.chmod(shared_mode)


def closed_folders(folder: Path) -> dict[Path, int]:
    """Returns the folders that keep a program of another user from recording, each with the mode that it lacks."""
    modes = _shared_modes(folder)
    return {path: mode for path, mode in modes.items() if mode & stat.S_IRWXO & ~path.stat().st_mode}


def _shared_modes(folder: Path) -> dict[Path, int]:
    return {folder: _MAY_ENTER, folder / _LIBRARY_FOLDER: _MAY_ENTER, folder / SPOOL_FOLDER: _MAY_ADD_FILES}


def prepare(
    folder: Path, seen_as: PurePosixPath, settings: Settings, cuda_major: int, machine: str, for_other_users: bool
) -> dict[str, str]:
    """Gives the variables. It may be called again while programs run, since files are replaced and not rewritten."""
    files = kit.own_files(kit.COLLECTOR, machine) | kit.cupti_files(cuda_major, machine, for_counters=False)
    seen_libraries = seen_as / _LIBRARY_FOLDER
    places = injection.Places.of(seen_libraries, seen_libraries / f"libcupti.so.{cuda_major}", seen_as / SPOOL_FOLDER)
    selection = json.dumps(asdict(settings.selection)).encode()
    selection_file = folder / SPOOL_FOLDER / SELECTION_FILE
    if holds_recording(folder) and selection_file.exists() and selection_file.read_bytes() != selection:
        raise CudaprofError(
            f"{selection_file.parent} holds a recording with another selection. Import and remove it first."
        )
    _make_folders(folder, for_other_users)
    # Whoever may list the spools may import them, and needs the selection for that.
    with replacing(selection_file, access=access_of(selection_file.parent)) as file:
        file.write(selection)
    libraries = folder / _LIBRARY_FOLDER
    # Whoever may enter their folder must be able to load the libraries, whatever our umask is.
    library_mode = _OWNER_WRITES
    for may_enter, may_read in ((stat.S_IXGRP, stat.S_IRGRP), (stat.S_IXOTH, stat.S_IROTH)):
        if libraries.stat().st_mode & may_enter:
            library_mode |= may_read
    for name, data in files.items():
        with replacing(libraries / name) as file:
            file.write(data)
        (libraries / name).chmod(library_mode)
    return injection.variables(settings, places, 0)


def _pod_parts(folder: Path, seen_as: PurePosixPath, variables: dict[str, str]) -> str:
    import yaml  # Not sooner, since every command imports this module.

    class QuotingDumper(yaml.SafeDumper):
        def choose_scalar_style(self) -> str:
            # Kubernetes takes more bare words for numbers or truth values than PyYAML does: 1e3, y.
            return "" if self.simple_key_context else '"'

    # Kubernetes would expand $(NAME) in a value.
    env = [{"name": name, "value": value.replace("$", "$$")} for name, value in variables.items()]
    volume = {"name": "cudaprof", "hostPath": {"path": str(folder), "type": "Directory"}}
    mount = {"name": "cudaprof", "mountPath": str(seen_as)}
    parts = {"volumes": [volume], "containers": [{"volumeMounts": [mount], "env": env}]}
    return yaml.dump(parts, Dumper=QuotingDumper, sort_keys=False, default_flow_style=None, width=math.inf).rstrip()


def instructions(starter: Starter, folder: Path, seen_as: PurePosixPath, variables: dict[str, str]) -> str:
    """Text for that starter, which needs no further quoting."""
    if starter is Starter.SHELL:
        return "\n".join(
            f'export {key}="${{{key}:+${key}:}}"{shlex.quote(value)}'
            if key in injection.LISTS
            else f"export {key}={shlex.quote(value)}"
            for key, value in variables.items()
        )
    if starter is Starter.KUBERNETES:
        return _pod_parts(folder, seen_as, variables)
    if odd := next((text for text in (str(folder), str(seen_as)) if ":" in text or "," in text), None):
        raise CudaprofError(f"{odd} cannot be mounted, since it has a colon or a comma. Choose another folder.")
    mount, pairs = f"{folder}:{seen_as}", [f"{key}={value}" for key, value in variables.items()]
    if starter is Starter.DOCKER:
        return shlex.join(["--volume", mount, *(word for pair in pairs for word in ("--env", pair))])
    # Apptainer reads --env as a row of CSV if it has two `=`, and without --no-eval it runs $(...) in the values.
    csv.writer(row := io.StringIO()).writerow(pairs)
    return shlex.join(["--bind", mount, "--no-eval", "--env", row.getvalue().removesuffix("\r\n")])
