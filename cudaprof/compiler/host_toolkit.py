"""Runs nvcc and build commands on the host whose sources they are."""

import io
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import MOST_BYTES, words

_NOT_FOUND = 127


def _entering(sources: HostSources, folder: Path) -> str:
    return f"PATH=$PATH:/usr/local/cuda/bin; {words('cd', sources.there(folder))} || exit"


def nvcc_on_host(
    sources: HostSources, source: Path, flags: Sequence[str], folder: Path, made: Path, progress: Progress
) -> tuple[bool, str]:
    """If `made` is the host's, it is built there. Else it comes here, with the intermediate files beside it."""
    progress.report(f"Running nvcc on {sources.host}")
    sources.fetch([source], progress)
    stays, theirs = made.is_relative_to(sources.root), (flag.replace(str(sources.root), "") for flag in flags)
    names = ["said", *[made.name, "unit.ptx", "unit.cpp1.ii"] * (not stays)]
    target = sources.there(made) if stays else ""
    script = f"""{_entering(sources, folder)}; command -v nvcc >/dev/null || exit {_NOT_FOUND}
        d=$(mktemp -d) || exit; trap 'rm -rf "$d"' EXIT; out=$d/{words(made.name)}; target={words(target)}
        printf '#include "%s"\\n' {words(sources.there(source))} >"$d/unit.cu"
        {{ nvcc {words(*theirs)} --keep --keep-dir="$d" "$d/unit.cu" -o "$out" &&
            if [ "$target" ]; then mkdir -p "${{target%/*}}" && mv -f "$out" "$target"; fi; }} >"$d/said" 2>&1
        failed=$?; cd "$d"; tar cf - {words(*names)} 2>/dev/null | gzip -1; [ $failed = 0 ]"""
    status, packed, complaint = sources.host.attempt(script, progress)
    if status == _NOT_FOUND:
        raise CudaprofError(f"nvcc was not found on {sources.host}, on its PATH or in /usr/local/cuda/bin.")
    said = ""
    try:
        with tarfile.open(fileobj=io.BytesIO(packed), mode="r|gz") as archive:
            for member in archive:
                if member.name not in names or member.size > MOST_BYTES or not member.isfile():
                    raise tarfile.TarError(f"It sent {member.name!r}.")
                file = archive.extractfile(member)
                assert file
                names.remove(member.name)
                if member.name == "said":
                    said = file.read().decode(errors="replace")
                else:
                    with made.with_name(member.name).open("wb") as copy:
                        shutil.copyfileobj(file, copy)
    except (tarfile.TarError, zlib.error) as error:
        raise CudaprofError(f"nvcc could not be run on {sources.host}. {complaint or error}") from error
    return not status, said


def build_on_host(sources: HostSources, command: Sequence[str], folder: Path, progress: Progress) -> tuple[bool, str]:
    sources.send_edits(progress)
    script = f"{_entering(sources, folder)}; {words(*command)} </dev/null 2>&1 || exit 1"
    status, said, complaint = sources.host.attempt(script, progress)
    return not status, said.decode(errors="replace") + complaint
