"""Leads a Python program's kernels to the file that ran, where their line information names another.

CUDA C++ in a string is compiled from a temporary file, or from none. Triton's cache disregards paths, so a kernel in a
copied file has the path under which it was first compiled.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cudaprof.compiler.disassembly import SassInstruction
from cudaprof.compiler.kernel import name_of
from cudaprof.compiler.ptx import Place
from cudaprof.compiler.python_source import definition_of, is_python, string_offset
from cudaprof.readers.spool.records import SpoolFile
from cudaprof.symbols.shell import Shell
from cudaprof.system.remote.ssh import shell_words
from cudaprof.trace.ownership import Owner, is_generated, python_owner

_DEEPEST_FOLDERS = 3
_MOST_SEARCHED_FILES = 2000
_MOST_FILES_WITH_KERNELS = 20


@dataclass(frozen=True)
class PythonProgram:
    """The script that a process ran, and the folders that it was started from and in. Other programs have none."""

    script: Path | None
    folders: tuple[Path, ...]

    @classmethod
    def of(cls, spool: SpoolFile) -> "PythonProgram":
        scripts = [Path(script) for script in spool.notes["python_script"]]
        folders = [*(script.parent for script in scripts), *map(Path, spool.notes["python_folder"])]
        return cls(next(iter(scripts), None), tuple(dict.fromkeys(folders)))

    def further_files(self, named: Collection[str], readable: Collection[str], shell: Shell) -> list[str]:
        """Returns the Python files that may hold the kernels whose line information has the `named` files."""
        copyable = [Path(file) for file in named if _may_have_been_copied(Path(file))]
        foreign_names = {file.name for file in copyable if not self._is_near(file)}
        files = [str(self.script)] if self.script and copyable else []
        if foreign_names:
            files += [file for file in self._near_files(shell) if Path(file).name in foreign_names]
        if any(file not in readable for file in named):
            files += self._near_files(shell, with_word="__global__")
        return [file for file in dict.fromkeys(files) if file not in named][:_MOST_FILES_WITH_KERNELS]

    def at_home(
        self, instructions: Sequence[SassInstruction], sources: Mapping[str, Sequence[str]]
    ) -> Sequence[SassInstruction]:
        """Returns a function's instructions, with the lines of the Python file that ran if exactly one fits."""
        if not instructions[0].places:
            return instructions
        beginning = instructions[0].places[-1]
        name = name_of(instructions[0].symbol)
        texts = {Path(file): "\n".join(lines) for file, lines in sources.items() if is_python(Path(file))}
        homes = []
        if _may_have_been_copied(beginning.file):
            homes = [(file, 0) for file in self._copies(name, beginning, texts)]
        elif str(beginning.file) not in sources:
            lines = {place.line for code in instructions for place in code.places if place.file == beginning.file}
            offsets = {file: string_offset(name, text, beginning.line, lines) for file, text in texts.items()}
            homes = [(file, offset) for file, offset in offsets.items() if offset is not None]
        if len(homes) != 1:
            return instructions
        home, line_offset = homes[0]

        def moved(place: Place) -> Place:
            return Place(home, place.line + line_offset) if place.file == beginning.file else place

        return [code._replace(places=tuple(map(moved, code.places))) for code in instructions]

    def _copies(self, name: str, beginning: Place, texts: Mapping[Path, str]) -> list[Path]:
        """Returns the script if it has this kernel on this line, or else a foreign file's namesakes that have."""
        fitting = []
        for file, text in texts.items():
            definition = definition_of(name, text)
            if definition and definition.first_line <= beginning.line <= definition.line:
                fitting.append(file)
        if self.script and self.script in fitting:
            return [self.script]
        if self._is_near(beginning.file):
            return []
        return [file for file in fitting if file.name == beginning.file.name and self._is_near(file)]

    def _is_near(self, file: Path) -> bool:
        return any(file.is_relative_to(folder) for folder in self.folders)

    def _near_files(self, shell: Shell, with_word: str = "") -> Iterator[str]:
        for folder in self.folders:
            script = (
                f"find {shell_words(str(folder))} -mindepth 1 -maxdepth {_DEEPEST_FOLDERS} -name '.*' -prune"
                f" -o -type f -name '*.py' -print | head -n {_MOST_SEARCHED_FILES}"
            )
            if with_word:
                script += f" | tr '\\n' '\\0' | xargs -0 -r grep -l {with_word}"
            yield from shell.output(script).splitlines()


def _may_have_been_copied(file: Path) -> bool:
    return is_python(file) and python_owner(str(file)) is Owner.USER and not is_generated(str(file))
