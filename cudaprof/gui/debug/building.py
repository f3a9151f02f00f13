"""Finds the source of a program without debug information, and builds it with -G. Runs off the UI thread."""

from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.collector.command import Command, plain_command
from cudaprof.collector.settings import Settings
from cudaprof.compiler.compiling import UNOPTIMISED, build_program
from cudaprof.compiler.diagnostics import CompileError
from cudaprof.compiler.locating import files_defining
from cudaprof.debugger.debug_info import lacks_debug_info
from cudaprof.debugger.sites import check_debuggable_on_host
from cudaprof.errors import CudaprofError
from cudaprof.gui.editor.build_plan import BuildPlan
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import files_on_host, on_this_machine, source_to_build
from cudaprof.system.progress import Progress


@dataclass(frozen=True)
class Inspection:
    """What was found out about a program.

    If the program lacks debug information, `sources` are candidates for its single source file, the likeliest first.
    """

    command: Command
    lacks_debug_info: bool = False
    sources: tuple[Path, ...] = ()


def agreed_command(settings: Settings) -> Command:
    """Returns the command for settings. Raises unless the user has agreed to run them."""
    Request(settings).require()
    return plain_command(settings)


def inspect_program(settings: Settings, kernel: str | None, open_files: list[Path], progress: Progress) -> Inspection:
    """Checks a program for debug information. If it has none, seeks its source by the program's name or by `kernel`."""
    command = agreed_command(settings)
    if settings.host:
        if not check_debuggable_on_host(command, progress).lacks_debug_info:
            return Inspection(command)
        sources = _sources_on_host(settings, kernel, open_files, progress)
    else:
        if not lacks_debug_info(command.executable, progress):
            return Inspection(command)
        sources = _sources_here(command, kernel, open_files, progress)
    return Inspection(command, lacks_debug_info=True, sources=tuple(sources))


def build_for_debugging(
    source: Path, plan: BuildPlan, settings: Settings | None, project_settings: Settings | None, progress: Progress
) -> Command:
    """Builds a source with -G, and returns the command that runs the new program, with the arguments of any `settings`.

    `settings` name the host to build on, or else `project_settings` do.
    The new program does not replace the optimised one, since recorded sessions may refer to the optimised one.
    """
    Request(settings).require()
    plan.request(source, project_settings).require()
    source = source_to_build(source, settings or project_settings, progress)
    program = plan.output_folder(source) / f"{source.stem}-debug"
    try:
        build_program(source, plan.settings(source), UNOPTIMISED, program, progress)
    except CompileError as error:
        raise CudaprofError(f"{error} If it is part of a larger program, build that with `nvcc -g -G`.") from error
    built_settings = plan.program_settings(source, program, project_settings)
    if settings:
        return plain_command(replace(settings, program=built_settings.program))
    return plain_command(built_settings)


def _sources_here(command: Command, kernel: str | None, open_files: list[Path], progress: Progress) -> list[Path]:
    program = command.executable
    folders = [command.folder, program.parent, program.parent.parent]
    candidates: list[Path] = []
    if kernel:
        candidates += files_defining(kernel, folders, program, progress)
    candidates += [folder / f"{program.stem}.cu" for folder in folders]
    candidates += [path for path in open_files if path.stem == program.stem]
    candidates += open_files
    return [path.resolve() for path in on_this_machine(candidates) if path.suffix == ".cu" and path.is_file()]


def _sources_on_host(settings: Settings, kernel: str | None, open_files: list[Path], progress: Progress) -> list[Path]:
    open_on_host = [path for path in open_files if settings.paths.there(path)]
    candidates = files_on_host(kernel, settings, progress) + open_on_host
    sources = [path for path in candidates if path.suffix == ".cu"]
    # Sources that are named like the program come first.
    return sorted(sources, key=lambda path: path.stem != settings.subject)
