"""A folder with the collector, for programs that a container engine or a batch system starts."""

import csv
import io
import json
import shlex
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path, PurePosixPath

from cudaprof.collector import injection, kit
from cudaprof.collector.settings import Settings
from cudaprof.errors import CudaprofError
from cudaprof.files import replacing
from cudaprof.readers.spool_header import SELECTION_FILE, SPOOL_FOLDER

USUAL_MOUNT = "/cudaprof"


class Starter(StrEnum):
    SHELL = "shell"
    DOCKER = "docker"
    APPTAINER = "apptainer"
    KUBERNETES = "kubernetes"


def holds_recording(folder: Path) -> bool:
    return any((folder / SPOOL_FOLDER).glob("*.spool"))


def prepare(folder: Path, seen_as: PurePosixPath, settings: Settings, cuda_major: int, machine: str) -> dict[str, str]:
    """Gives the variables. It may be called again while programs run, since files are replaced and not rewritten."""
    files = kit.own_files(kit.COLLECTOR, machine) | kit.cupti_files(cuda_major, machine, for_counters=False)
    places = injection.Places.of(seen_as / "lib", seen_as / f"lib/libcupti.so.{cuda_major}", seen_as / SPOOL_FOLDER)
    spool, selection = folder / SPOOL_FOLDER, json.dumps(asdict(settings.selection)).encode()
    if (
        holds_recording(folder)
        and (spool / SELECTION_FILE).exists()
        and (spool / SELECTION_FILE).read_bytes() != selection
    ):
        raise CudaprofError(f"{spool} holds a recording with another selection. Import and remove it first.")
    # A container's user is seldom the one who prepared the folder.
    for each, mode in (*[(folder, 0o755)] * (not folder.exists()), (folder / "lib", 0o755), (spool, 0o1777)):
        each.mkdir(parents=True, exist_ok=True)
        each.chmod(mode)
    for path, data in {spool / SELECTION_FILE: selection, **{folder / "lib" / n: files[n] for n in files}}.items():
        with replacing(path) as file:
            file.write(data)
        path.chmod(0o644)
    return injection.variables(settings, places, 0)


def _in_yaml(text: object) -> str:
    """YAML has Python's escapes. It does not join the two that JSON makes of a character beyond U+FFFF."""
    return '"' + str(text).encode("unicode_escape").decode().replace('"', '\\"') + '"'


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
        listed = "".join(
            f"\n      - {{name: {key}, value: {_in_yaml(value.replace('$', '$$'))}}}"
            for key, value in variables.items()
        )
        return (
            f"volumes:\n  - {{name: cudaprof, hostPath: {{path: {_in_yaml(folder)}, type: Directory}}}}\n"
            f"containers:\n  - volumeMounts:\n      - {{name: cudaprof, mountPath: {_in_yaml(seen_as)}}}\n"
            f"    env:{listed}"
        )
    if odd := next((text for text in (str(folder), str(seen_as)) if ":" in text or "," in text), None):
        raise CudaprofError(f"{odd} cannot be mounted, since it has a colon or a comma. Choose another folder.")
    mount, pairs = f"{folder}:{seen_as}", [f"{key}={value}" for key, value in variables.items()]
    if starter is Starter.DOCKER:
        return shlex.join(["--volume", mount, *(word for pair in pairs for word in ("--env", pair))])
    # Apptainer reads --env as a row of CSV if it has two `=`, and without --no-eval it runs $(...) in the values.
    csv.writer(row := io.StringIO()).writerow(pairs)
    return shlex.join(["--bind", mount, "--no-eval", "--env", row.getvalue().removesuffix("\r\n")])
