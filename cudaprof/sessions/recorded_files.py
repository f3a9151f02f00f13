"""The source files that a session names, and which of them a file in the editor is.

A session keeps only the lines that its stacks and its sampled kernels name. These are the *kept* lines.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from cudaprof.analysis.stalls.profile import kernel_stalls
from cudaprof.analysis.stalls.results import KernelStalls, SampledKernel, SourceLine
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.compiler.python_source import is_python, written_name
from cudaprof.results.units import one_line
from cudaprof.sessions.kept_copies import copy_name, is_kept_copy, kept_copy
from cudaprof.sessions.opening import OpenRun
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A file's kept lines, by their numbers.
KeptLines = Mapping[int, str]

# A file at another path is taken for a recorded one if it has at least this share of that one's kept lines.
_LEAST_SHARE_OF_LINES = 0.5
_LAST_LINE = 1_000_000


def sampled_variants(trace: Trace, progress: Progress) -> list[SampledKernel]:
    """Returns the sampled kernels of the whole run, which are none without a stall pass."""
    if Need.STALLS not in trace.offers:
        return []
    return sampled_kernels(trace.whole, progress)


@remembered
def kept_lines(trace: Trace, progress: Progress) -> dict[str, KeptLines]:
    """Returns the kept lines of each file, by its path."""
    files: dict[str, dict[int, str]] = defaultdict(dict)
    sql = f"SELECT file, line, text FROM source_lines WHERE text NOTNULL AND line BETWEEN 1 AND {_LAST_LINE}"
    for row in trace.query(sql, progress).to_pylist():
        files[row["file"]][row["line"]] = row["text"]
    return dict(files)


def python_files_that_ran(trace: Trace, progress: Progress) -> list[Path]:
    """Returns the Python files in the session's stacks."""
    files = trace.query("SELECT DISTINCT file FROM stacks WHERE file NOTNULL ORDER BY file", progress)["file"]
    paths = [Path(file) for file in files.to_pylist() if "\0" not in file]
    return [path for path in paths if path.is_absolute() and is_python(path)]


def beginning_of(stalls: KernelStalls) -> SourceLine | None:
    """Returns the line on which a kernel is declared, which is that of its first instruction."""
    return next((instruction.place for instruction in stalls.instructions if instruction.place), None)


def recorded_file_of(kernel: str, wanted_file: str | None, trace: Trace, progress: Progress) -> str | None:
    """Returns the wanted file if a kernel has lines there, or else its own. It has none without samples and lines."""
    for variant in sampled_variants(trace, progress):
        if variant.name == kernel and wanted_file in variant.files:
            return wanted_file
        if variant.name == kernel and variant.files:
            beginning = beginning_of(kernel_stalls(trace.whole, variant, progress))
            return beginning.file if beginning else None
    return None


def is_version_of(recorded_file: str, path: Path, text: str, opened: OpenRun, progress: Progress) -> bool:
    """Tells whether a file is the recorded one: perhaps edited since, moved, or copied from a host or the session."""
    kept = kept_lines(opened.trace.whole, progress).get(recorded_file, {})
    recorded_path = Path(recorded_file)
    if is_kept_copy(path):
        return path.name == copy_name(recorded_file) and text == _text_of(kept)
    if not opened.session.host and recorded_path.is_absolute() and recorded_path.is_file():
        return recorded_path.resolve() == path
    if recorded_path.name != path.name:
        return False
    present = {line.strip() for line in text.split("\n")}
    found_count = sum(line.strip() in present for line in kept.values())
    return found_count >= _LEAST_SHARE_OF_LINES * len(kept)


def stand_in_text(kernel: str) -> str:
    """Returns the text that is shown beside the SASS of a kernel of whose source nothing is known."""
    return f"// {one_line(kernel)}\n//\n// Its source was not found. If you have it, open it.\n"


def copy_from_session(kernel: str, file: str | None, trace: Trace, progress: Progress) -> Path | None:
    """Returns a file with what the session has of a kernel's source `file`, or None if the kernel was not sampled."""
    if not any(variant.name == kernel for variant in sampled_variants(trace, progress)):
        return None
    kept = kept_lines(trace.whole, progress)
    if file and file in kept:
        return kept_copy(file, _text_of(kept[file]))
    return kept_copy(written_name(kernel), stand_in_text(kernel))


def _text_of(kept: KeptLines) -> str:
    """Returns a text that has the kept lines at their numbers, and blank lines between them."""
    return "".join(f"{kept.get(line, '')}\n" for line in range(1, max(kept, default=0) + 1))
