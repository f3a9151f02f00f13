"""Makes every connection to DuckDB, so that each has a memory limit and a private folder to spill into."""

import os
import shutil
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path

import duckdb

from cudaprof.errors import CudaprofError
from cudaprof.hardware.memory_cap import usable_bytes

# DuckDB's share of the usable memory. The rest is for results, plots and a second session's queries.
MEMORY_SHARE = 0.4
# With less than this for each thread, DuckDB runs out of memory in queries that fewer threads would finish.
_THREAD_BYTES = 128 << 20
_SPILL_FOLDER = "duckdb-spill"


def quoted(text: str) -> str:
    """Returns the text as a string literal of SQL."""
    return "'" + text.replace("'", "''") + "'"


def is_out_of_memory(error: Exception) -> bool:
    """Tells whether a query ran out of memory, or of room to spill.

    It goes by the message, since DuckDB's errors lose their type when a result is streamed through Arrow.
    """
    message = str(error)
    could_not_spill = message.startswith("IO Error") and f"/{_SPILL_FOLDER}" in message
    return could_not_spill or message.startswith("Out of Memory Error")


class Database:
    """An empty database in memory. Its folder for spilling is removed when the database is freed."""

    def __init__(self, is_small: bool) -> None:
        """The data `is_small` if handing work to other threads would cost more than it saves."""
        self._held = ExitStack()
        weakref.finalize(self, self._held.close)
        self._aliases: dict[Path, str] = {}
        self._limit_bytes = None
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,  # The system's own cache holds the files already.
            "allocator_flush_threshold": "16MB",
            "allocator_bulk_deallocation_flush_threshold": "16MB",
            "python_enable_replacements": False,
            "temp_directory": self._make_spill_folder(),
        }
        if usable := usable_bytes():
            self._limit_bytes = int(usable * MEMORY_SHARE)
            config["memory_limit"] = f"{self._limit_bytes}B"
        if is_small:
            config["threads"] = 1
        self.connection = duckdb.connect(config=config)
        if not is_small:
            # The timeline reads a large file in hundreds of small queries.
            self.connection.execute("SET GLOBAL parquet_metadata_cache = true")
        if self._limit_bytes and not is_small:
            most_threads = max(1, self._limit_bytes // _THREAD_BYTES)
            self.connection.execute(f"SET threads = least(current_setting('threads'), {most_threads})")

    def folder_name(self, folder: Path) -> str:
        """Returns a name by which DuckDB, which takes only UTF-8, finds this folder while the database lives."""
        folder = folder.absolute()
        try:
            return os.fsencode(folder).decode()
        except UnicodeDecodeError:
            pass  # Such a folder is reached through a descriptor instead.
        if folder not in self._aliases:
            descriptor = os.open(folder, os.O_RDONLY)
            self._held.callback(os.close, descriptor)
            self._aliases[folder] = f"/proc/self/fd/{descriptor}"
        return self._aliases[folder]

    def out_of_memory(self) -> CudaprofError:
        allowed = "the memory"
        if self._limit_bytes:
            allowed = f"the {self._limit_bytes / 1e6:,.0f} MB of memory"
        return CudaprofError(
            f"This needs more than {allowed} that a query may use here, or more room in {tempfile.gettempdir()}. "
            "Filter the session to a part of it, set TMPDIR to a larger disk, or open it with more memory."
        )

    def _make_spill_folder(self) -> str:
        """Returns the folder's name. If none can be made, an empty name turns spilling off, so sessions still open."""
        try:
            folder = Path(tempfile.mkdtemp(prefix="cudaprof-"))
        except OSError:
            return ""
        self._held.callback(shutil.rmtree, folder, ignore_errors=True)
        return f"{self.folder_name(folder)}/{_SPILL_FOLDER}"
