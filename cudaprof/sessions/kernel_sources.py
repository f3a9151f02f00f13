"""Finds the source of a kernel that a session has recorded: here, on its host, or else in the session itself."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.compiler.locating import files_defining, is_editable, python_files_defining, python_files_under
from cudaprof.compiler.source_text import source_lines
from cudaprof.project.consent import Request
from cudaprof.sessions.host_sources import files_on_host, on_this_machine
from cudaprof.sessions.measured import program_of, source_folders
from cudaprof.sessions.opening import OpenRun
from cudaprof.sessions.recorded_files import (
    copy_from_session,
    is_version_of,
    kept_lines,
    python_files_that_ran,
    recorded_file_of,
)
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import SourceMap


@dataclass(frozen=True)
class SourceSearch:
    """A search for the source of the kernel `name`, or for `wanted_file` if its samples name that.

    `source_map` pairs folders where the program was built with folders on this machine. It comes from the project's
    present settings. The search on a host uses the session's own map instead, if the session has one.
    `open_files` are known to define such a kernel, and are preferred.
    """

    name: str
    opened: OpenRun
    source_map: SourceMap
    searches_host: bool
    open_files: tuple[Path, ...]
    wanted_file: str | None = None

    def files(self, progress: Progress) -> list[Path]:
        """Returns the files that may be the one. There are several if nothing tells them apart."""
        trace = self.opened.trace.whole
        recorded_file = recorded_file_of(self.name, self.wanted_file, trace, progress)
        is_kept = recorded_file in kept_lines(trace, progress)
        for files in self._candidates(recorded_file, progress):
            fitting = files
            if recorded_file and is_kept:  # The kept lines rule out a namesake.
                fitting = [file for file in files if self._is_version_of(recorded_file, file, progress)]
            if fitting:
                return [file for file in fitting if file in self.open_files] or fitting
        copy = copy_from_session(self.name, recorded_file, trace, progress)
        return [copy] if copy else []

    def _candidates(self, recorded_file: str | None, progress: Progress) -> Iterator[list[Path]]:
        """Gives the results of one search after another, the surest first."""
        project = self.opened.file
        session = self.opened.session
        recorded = [Path(recorded_file)] if recorded_file else []
        recorded = [path for path in recorded if path.is_absolute() and is_editable(path)]
        ran = python_files_that_ran(self.opened.trace.whole, progress)
        if not session.host:
            yield on_this_machine(path.resolve() for path in recorded if path.is_file())
            yield on_this_machine(python_files_defining(self.name, ran))
        elif self.searches_host and session.settings:
            sessions_map = project.placed(session.settings).source_map
            settings = replace(session.settings, source_map=sessions_map or self.source_map)
            Request(settings).require()
            copies = [settings.paths.here(str(path)) for path in recorded]
            settings.paths.fetch(copies, progress)
            yield [copy for copy in copies if copy.is_file()]
            yield files_on_host(self.name, settings, progress)

        folders = [Path(folder_here) for _, folder_here in self.source_map] + source_folders(project, session)
        defining = on_this_machine(files_defining(self.name, folders, program_of(project, session), progress))
        yield defining
        # A header that the kernel uses does not define it, and has likely moved along with the file that does.
        beside = {file.with_name(path.name) for file in defining for path in recorded}
        yield on_this_machine(sorted(filter(Path.is_file, beside)))
        yield on_this_machine(python_files_defining(self.name, python_files_under(folders, progress)))
        yield list(self.open_files)

    def _is_version_of(self, recorded_file: str, file: Path, progress: Progress) -> bool:
        with suppress(OSError):
            return is_version_of(recorded_file, file, "\n".join(source_lines(file)), self.opened, progress)
        return False
