"""Finds and fetches the source files of a program that runs on another host."""

import os
from collections.abc import Iterable
from pathlib import Path

from cudaprof.collector.settings import Settings
from cudaprof.compiler.locating import those_defining
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import on_host, shell_words
from cudaprof.trace.names import base_name

# The arguments with which `find` lists CUDA sources, outside hidden folders and Python's packages.
_FIND_SOURCES = (
    r"-maxdepth 4 \( -name '.?*' -o -name site-packages \) -prune -o \( -name '*.cu' -o -name '*.cuh' \) -print0"
)


def files_on_host(kernel: str | None, settings: Settings, progress: Progress) -> list[Path]:
    """Fetches the host's source files that define the kernel, or any kernel, and returns their paths here."""
    assert settings.remote
    Request(settings).require()
    folder = shell_words(on_host(settings.working_folder or ""))
    sought = base_name(kernel) if kernel else "__global__"
    # This passes on the files that contain `sought` as a plain, whole word (-wF). -lZ lists them, each ending in a NUL.
    keep_mentioning = f"xargs -0 -r grep -lsZwF -e {shell_words(sought)} --"
    for list_candidates in _listing_commands(settings):
        # A failing exit status only means that nothing was found, or that the folder is gone. A lost connection raises.
        script = f"cd {folder} && ({list_candidates}) | {keep_mentioning}"
        _, output, _ = settings.remote.attempt(script, progress)
        # A file is listed twice if it lies under both of the folders that were searched.
        host_paths = list(dict.fromkeys(os.fsdecode(output).split("\0")))
        paths = [settings.paths.here(path) for path in host_paths if path]
        settings.paths.fetch(paths, progress)
        if kernel:
            sources = those_defining(kernel, paths)
        else:
            sources = [path for path in paths if path.is_file()]
        if sources:
            return sources
    return []


def _listing_commands(settings: Settings) -> list[str]:
    """Returns shell commands that list a program's likely sources, the surest first. Each path ends in a NUL."""
    set_program = f"program=$({_printing_program_path(settings)})"
    # The paths of sources that the compiler has left in the program's binary.
    named_in_program = rf"""{set_program}
        grep -aoE '/[[:print:]]+\.cuh?' -- "$program" | sort -u | tr '\n' '\0' """
    # The sources under the program's folder and under the working folder. `pwd -P` gives a path without links.
    near_program = f"""{set_program}
        program_folder=$(dirname -- "$program")
        program_folder=$(cd -- "$program_folder" && pwd -P)
        working_folder=$(pwd -P)
        timeout 20 find "$program_folder" "$working_folder" {_FIND_SOURCES}"""
    return [named_in_program, near_program]


def _printing_program_path(settings: Settings) -> str:
    """Returns a shell command that prints the program's path.

    A bare name is looked up on PATH, as when the program is started. Failing that, it is a file in the working folder.
    """
    print_as_path = shell_words("printf", "%s", on_host(settings.program))
    if "/" in settings.program:
        return print_as_path
    look_up = shell_words("command", "-v", "--", settings.program)
    if search_path := dict(settings.environment).get("PATH"):
        look_up = f"PATH={shell_words(search_path)}; {look_up}"
    return f"{look_up} || {print_as_path}"


def on_this_machine(paths: Iterable[Path]) -> list[Path]:
    """Leaves out the copies of hosts' files.

    Opening such a copy connects to its host. A project's folders may lead to one, but must cause no connection unasked.
    """
    return [path for path in paths if not HostSources.holding(path.resolve())]


def source_to_build(source: Path, settings: Settings | None, progress: Progress) -> Path:
    """Returns the file to build in place of `source`.

    If the settings map `source` to a file on the host, the result is our copy of the host's file, and an error is
    raised if that copy differs from `source`. Otherwise the result is `source` itself.
    """
    if not settings or not settings.remote or HostSources.holding(source):
        return source
    host_path = settings.paths.there(source)
    if not host_path:
        return source
    Request(settings).require()
    sources = HostSources(settings.remote)
    copy = sources.here(host_path)
    sources.fetch([copy], progress)
    if not copy.is_file():
        raise CudaprofError(
            f"{host_path} on {settings.host} is what would be built, but is absent. Copy {source} over."
        )
    if copy.read_bytes() != source.read_bytes():
        raise CudaprofError(
            f"{host_path} on {settings.host} differs from {source}, and is what would be built. Copy it over."
        )
    return copy
