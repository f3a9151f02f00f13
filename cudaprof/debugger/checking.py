"""Runs a program under compute-sanitizer, here or on a host."""

import os
import signal
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory

from cudaprof.collector.command import Command
from cudaprof.collector.relay_process import write_all
from cudaprof.debugger.sanitizer import MOST_ERRORS, Check, Tool, read_check
from cudaprof.debugger.sites import check_host, entering, tool_on_host
from cudaprof.progress import Progress
from cudaprof.readers.nvidia_programs import Program
from cudaprof.remote.ssh import Host, words

SANITIZER = Program(
    "compute-sanitizer, which is part of the CUDA toolkit,",
    "compute-sanitizer",
    ("usr/local/cuda/bin/compute-sanitizer",),
)


def check(command: Command, tool: Tool, progress: Progress, stdin: int | None, output: int) -> Check:
    """`stdin` and `output` are the program's. On a host it has no input."""
    progress.report(f"Running {tool}")
    paths = command.paths
    ran = (
        _on_host(paths.host, command, tool, progress, output)
        if paths.host
        else _here(command, tool, progress, stdin, output)
    )
    found = read_check(tool, *ran)
    errors = [error.with_files(paths.here) for error in found.errors]
    paths.fetch({Path(error.file) for error in errors if error.file}, progress)
    return replace(found, errors=errors)


def _options(tool: Tool, folder: str) -> list[str]:
    options = ["--tool", tool, "--xml", "--strip-paths", "no", "--print-limit", str(MOST_ERRORS)]
    options += ["--save", f"{folder.replace('%', '%%')}/report.xml", "--log-file", f"{folder.replace('%', '%%')}/log"]
    return options + ["--racecheck-report", "hazard"] * (tool is Tool.RACECHECK)  # Only hazards name their threads.


def _here(command: Command, tool: Tool, progress: Progress, stdin: int | None, output: int) -> tuple[bytes, str, int]:
    sanitizer = SANITIZER.find().absolute()
    with TemporaryDirectory(prefix="cudaprof-") as folder:
        with Popen(
            [str(sanitizer), *_options(tool, folder), str(command.executable), *command.arguments[1:]],
            cwd=command.folder,
            env=command.environment,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as child:

            def kill() -> None:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)

            try:
                with progress.interruptible(kill):
                    status = child.wait()
            finally:
                kill()
        report, log = (path.read_bytes() if (path := Path(folder, n)).exists() else b"" for n in ("report.xml", "log"))
        return report, log.decode(errors="replace"), status


def _on_host(host: Host, command: Command, tool: Tool, progress: Progress, output: int) -> tuple[bytes, str, int]:
    check_host(command, SANITIZER, progress)
    folder = os.fsdecode(host.run("mktemp -d", progress)).strip()
    # When the connection ends, so does the input, and then the whole process group.
    script = f"""{entering(command)} d={words(folder)}; exec 3<&0
        {{ read -r _ <&3; rm -rf "$d"; kill -9 0; }} >/dev/null 2>&1 & watcher=$!
        {tool_on_host(SANITIZER)} {words(*_options(tool, folder), *command.arguments)} </dev/null 2>&1 3<&-
        echo $? >"$d/status"; kill $watcher"""
    with host.connected(script, progress) as connection:
        for data in iter(connection.read_some, b""):
            write_all(output, data)
        connection.status()
    script = f"""d={words(folder)}; for f in status log report.xml; do cat "$d/$f"; printf '\\0'; done; rm -rf "$d" """
    status, log, report, *_ = *host.run(script, progress).split(b"\0"), b"", b""
    return report, log.decode(errors="replace"), int(status[:3]) if status.strip().isdigit() else 1
