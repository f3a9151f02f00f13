"""The sources of a program that runs on a host."""

import os
from collections.abc import Iterable
from pathlib import Path

from cudaprof.collector.settings import Settings
from cudaprof.compiler.locating import defining
from cudaprof.errors import CudaprofError
from cudaprof.project.consent import Request
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import on_host, words
from cudaprof.trace.names import base_name

_MOST_FILES = 40


def files_on_host(kernel: str | None, settings: Settings, progress: Progress) -> list[Path]:
    """Those that define the kernel, or any. It looks at the paths in the program, and else near it."""
    assert settings.remote
    Request(settings).require()
    folder, program = words(on_host(settings.working_folder or "")), words(on_host(settings.program))
    having = f"xargs -0 -r grep -lsZF -e {words(base_name(kernel) if kernel else '__global__')} --"
    near = r"-maxdepth 4 \( -name '.?*' -o -name site-packages \) -prune -o \( -name '*.cu' -o -name '*.cuh' \) -print0"
    named = rf"grep -aoE '/[[:print:]]+\.cuh?' {program} | sort -u | tr '\n' '\0'"
    for listing in (named, f'timeout 20 find "$(cd "$(dirname {program})" && pwd -P)" "$(pwd -P)" {near}'):
        said = settings.remote.attempt(f"cd {folder} && {listing} | {having}", progress)[1]
        paths = list(map(settings.paths.here, filter(None, os.fsdecode(said).split("\0")[:_MOST_FILES])))
        settings.paths.fetch(paths, progress)
        if found := defining(kernel, paths) if kernel else [path for path in paths if path.is_file()]:
            return found
    return []


def on_this_machine(found: Iterable[Path]) -> list[Path]:
    """Leaves out the copies of hosts' files. A project's folders may lead to them, and opening one connects."""
    return [path for path in found if not HostSources.holding(path.resolve())]


def built_on_host(source: Path, settings: Settings | None, progress: Progress) -> Path:
    """The host's own file, for one that is mapped to it. Any other stays as it is."""
    if (
        not settings
        or not settings.remote
        or HostSources.holding(source)
        or not (there := settings.paths.there(source))
    ):
        return source
    Request(settings).require()
    sources = HostSources(settings.remote)
    sources.fetch([twin := sources.here(there)], progress)
    if not twin.is_file() or twin.read_bytes() != source.read_bytes():
        raise CudaprofError(
            f"{there} on {settings.host} differs from {source}, and is what would be built. Copy it over."
        )
    return twin
