"""Reads a source file's flags from compile_commands.json."""

import json
import os
import shlex
from pathlib import Path

from cudaprof.errors import CudaprofError
from cudaprof.system.progress import Progress
from cudaprof.system.remote.sources import fetch_with_host, named_by_compiler

NAME = "compile_commands.json"


def find_command(database: Path, source: Path) -> tuple[list[str], Path]:
    """nvcc's arguments without the file, and the folder to run in. A header borrows the nearest source's."""
    fetch_with_host([database, database / NAME], Progress())
    database, source = database / NAME if database.is_dir() else database, source.resolve()
    try:
        commands = {}
        for entry in json.loads(database.read_bytes()):
            folder = named_by_compiler(database.parent, entry["directory"])
            if entry["file"].endswith(".cu") or Path(entry["file"]).name == source.name:
                words = entry.get("arguments") or shlex.split(entry["command"])
                commands[named_by_compiler(folder, entry["file"])] = [os.fspath(word) for word in words], folder
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise CudaprofError(f"{database} is no compilation database: {cause}.") from error
    if source not in commands and (source.suffix == ".cu" or not commands):
        raise CudaprofError(f"{database} has no command for {source}. Configure the build again, or give the flags.")
    file = max(commands, key=lambda each: (each == source, len(os.path.commonpath([each, source]))))
    words, folder = commands[file]
    # It may follow a launcher, such as ccache.
    if (at := next((at for at, word in enumerate(words) if Path(word).stem == "nvcc"), None)) is None:
        raise CudaprofError(f"{database} does not compile {file.name} with nvcc. Give the flags instead.")
    return [word for word in words[at + 1 :] if word.startswith("-") or named_by_compiler(folder, word) != file], folder
