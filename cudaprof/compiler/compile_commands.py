"""Reads a source file's flags from compile_commands.json."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import fetch_with_host, named_by_compiler

_FILE_NAME = "compile_commands.json"


@dataclass(frozen=True)
class CompileCommand:
    """A compiler's arguments, and its working directory."""

    arguments: list[str]
    folder: Path


def find_command(database: Path, source: Path) -> CompileCommand:
    """Returns nvcc's arguments for a source, without the source's own path.

    A header gets the arguments of the nearest source in the folder tree.
    `database` is compile_commands.json, or the folder that holds it.
    """
    fetch_with_host([database, database / _FILE_NAME], Progress())
    if database.is_dir():
        database = database / _FILE_NAME
    source = source.resolve()
    commands = _read_commands(database, source)

    if source in commands:
        file = source
    elif commands and source.suffix != ".cu":
        file = max(commands, key=lambda other: len(os.path.commonpath([other, source])))
    else:
        raise CudaprofError(f"{database} has no command for {source}. Configure the build again, or give the flags.")

    command = commands[file]
    # nvcc may follow a launcher, such as ccache.
    programs = [Path(word).stem for word in command.arguments]
    if "nvcc" not in programs:
        raise CudaprofError(f"{database} does not compile {file.name} with nvcc. Give the flags instead.")
    arguments = []
    for word in command.arguments[programs.index("nvcc") + 1 :]:
        if word.startswith("-") or named_by_compiler(command.folder, word) != file:
            arguments.append(word)
    return CompileCommand(arguments, command.folder)


def _read_commands(database: Path, source: Path) -> dict[Path, CompileCommand]:
    """Returns the whole command of each .cu file, and of each file with the source's name."""
    commands = {}
    try:
        for entry in json.loads(database.read_bytes()):
            folder = named_by_compiler(database.parent, entry["directory"])
            if entry["file"].endswith(".cu") or Path(entry["file"]).name == source.name:
                words = entry.get("arguments") or shlex.split(entry["command"])
                arguments = [os.fspath(word) for word in words]  # fspath raises TypeError for a non-string.
                commands[named_by_compiler(folder, entry["file"])] = CompileCommand(arguments, folder)
    except KeyError as error:
        raise CudaprofError(f"{database} is no compilation database: an entry lacks {error}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise CudaprofError(f"{database} is no compilation database: {error}.") from error
    return commands
