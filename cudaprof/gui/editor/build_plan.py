"""A source's build settings as the user wrote them.

They are the user's own, and no part of a project: flags can name programs, which opening a source would then run.
"""

import os
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from cudaprof.collector.settings import Settings
from cudaprof.compiler.build_settings import BuildSettings, parse_archs, split_words
from cudaprof.gui.state.preferences import Preferences
from cudaprof.project.consent import Request
from cudaprof.system.remote.sources import HostSources, named_by_compiler, shown_path

USUAL_FOLDER = "cudaprof-build"
_KEY = "builds"
_MOST_REMEMBERED = 200


@dataclass(frozen=True)
class BuildPlan:
    """Paths count from the source's folder. `includes` and `defines` have one on each line."""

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

    def output_folder(self, source: Path) -> Path:
        return _beside(source, os.path.expanduser(self.folder or USUAL_FOLDER))  # noqa: PTH111

    def program_settings(self, source: Path, program: Path, own: Settings | None) -> Settings:
        """To run what was built of the source alone. `own` are the project's."""
        sources = HostSources.holding(source)
        name, folder = (sources.there(path) if sources else str(path) for path in (program, source.parent))
        return Settings(
            *(name, split_words(self.arguments, "arguments"), folder, own.environment if own else ()),
            counting=own.counting if own else None,
            host=sources.host.name if sources else None,
            source_map=own.source_map if own and sources else (),
        )

    def request(self, source: Path, own: Settings | None, nvcc_flags: Sequence[str] = ()) -> Request:
        """Returns what building the source alone and running it takes from the project's settings, which are `own`.

        That is their variables, and their host if they map the source to it. Often it is nothing.
        """
        if not own or not (own.environment or own.withheld or (own.host and own.paths.there(source))):
            return Request()
        compiler = shlex.join(["nvcc", *nvcc_flags, shown_path(source)])
        return Request(own, build=f"{compiler}, whose program runs in place of the command")

    def settings(self, source: Path) -> BuildSettings:
        def lines(text: str) -> tuple[str, ...]:
            return tuple(filter(None, map(str.strip, text.split("\n"))))

        return BuildSettings(
            parse_archs([self.archs]),
            tuple(each.removeprefix("-I") for each in lines(self.includes)),
            tuple(each.removeprefix("-D") for each in lines(self.defines)),
            split_words(self.flags, "flags"),
            _beside(source, self.compile_commands) if self.compile_commands else None,
            self.output_folder(source),
            self.keep_ptx,
            self.keep_cubin,
            source.parent,
        )

    @classmethod
    def of(cls, source: Path, preferences: Preferences) -> "BuildPlan":
        """A source without its own takes the flags of the last one in its folder."""
        known = preferences.get(_KEY, {})
        sibling: dict[str, Any] = next(
            (own for path, own in reversed(known.items()) if Path(path).parent == source.parent), {}
        )
        given = known.get(str(source), sibling)
        plan = cls(**{f.name: given[f.name] for f in fields(cls) if type(given.get(f.name)) is type(f.default)})
        return plan if str(source) in known else replace(plan, run_after_build=False, arguments="")

    def remember(self, source: Path, preferences: Preferences) -> None:
        others = [(path, own) for path, own in preferences.get(_KEY, {}).items() if path != str(source)]
        preferences.set(_KEY, dict([*others[-_MOST_REMEMBERED:], (str(source), asdict(self))]))


def _beside(source: Path, name: str) -> Path:
    return named_by_compiler(source.parent, name) if HostSources.holding(source) else source.parent / name
