"""The classes with which a file format is declared. The declarations themselves are in formats.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cudaprof.readers.destination import Destination, blaming


@dataclass(frozen=True)
class Sign:
    """Something in a file's content by which its format is recognised.

    If a file has several signs of one class, the sign with the highest certainty decides. A log may quote another
    tool's log, so a tool's own banner is more certain than a line that only has the right titles.
    """

    certainty: int = field(default=0, kw_only=True)


@dataclass(frozen=True)
class Magic(Sign):
    """The file begins with these bytes."""

    start: bytes


@dataclass(frozen=True)
class SqliteTable(Sign):
    """The file is a SQLite database with a table of this name. `written_by` names the product for messages."""

    name: str
    written_by: str


@dataclass(frozen=True)
class PickleKey(Sign):
    """The file is a pickle, perhaps packed with gzip, and has this key of a dictionary near its start."""

    key: str


@dataclass(frozen=True)
class JsonSign(Sign):
    """The file is a Chrome trace with this pattern near its start. An empty pattern fits any JSON."""

    pattern: str


@dataclass(frozen=True)
class TextSign(Sign):
    """The file is text with this pattern. Case does not matter, and classes such as `\\w` take only ASCII."""

    pattern: str


@dataclass(frozen=True)
class NearMiss(Sign):
    """Marks text that the format's tool wrote, but that we cannot read.

    `pattern` is like that of a `TextSign`. `description` completes the error "FILE is ...".
    """

    pattern: str
    description: str


@dataclass(frozen=True)
class EachFile:
    """A reader of one file. The files of a folder are the ranks of a run, and are read side by side."""

    function: Callable[[Path, Destination], None]

    def read(self, paths: Sequence[Path], to: Destination) -> None:
        for path in paths:
            with blaming(path):
                self.function(path, to)


@dataclass(frozen=True)
class AllFiles:
    """A reader that takes all files of a folder at once, since they describe the same processes."""

    function: Callable[[Sequence[Path], Destination], None]

    def read(self, paths: Sequence[Path], to: Destination) -> None:
        self.function(paths, to)


@dataclass(frozen=True, eq=False)
class Format:
    """How a kind of file is recognised and read. `tool` is stored with the session, as what wrote it.

    A format is sent to worker processes, so its reader must be a function at the top level of a module.
    """

    tool: str
    reader: EachFile | AllFiles
    signs: tuple[Sign, ...]

    # The other fields say what becomes of such files in a folder.
    # The format that this one is exported to. If each file has its export beside it, only the exports are read.
    exported_as: "Format | None" = None
    # Whether a job prints or leaves such files beside its profiles. They are passed over if the folder has those too.
    is_job_output: bool = False
    # Whether projects keep their sessions in such files. If the folder has a project, the user is told to name it.
    belongs_to_projects: bool = False
    # A pattern for the folder in which the tool puts a run, below the output folder that the tool was given.
    run_folder: str | None = None
    # The name of a file that repeats the other files of this format, and is passed over if there are any.
    copy_name: str | None = None
    # The suffix of files in which the tool writes the same events in a form that is not read.
    twin_suffix: str | None = None
