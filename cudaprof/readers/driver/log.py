"""Finds the rows in a log of the CUDA driver's profiler, which has CSV or lines of key=[ value ].

    # CUDA_DEVICE 0 Tesla C2050
    # CUDA_CONTEXT 1
    method,gputime,cputime,occupancy
    method=[ blur ] gputime=[ 1290.240 ] cputime=[ 21.000 ] occupancy=[ 0.167 ]

In CSV, that row is `blur,1290.240,21.000,0.167`. Times are in microseconds. The lines with # are called remarks.
A column's key is its title in lower case, without spaces or punctuation.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cudaprof.errors import CudaprofError
from cudaprof.readers.destination import numbered_device
from cudaprof.readers.input.numbers import Numbers
from cudaprof.readers.input.text_file import Line, TextFile, key_of

COPY_METHOD = re.compile(r"memco?py(?:(?P<source>[hdap])to(?P<target>[hdap]))?(?P<is_async>async)?", re.IGNORECASE)
_SETTING = re.compile(
    r"#\s*(?:CUDA|OPENCL)_(?P<subject>DEVICE(?:_NAME)?|CONTEXT)[\s,;]+(?P<number>\d{1,6})\b[\s,;]*(?P<name>.*)",
    re.IGNORECASE,
)
# A spreadsheet's errors begin with # too, but are no remarks.
_REMARK = re.compile(r"#(?!DIV/|N/A|VALUE|REF|NAME|NUM|NULL|##+[,;\t])|NV_[a-z]+:", re.IGNORECASE)
_PAIR = re.compile(r"\b(\w+)=\[([^\[\]]*)\]")

# These map the keys of all versions of CUDA and OpenCL to our names. An extent is a grid or a block.
_EXTENTS = {
    "gridsize": "grid",
    "ndrangesize": "grid",
    "blocksize": "block",
    "threadblocksize": "block",
    "workgroupsize": "block",
}
KERNEL_COLUMNS = {
    "registerperthread": "registers",
    "regperthread": "registers",
    "regperworkitem": "registers",
    "stasmemperblock": "static_shared_bytes",
    "stapmemperworkgroup": "static_shared_bytes",
    "stasmemperworkgroup": "static_shared_bytes",
    "dynsmemperblock": "dynamic_shared_bytes",
    "dynsmemperworkgroup": "dynamic_shared_bytes",
    **{key + axis: f"{extent}_{axis}" for key, extent in _EXTENTS.items() for axis in "xyz"},
}
_HEXADECIMAL_KEYS = ("gpustarttimestamp", "gpuendtimestamp")
# Any other column is a counter.
KNOWN_KEYS = {
    "",
    "method",
    "gputime",
    "cputime",
    "occupancy",
    "timestamp",
    "streamid",
    "memtransfersize",
    "memtransferdir",
    "memtransferhostmemtype",
    "localblocksize",
    "localworkgroupsize",
    "cacheconfigrequested",
    "cacheconfigexecuted",
    *_HEXADECIMAL_KEYS,
    *KERNEL_COLUMNS,
    *_EXTENTS,
}
# A last line with fewer cells is taken to be cut.
_FEWEST_CELLS = 3


@dataclass(frozen=True)
class Row:
    """A kernel or a copy. Counters are under their titles, and all other cells under their keys."""

    line: Line
    cells: dict[str, str]


class DriverLog:
    """The log of one CUDA context. `device` and `context` are set from its remarks as it is read."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.device = numbered_device(0)
        self.context: int | None = None
        # Whether the Visual Profiler wrote it, and not the driver itself.
        self.is_by_profiler = False
        self._delimiter = ""
        self._titles: list[str] = []

        first = next(self.rows(), None)  # Reading this far also sets the titles and takes the remarks.
        if not first and not self._titles:
            raise CudaprofError(f"{file.path} ends before its line of columns, or lacks one with method and gputime.")
        keys = {key_of(title) for title in self._titles}
        if first:
            keys.update(first.cells)
        is_csv = first is not None and "=[" not in first.line.text
        delimiter = self._delimiter if is_csv else ""
        # A process has a clock only if all its logs do, so a log without rows counts as having one.
        self.has_clock = not first or "timestamp" in keys or "gpustarttimestamp" in keys
        if "localblocksize" in keys:  # That column is the Visual Profiler's.
            self.is_by_profiler = True
        self.numbers = Numbers(file, self._number_texts(), groups_digits=False, delimiter=delimiter)

    def rows(self) -> Iterator[Row]:
        """Gives the whole rows. A last line with fewer cells than any row of its kind is taken to be cut."""
        # The fewest cells that a whole row has had so far, by its kind: copy or kernel.
        fewest_cells: dict[str, int] = {}
        for row, is_closed in self._candidates():
            cells = row.cells
            kind = "copy" if COPY_METHOD.fullmatch(cells.get("method", "")) else "kernel"
            has_essentials = "method" in cells and "gputime" in cells
            has_enough = len(cells) >= fewest_cells.get(kind, _FEWEST_CELLS)
            if not row.line.ended and not (is_closed and has_essentials and has_enough):
                self.file.is_cut = True
            elif has_essentials:
                fewest_cells[kind] = min(len(cells), fewest_cells.get(kind, len(cells)))
                yield row
            else:
                raise self.file.error(row.line, "it is no row with a method and its gputime")

    def _candidates(self) -> Iterator[tuple[Row, bool]]:
        """Gives each line that should be a row, and whether its last bracket is closed if it has any."""
        keys: list[str] = []
        for line in self.file.lines():
            pairs = _PAIR.findall(line.text) if "=[" in line.text else None
            if pairs:
                yield Row(line, _cells_of_pairs(pairs)), line.bare.endswith("]")
            elif _REMARK.match(line.bare):
                self._note_remark(line.bare)
            elif header := self.file.header(line, "method", "gputime"):
                self._delimiter = header.delimiter
                self._titles = header.titles
                keys = [_key(title) for title in header.titles]
                if not line.ended and len(keys) < _FEWEST_CELLS:
                    self.file.is_cut = True
            elif keys:
                yield Row(line, self._cells_of_csv(line, keys)), True

    def _cells_of_csv(self, line: Line, keys: list[str]) -> dict[str, str]:
        texts = self.file.cells(line, self._delimiter)
        if any(texts[len(keys) :]) and line.ended:
            cause = "it has more cells than there are columns. Is a decimal comma unquoted?"
            raise self.file.error(line, cause)
        return {key: text for key, text in zip(keys, texts, strict=False) if text}

    def _note_remark(self, text: str) -> None:
        setting = _SETTING.match(text)
        if not setting:
            return
        subject = setting["subject"].upper()
        number = int(setting["number"])
        if subject == "CONTEXT":
            self.context = number
            return
        self.device = numbered_device(number, setting["name"] or None)
        if subject == "DEVICE_NAME":
            self.is_by_profiler = True

    def _number_texts(self) -> Iterator[str]:
        for row in self.rows():
            for key, text in row.cells.items():
                if key != "method" and key not in _HEXADECIMAL_KEYS:
                    yield text


def _key(title: str) -> str:
    """Returns a known column's key, or else the title as a counter's name."""
    key = key_of(title)
    if key in KNOWN_KEYS:
        return key
    return re.sub(r"[ -]", "_", title.lower())


def _cells_of_pairs(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Returns the cells that CSV would have, where a grid or a block has a cell for each axis."""
    cells = {}
    for title, text in pairs:
        key = _key(title)
        if key in _EXTENTS:
            for axis, size in zip("xyz", text.split(","), strict=False):
                cells[key + axis] = size.strip()
        else:
            cells[key] = text.strip()
    return cells
