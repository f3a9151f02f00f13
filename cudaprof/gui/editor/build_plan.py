"""A source's build settings as the user wrote them.

The settings are kept among the user's preferences, and never in a project. Compiler flags can name programs,
so a project's flags could run anything as soon as a source was opened.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from cudaprof.collector.settings import Settings
from cudaprof.compiler.build_settings import BuildSettings, parse_archs, split_words
from cudaprof.gui.state.preferences import Preferences
from cudaprof.project.consent import Request
from cudaprof.system.remote.sources import HostSources, named_by_compiler, shown_path

USUAL_FOLDER = "cudaprof-build"
_PREFERENCE = "builds"
_MOST_REMEMBERED = 200


@dataclass(frozen=True)
class BuildPlan:
    """The fields of the build settings dialog. Paths are relative to the source's folder.

    `includes` and `defines` have an item on each line. `command` is the user's own build command, such as make.
    """

    archs: str = ""
    includes: str = ""
    defines: str = ""
    flags: str = ""
    compile_commands: str = ""
    keep_ptx: bool = False
    keep_cubin: bool = False
    folder: str = ""
    run_after_build: bool = False
    arguments: str = ""
    command: str = ""

    @classmethod
    def of(cls, source: Path, preferences: Preferences) -> Self:
        """Returns a source's plan. A source without a plan compiles like the newest plan in its folder."""
        stored_plans = preferences.get(_PREFERENCE, {})
        if str(source) in stored_plans:
            return cls._from_stored(stored_plans[str(source)])
        for path, stored in reversed(stored_plans.items()):
            if Path(path).parent == source.parent:
                return replace(cls._from_stored(stored), run_after_build=False, arguments="")
        return cls()

    @classmethod
    def _from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Ignores values of the wrong type, since the preferences may have been edited by hand."""
        values = {}
        for field in fields(cls):
            if type(stored.get(field.name)) is type(field.default):
                values[field.name] = stored[field.name]
        return cls(**values)

    def remember(self, source: Path, preferences: Preferences) -> None:
        """Stores this plan as the newest, and forgets the oldest if there are too many."""
        stored_plans = preferences.get(_PREFERENCE, {})
        stored_plans.pop(str(source), None)
        stored_plans[str(source)] = asdict(self)
        preferences.set(_PREFERENCE, dict(list(stored_plans.items())[-_MOST_REMEMBERED:]))

    def output_folder(self, source: Path) -> Path:
        # `Path.expanduser` would raise for an unknown user, as in a half-typed `~name`.
        return _beside(source, os.path.expanduser(self.folder or USUAL_FOLDER))  # noqa: PTH111

    def settings(self, source: Path) -> BuildSettings:
        """Returns how to compile the source, or raises if a field cannot be understood."""
        database = _beside(source, self.compile_commands) if self.compile_commands else None
        return BuildSettings(
            archs=parse_archs([self.archs]),
            includes=_items(self.includes, flag="-I"),
            defines=_items(self.defines, flag="-D"),
            flags=split_words(self.flags, "flags"),
            compile_commands=database,
            keep=self.output_folder(source),
            keeps_ptx=self.keep_ptx,
            keeps_cubin=self.keep_cubin,
            folder=source.parent,
        )

    def program_settings(self, source: Path, program: Path, project_settings: Settings | None) -> Settings:
        """Returns how to run a program that was built from this one source."""
        arguments = split_words(self.arguments, "arguments")
        if sources := HostSources.holding(source):  # The source is a local copy of a host's file, so it runs there.
            settings = Settings(
                program=sources.there(program),
                arguments=arguments,
                working_folder=sources.there(source.parent),
                host=sources.host.name,
                source_map=project_settings.source_map if project_settings else (),
            )
        else:
            settings = Settings(program=str(program), arguments=arguments, working_folder=str(source.parent))
        if not project_settings:
            return settings
        return replace(settings, environment=project_settings.environment, counting=project_settings.counting)

    def request(self, source: Path, project_settings: Settings | None, nvcc_flags: Sequence[str] = ()) -> Request:
        """Returns what the user must consent to before this one source is built and run.

        Consent is needed only if the project's settings add environment variables, or map the source to their host.
        """
        if not project_settings:
            return Request()
        has_variables = project_settings.environment or project_settings.withheld
        maps_to_host = project_settings.host and project_settings.paths.there(source)
        if not has_variables and not maps_to_host:
            return Request()
        compiler = shlex.join(["nvcc", *nvcc_flags, shown_path(source)])
        return Request(project_settings, build=f"{compiler}, whose program runs in place of the command")


def _items(text: str, flag: str) -> tuple[str, ...]:
    """Returns the item on each line, without the `flag` that the user may have put before it."""
    lines = [line.strip() for line in text.split("\n")]
    return tuple(line.removeprefix(flag) for line in lines if line)


def _beside(source: Path, name: str) -> Path:
    """Returns the path that a name means in a source's folder, which may be on a host."""
    if HostSources.holding(source):
        return named_by_compiler(source.parent, name)
    return source.parent / name
