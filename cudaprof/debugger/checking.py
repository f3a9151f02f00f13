"""Runs a program under compute-sanitizer, here or on a host."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.collector.agent import Agent, chosen_folder
from cudaprof.collector.command import Command
from cudaprof.collector.relay_process import write_all
from cudaprof.debugger.sanitizer import MOST_ERRORS, Check, Tool, read_check
from cudaprof.debugger.sites import check_host, entering, tool_on_host
from cudaprof.readers.nvidia_programs import Program
from cudaprof.system.family import Family
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, words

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
        family = Family()
        with family.start(
            [str(sanitizer), *_options(tool, folder), str(command.executable), *command.arguments[1:]],
            command.environment,
            cwd=command.folder,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as child:
            try:
                with progress.interruptible(family.kill):
                    status = child.wait()
            finally:
                family.kill()
        report, log = (path.read_bytes() if (path := Path(folder, n)).exists() else b"" for n in ("report.xml", "log"))
        return report, log.decode(errors="replace"), status


def _on_host(host: Host, command: Command, tool: Tool, progress: Progress, output: int) -> tuple[bytes, str, int]:
    check_host(command, SANITIZER, progress)
    agent = Agent.on(host, chosen_folder(), progress)
    folder = os.fsdecode(host.run("mktemp -d", progress)).strip()
    # The agent ends the check when the connection ends. There is no status then, and nobody to fetch the report.
    noting_status = words("sh", "-c", '"$@" </dev/null 2>&1; echo $? >"$0"', f"{folder}/status")
    sanitizer = f"{tool_on_host(SANITIZER)} {words(*_options(tool, folder), *command.arguments)}"
    script = f"""{entering(command)} {agent.script("tend")} {noting_status} {sanitizer}
        [ -e {words(f"{folder}/status")} ] || rm -rf {words(folder)}"""
    with host.connected(script, progress) as connection:
        for data in iter(connection.read_some, b""):
            write_all(output, data)
        connection.status()
    script = f"""d={words(folder)}; for f in status log report.xml; do cat "$d/$f"; printf '\\0'; done; rm -rf "$d" """
    status, log, report, *_ = *host.run(script, progress).split(b"\0"), b"", b""
    return report, log.decode(errors="replace"), int(status[:3]) if status.strip().isdigit() else 1
