"""Turns the spool files of our own collector into tables."""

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
from cudaprof.readers.spool.header import read_header
from cudaprof.readers.spool.memory import SpoolMemory
from cudaprof.readers.spool.nodes import NodeStacks
from cudaprof.readers.spool.problems import NEVER_BEGUN, spool_problems
from cudaprof.readers.spool.ranks import spool_ranks
from cudaprof.readers.spool.records import SpoolFile
from cudaprof.readers.spool.stalls import is_stall_pass, read_stall_pass
from cudaprof.system.progress import Progress
from cudaprof.trace.manifest import Manifest
from cudaprof.trace.writer import Process, ProcessWriter


def read_spools(paths: Sequence[Path], folder: Path, origin_ns: int, rank: int | None, progress: Progress) -> Manifest:
    """Writes the tables of one run into `folder`, with times that count from `origin_ns`.

    `rank` is the recorder's own rank. The processes get it unless the recorded command numbered several ranks.
    """
    paths = [path.absolute() for path in paths]
    run = _Run(origin_ns, spool_ranks(paths, rank), clock_drifts(paths), symbols_of(paths, progress))
    manifest, _ = read_parts(run.read_spool, paths, folder, progress)
    return replace(manifest, problems=(*manifest.problems, *dict.fromkeys(symbol_problems(run.symbols))))


@dataclass(frozen=True)
class _Run:
    """The facts about each spool that take the whole run to work out. Each worker that reads a spool gets a copy."""

    origin_ns: int
    ranks: Mapping[Path, int | None]
    # How far each spool's times are ahead of those of its host's first process.
    drifts_ns: Mapping[Path, int]
    symbols: Symbols

    def read_spool(self, path: Path, part: int, folder: Path, progress: Progress) -> tuple[Manifest, None]:
        """Stores one spool and returns its manifest. The None is the further result that `read_parts` expects."""
        header = read_header(path)
        if header is None:
            return Manifest(problems=(NEVER_BEGUN,)), None
        with path.open("rb") as file, blaming(path):
            spool = SpoolFile(file)
            process = Process(
                host=spool.first_note("host"),
                pid=header.pid,
                start_ns=header.start_ns,
                origin_ns=self.origin_ns,
                program=spool.first_note("program"),
                rank=self.ranks[path],
                recording_ns_per_call=recording_ns_per_call(spool.notes),
            )
            if is_stall_pass(spool):
                return read_stall_pass(spool, header, path, ProcessWriter(folder, process, ()), part, progress), None
            with ProcessWriter(folder, process, spool_devices(spool)) as writer:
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
