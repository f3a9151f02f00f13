"""Turns the spool files of our own collector into tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cudaprof.readers.destination import blaming, first_counter_set
from cudaprof.readers.parts import read_parts
from cudaprof.readers.spool.binaries import Symbols, symbol_problems, symbols_of
from cudaprof.readers.spool.clocks import clock_drifts
from cudaprof.readers.spool.cost import recording_ns_per_call
from cudaprof.readers.spool.counters import counter_tables
from cudaprof.readers.spool.device_samples import device_samples
from cudaprof.readers.spool.events import SpoolEvents, spool_devices, thread_rows
from cudaprof.readers.spool.frames import NodeFrames
from cudaprof.readers.spool.header import SpoolHeader, read_header
from cudaprof.readers.spool.memory import SpoolMemory
from cudaprof.readers.spool.nodes import NodeStacks
from cudaprof.readers.spool.problems import NEVER_BEGUN, spool_problems
from cudaprof.readers.spool.ranks import spool_ranks
from cudaprof.readers.spool.records import SpoolFile
from cudaprof.readers.spool.stalls import is_stall_pass, read_stall_pass
from cudaprof.system.progress import Progress
from cudaprof.system.threads import allowed_cores
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.row_groups import Encoder, Shelf
from cudaprof.trace.writer import Process, ProcessWriter

# More threads would only wait for the one that puts their batches in order. Each holds about 50 MB.
_MOST_ENCODING_THREADS = 10
# Encoding a batch takes about this many times as long as reading it.
_ENCODERS_PER_READER = 3


def read_spools(
    paths: Sequence[Path],
    folder: Path,
    origin_ns: int,
    rank: int | None,
    progress: Progress,
    shelf: Shelf | None = None,
    symbols: Symbols | None = None,
) -> Manifest:
    """Writes the tables of one run into `folder`, with times that count from `origin_ns`.

    `rank` is the recorder's own rank. The processes get it unless the recorded command numbered several ranks.
    The `shelf` has what was encoded while the program ran. Without `symbols`, they are looked up.
    """
    paths = [path.absolute() for path in paths]
    if symbols is None:
        symbols = symbols_of(paths, progress)
    run = _Run(origin_ns, spool_ranks(paths, rank), clock_drifts(paths), symbols, _threads(paths), shelf)
    manifest, _ = read_parts(run.read_spool, paths, folder, progress)
    return replace(manifest, problems=(*manifest.problems, *dict.fromkeys(symbol_problems(run.symbols))))


def _threads(paths: Sequence[Path]) -> dict[Path, int]:
    """Shares the cores out among spools that are read at the same time, by their sizes."""
    sizes = {path: path.stat().st_size for path in paths}
    cores_per_byte = allowed_cores() / max(sum(sizes.values()), 1)
    return {path: min(max(round(size * cores_per_byte), 1), _MOST_ENCODING_THREADS) for path, size in sizes.items()}


def spool_process(spool: SpoolFile, header: SpoolHeader, origin_ns: int, rank: int | None) -> Process:
    return Process(
        host=spool.first_note("host"),
        pid=header.pid,
        start_ns=header.start_ns,
        origin_ns=origin_ns,
        program=spool.first_note("program"),
        rank=rank,
        recording_ns_per_call=recording_ns_per_call(spool.notes),
    )


@dataclass(frozen=True)
class _Run:
    """The facts about each spool that take the whole run to work out. Each worker that reads a spool gets a copy."""

    origin_ns: int
    ranks: Mapping[Path, int | None]
    # How far each spool's times are ahead of those of its host's first process.
    drifts_ns: Mapping[Path, int]
    symbols: Symbols
    threads: Mapping[Path, int]
    shelf: Shelf | None

    def read_spool(self, path: Path, part: int, folder: Path, progress: Progress) -> tuple[Manifest, None]:
        """Stores one spool and returns its manifest. The None is the further result that `read_parts` expects."""
        header = read_header(path)
        if header is None:
            return Manifest(problems=(NEVER_BEGUN,)), None
        with path.open("rb") as file, blaming(path):
            threads = self.threads[path]
            spool = SpoolFile(file, math.ceil(threads / _ENCODERS_PER_READER))
            process = spool_process(spool, header, self.origin_ns, self.ranks[path])
            if is_stall_pass(spool):
                return read_stall_pass(spool, header, path, ProcessWriter(folder, process, ()), part, progress), None
            with ProcessWriter(folder, process, spool_devices(spool), Encoder(threads, self.shelf)) as writer:
                frames = NodeFrames(spool, header, self.symbols)
                stacks = NodeStacks(spool, frames, writer.stacks)
                writer.add_rows("source_lines", frames.source_rows(writer.stacks.frames()))
                writer.add_rows("threads", thread_rows(spool))
                zero_ns = self.origin_ns + self.drifts_ns[path]
                events = SpoolEvents(spool, writer, stacks, zero_ns)
                memory = SpoolMemory(spool, stacks, zero_ns)
                samples = device_samples(spool, writer, zero_ns)
                counters = counter_tables(spool, writer, first_counter_set(part))
                for batches in (events.all(), memory.all(), samples, counters):
                    for table, columns in batches:
                        writer.add(table, columns)
                        progress.report("Storing the session", min(1, spool.bytes_read / spool.size))
                stored, gpus = writer.finish()
            problems = tuple(spool_problems(spool, header))
        return Manifest(processes=(stored,), devices=gpus, problems=problems), None
