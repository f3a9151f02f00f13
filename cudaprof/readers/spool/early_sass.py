"""Disassembles sampled kernels while the stall pass still runs. nvdisasm takes 0.3 s to start, whatever it is given.

That pass is not timed, so the work disturbs nothing. Whatever is missed or fails here is done when the pass is stored.
"""

import hashlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from cudaprof.compiler.disassembly import SassInstruction, disassemble
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.system.progress import Progress

_LOOK_EVERY_S = 0.03
# Looking at large spools takes long, and so is followed by a pause of this many times as long.
_PAUSE_FACTOR = 4
_MOST_DISASSEMBLERS = 6

Disassembly = Future[list[SassInstruction]]
# The disassembly that has each function, by its cubin's digest and its symbol.
_begun: dict[tuple[bytes, str], Disassembly] = {}


def sampled_symbols(spool: SpoolFile) -> dict[int, set[str]]:
    """Returns the functions that have samples or counts, by their cubin's id."""
    symbols = defaultdict(set)
    for kind in (RecordKind.STALL_SAMPLES, RecordKind.INSTRUCTION_COUNT):
        for cubin_id, function in set(spool.all(kind)[["cubin", "function"]].tolist()):
            symbols[cubin_id].add(spool.names[function])
    return symbols


def instructions_of(cubin: bytes, symbols: Collection[str], progress: Progress) -> list[SassInstruction]:
    """Returns what `disassemble` does, and takes what has been begun early."""
    digest = hashlib.sha256(cubin).digest()
    instructions = []
    missing = []
    for symbol in sorted(symbols):
        early = _begun.get((digest, symbol))
        if early and not early.exception():
            instructions += [instruction for instruction in early.result() if instruction.symbol == symbol]
        else:
            missing.append(symbol)
    if missing:
        try:
            instructions += disassemble(cubin, missing, progress)
        except CudaprofError:
            if not instructions:
                raise
    return instructions


class EarlyDisassembler:
    """Keeps its results for `instructions_of` until it is closed. `spools` lists the files to watch."""

    def __init__(self, spools: Callable[[], Iterable[Path]]) -> None:
        self._spools = spools
        self._progress = Progress()
        self._pool = ThreadPoolExecutor(_MOST_DISASSEMBLERS, "cudaprof-disassembling")
        self._keys: list[tuple[bytes, str]] = []
        self._finished_sizes: dict[Path, int] = {}
        self._symbols: dict[int, set[str]] = defaultdict(set)
        self._latest: dict[int, Disassembly] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        has_ended = threading.Event()
        thread = threading.Thread(target=self._watch, args=(has_ended,), name="cudaprof-watching-samples")
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()

    def close(self) -> None:
        for key in self._keys:
            _begun.pop(key, None)
        self._progress.cancel()
        self._pool.shutdown()

    def look(self) -> None:
        """Begins on the functions that were sampled since the last look."""
        for path in self._spools():
            size = path.stat().st_size
            if size != self._finished_sizes.get(path):
                with path.open("rb") as file:
                    if self._begin_all(SpoolFile(file)):
                        self._finished_sizes[path] = size

    def _watch(self, has_ended: threading.Event) -> None:
        pause_s = _LOOK_EVERY_S
        while not has_ended.wait(pause_s):
            began = time.monotonic()
            with suppress(OSError, ValueError, CudaprofError):  # Storing tells of a spool that cannot be read.
                self.look()
            pause_s = max(_LOOK_EVERY_S, _PAUSE_FACTOR * (time.monotonic() - began))

    def _begin_all(self, spool: SpoolFile) -> bool:
        """Returns whether nothing is left. A cubin that is being disassembled waits, and so gathers its functions."""
        new = {cubin_id: symbols - self._symbols[cubin_id] for cubin_id, symbols in sampled_symbols(spool).items()}
        waiting = {cubin_id for cubin_id, symbols in new.items() if symbols}
        ready = {cubin_id for cubin_id in waiting if cubin_id not in self._latest or self._latest[cubin_id].done()}
        for cubin_id, cubin in spool.undecoded_texts(RecordKind.CUBIN) if ready else ():
            if cubin_id in ready:
                self._begin(cubin_id, cubin, new[cubin_id])
        return waiting == ready

    def _begin(self, cubin_id: int, cubin: bytes, symbols: set[str]) -> None:
        self._symbols[cubin_id] |= symbols
        self._latest[cubin_id] = self._pool.submit(disassemble, cubin, symbols, self._progress)
        digest = hashlib.sha256(cubin).digest()
        for symbol in symbols:
            self._keys.append((digest, symbol))
            _begun[digest, symbol] = self._latest[cubin_id]
