"""Runs a program under compute-sanitizer, here or on a host."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cudaprof.collector.agent import Agent, chosen_folder
from cudaprof.collector.command import Command
from cudaprof.collector.relay_process import write_all
from cudaprof.debugger.host_scripts import check_host, script_start, tool_on_host
from cudaprof.debugger.sanitizer import MOST_ERRORS, Check, Tool
from cudaprof.debugger.sanitizer_report import read_check
from cudaprof.readers.nvidia_programs import Program
from cudaprof.system.family import Family
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host, shell_words

SANITIZER = Program(
    title="compute-sanitizer, which is part of the CUDA toolkit,",
    command="compute-sanitizer",
    usual_places=("usr/local/cuda/bin/compute-sanitizer",),
)
_LONGEST_EXIT_CODE_DIGITS = 3
_EXIT_CODE_IF_UNKNOWN = 1


@dataclass(frozen=True)
class _Run:
    """What a run of compute-sanitizer left. `report` or `log` is empty if that file was not written."""

    report: bytes
    log: bytes
    exit_code: int


def check(command: Command, tool: Tool, progress: Progress, stdin: int | None, output: int) -> Check:
    """Checks a program, and returns its errors with the paths that their sources have on this machine.

    `stdin` and `output` are descriptors for the program. On a remote host the program gets no input.
    """
    progress.report(f"Running {tool}")
    paths = command.paths
    if paths.host:
        run = _run_on_host(paths.host, command, tool, progress, output)
    else:
        run = _run_here(command, tool, progress, stdin, output)
    result = read_check(tool, run.report, run.log.decode(errors="replace"), run.exit_code)
    errors = [error.with_files(paths.here) for error in result.errors]
    paths.fetch({Path(error.file) for error in errors if error.file}, progress)
    return replace(result, errors=errors)


def _options(tool: Tool, folder: str) -> list[str]:
    """Returns the options that make compute-sanitizer write `report.xml` and `log` into a folder."""
    escaped_folder = folder.replace("%", "%%")  # compute-sanitizer expands macros such as %p in a file's name.
    options = ["--tool", tool, "--xml", "--strip-paths", "no", "--print-limit", str(MOST_ERRORS)]
    options += ["--save", f"{escaped_folder}/report.xml", "--log-file", f"{escaped_folder}/log"]
    if tool is Tool.RACECHECK:
        options += ["--racecheck-report", "hazard"]  # Only hazards name their threads.
    return options


def _run_here(command: Command, tool: Tool, progress: Progress, stdin: int | None, output: int) -> _Run:
    sanitizer = SANITIZER.find().absolute()
    with TemporaryDirectory(prefix="cudaprof-") as folder:
        family = Family()  # compute-sanitizer, and every process that it starts.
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
                    exit_code = child.wait()
            finally:
                family.kill()
        return _Run(
            report=_read_if_written(Path(folder, "report.xml")),
            log=_read_if_written(Path(folder, "log")),
            exit_code=exit_code,
        )


def _read_if_written(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _run_on_host(host: Host, command: Command, tool: Tool, progress: Progress, output: int) -> _Run:
    check_host(command, SANITIZER, progress)
    agent = Agent.on(host, chosen_folder(), progress)
    folder = os.fsdecode(host.run("mktemp -d", progress)).strip()
    status_file = f"{folder}/status"
    # This runs the words that follow it, and writes their exit code into the file.
    noting_status = shell_words("sh", "-c", '"$@" </dev/null 2>&1; echo $? >"$0"', status_file)
    sanitizer = f"{tool_on_host(SANITIZER)} {shell_words(*_options(tool, folder), *command.arguments)}"
    # The agent is our small native program on the host. Its `tend` command ends the check if the connection is lost.
    # No status is written then, and since nobody will fetch the report, its folder is removed.
    script = f"""{script_start(command)} {agent.script("tend")} {noting_status} {sanitizer}
        [ -e {shell_words(status_file)} ] || rm -rf {shell_words(folder)}"""
    with host.connected(script, progress) as connection:
        for data in iter(connection.read_some, b""):
            write_all(output, data)
        connection.status()  # Waits for the script to end.
    return _collect_from_host(host, folder, progress)


def _collect_from_host(host: Host, folder: str, progress: Progress) -> _Run:
    """Fetches the files of a run, with a NUL after each, and removes their folder."""
    script = f"""d={shell_words(folder)}
        for f in status log report.xml; do cat "$d/$f"; printf '\\0'; done; rm -rf "$d" """
    status, _, rest = host.run(script, progress).partition(b"\0")
    log, _, rest = rest.partition(b"\0")
    report, _, _ = rest.partition(b"\0")
    exit_code = _EXIT_CODE_IF_UNKNOWN
    if status.strip().isdigit():
        exit_code = int(status[:_LONGEST_EXIT_CODE_DIGITS])
    return _Run(report, log, exit_code)
