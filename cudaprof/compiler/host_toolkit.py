"""Runs nvcc and build commands on the remote host that the sources belong to.

A host's files have copies on this machine, under `HostSources.root`. `HostSources.there` gives a copy's remote path.
"""

import io
import shutil
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import HostSources
from cudaprof.system.remote.ssh import MOST_BYTES, shell_words

# nvcc compiles unit.cu, a file of ours that only includes the source. With --keep, it leaves these two files.
KEPT_PTX = "unit.ptx"
KEPT_PREPROCESSED = "unit.cpp1.ii"
# The file on the host that receives what nvcc prints.
_OUTPUT_FILE = "said"
_NOT_FOUND_STATUS = 127


def nvcc_on_host(
    sources: HostSources,
    source: Path,
    flags: Sequence[str],
    folder: Path,
    product: Path,
    progress: Progress,
) -> tuple[bool, str]:
    """Compiles a host's source there. Returns whether that succeeded, and what nvcc printed.

    `product` is the file to make. If its path is under `sources.root`, it stays on the host. Otherwise
    it is downloaded, and the intermediate files are put beside it.
    """
    progress.report(f"Running nvcc on {sources.host}")
    sources.fetch([source], progress)
    if product.is_relative_to(sources.root):
        target = sources.there(product)
        sent_back = [_OUTPUT_FILE]
    else:
        target = ""  # The script then leaves the product in its scratch folder.
        sent_back = [_OUTPUT_FILE, product.name, KEPT_PTX, KEPT_PREPROCESSED]
    # Taking the root off a copy's path leaves the path on the host.
    host_flags = [flag.replace(str(sources.root), "") for flag in flags]
    script = f"""{_script_start(sources, folder)}
        command -v nvcc >/dev/null || exit {_NOT_FOUND_STATUS}
        scratch=$(mktemp -d) || exit
        trap 'rm -rf "$scratch"' EXIT
        product=$scratch/{shell_words(product.name)}
        target={shell_words(target)}
        printf '#include "%s"\\n' {shell_words(sources.there(source))} >"$scratch/unit.cu"
        {{
            nvcc {shell_words(*host_flags)} --keep --keep-dir="$scratch" "$scratch/unit.cu" -o "$product" &&
            if [ "$target" ]; then mkdir -p "${{target%/*}}" && mv -f "$product" "$target"; fi
        }} >"$scratch/{_OUTPUT_FILE}" 2>&1
        failed=$?
        cd "$scratch"
        tar cf - {shell_words(*sent_back)} 2>/dev/null | gzip -1
        [ $failed = 0 ]"""
    status, packed, complaint = sources.host.attempt(script, progress)
    if status == _NOT_FOUND_STATUS:
        raise CudaprofError(f"nvcc was not found on {sources.host}, on its PATH or in /usr/local/cuda/bin.")
    try:
        output = _unpack(packed, sent_back, product.parent)
    except (tarfile.TarError, zlib.error) as error:
        raise CudaprofError(f"nvcc could not be run on {sources.host}. {complaint or error}") from error
    return status == 0, output


def _unpack(packed: bytes, names: Sequence[str], folder: Path) -> str:
    """Writes the named files of an archive into a folder. nvcc's output is returned instead of written.

    A host is not trusted, so anything else in its archive is an error.
    """
    expected = set(names)
    output = ""
    with tarfile.open(fileobj=io.BytesIO(packed), mode="r|gz") as archive:
        for member in archive:
            if member.name not in expected or member.size > MOST_BYTES or not member.isfile():
                raise tarfile.TarError(f"It sent {member.name!r}.")
            expected.remove(member.name)
            file = archive.extractfile(member)
            assert file
            if member.name == _OUTPUT_FILE:
                output = file.read().decode(errors="replace")
            else:
                with (folder / member.name).open("wb") as copy:
                    shutil.copyfileobj(file, copy)
    return output


def build_on_host(sources: HostSources, command: Sequence[str], folder: Path, progress: Progress) -> tuple[bool, str]:
    """Uploads the edited copies, and runs a command. Returns whether it succeeded, and what it printed."""
    sources.send_edits(progress)
    script = f"{_script_start(sources, folder)}; {shell_words(*command)} </dev/null 2>&1 || exit 1"
    status, output, complaint = sources.host.attempt(script, progress)
    return status == 0, output.decode(errors="replace") + complaint


def _script_start(sources: HostSources, folder: Path) -> str:
    """Returns the start of a script that has the toolkit on its PATH, and runs in that folder."""
    return f"PATH=$PATH:/usr/local/cuda/bin; {shell_words('cd', sources.there(folder))} || exit"
