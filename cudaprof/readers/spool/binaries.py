"""Finds the binaries that the native stacks of a run's spools lie in, and has their addresses looked up.

The spools of another host are looked up there when they are fetched. The answers are kept in a file beside them.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from cudaprof.readers.destination import blaming
from cudaprof.readers.spool.header import SpoolHeader, read_header
from cudaprof.readers.spool.records import NodeKind, RecordKind, SpoolFile
from cudaprof.symbols.lookup import Binary, BinarySymbols, look_up
from cudaprof.symbols.owners import is_platform, is_recorder
from cudaprof.symbols.shell import Shell
from cudaprof.system.files import write_durably
from cudaprof.system.progress import Progress
from cudaprof.system.remote.ssh import Host
from cudaprof.trace.manifest import Problem

SYMBOLS_FILE = "cudaprof-symbols.json"
Symbols = Mapping[Binary, BinarySymbols]


def binary_of(spool: SpoolFile, header: SpoolHeader, path: str, build_id: str | None) -> Binary:
    """Returns a binary of the spool's process. Without a build id, the process's host and start tell which it was."""
    if build_id:
        return Binary(path, build_id)
    return Binary(path, "", spool.first_note("host"), header.start_ns)


def symbols_of(spools: Sequence[Path], progress: Progress) -> Symbols:
    """Returns what is known of the addresses in these spools, which share a folder."""
    if not spools:
        return {}
    return _saved_or_looked_up(spools, Shell(None, progress), copies=spools[0].parent)


def symbols_so_far(spool: SpoolFile, header: SpoolHeader, earlier: Symbols) -> dict[Binary, BinarySymbols]:
    """Returns what is known of the addresses in a spool that still grows. `earlier` is what the last call returned."""
    addresses = defaultdict(set)
    for binary, address in _native_addresses(spool, header):
        addresses[binary].add(address)
    symbols = dict(earlier)
    for binary, wanted in addresses.items():
        known = symbols.get(binary)
        if not known or not (known.problem or wanted.issubset(known.places)):
            symbols[binary] = look_up(binary, wanted, Shell(None, Progress()), None)
    return symbols


def fetch_symbols(spools: Sequence[Path], host: Host, progress: Progress) -> None:
    """Looks up, on their host, the addresses of spools that were copied from there into one folder."""
    if not spools:
        return
    symbols = _saved_or_looked_up(spools, Shell(host, progress), copies=None)
    if symbols:
        write_durably(spools[0].with_name(SYMBOLS_FILE), msgspec.json.encode(list(symbols.values())))


def symbol_problems(symbols: Symbols) -> Iterator[Problem]:
    """Gives a warning for each binary that could not be read, and for each program that is stripped."""
    for binary, known in symbols.items():
        # Libraries are often others' and stripped, which is no loss.
        is_program = ".so" not in binary.name
        if known.problem:
            yield known.problem
        elif is_program and not any(known.places.values()):
            message = f"{binary.path} is stripped, so its stacks have only addresses. For lines, build it with -g."
            yield Problem("stripped", message)


def _saved_or_looked_up(spools: Sequence[Path], shell: Shell, copies: Path | None) -> Symbols:
    """Takes what it can from the file beside the spools, and looks up the rest."""
    saved = _read_saved(spools[0].with_name(SYMBOLS_FILE))
    symbols = {}
    for binary, addresses in _addresses_in(spools).items():
        earlier = saved.get(binary)
        if earlier and not earlier.problem and addresses.issubset(earlier.places):
            symbols[binary] = earlier
            continue
        shell.progress.report(f"Finding the lines in {binary.name}")
        known = look_up(binary, addresses, shell, copies)
        has_failed_here = known.problem is not None and shell.host is None
        if has_failed_here and earlier and earlier.problem:
            # It failed before on the host where the binary ran, and the reason there says more.
            known = replace(known, problem=earlier.problem)
        symbols[binary] = known
    return symbols


def _read_saved(path: Path) -> Symbols:
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=list[BinarySymbols])
    except (OSError, ValueError):
        return {}
    return {known.binary: known for known in saved}


def _addresses_in(paths: Sequence[Path]) -> dict[Binary, set[int]]:
    addresses = defaultdict(set)
    for path in paths:
        if header := read_header(path):
            with path.open("rb") as file, blaming(path):
                for binary, address in _native_addresses(SpoolFile(file), header):
                    addresses[binary].add(address)
    return addresses


def _native_addresses(spool: SpoolFile, header: SpoolHeader) -> Iterator[tuple[Binary, int]]:
    """Gives the addresses that may be the user's, each with its binary."""
    nodes = spool.all(RecordKind.NODE)
    native = nodes[nodes["kind"] == NodeKind.NATIVE]
    # A native node's name is its binary's path, its detail is the build id or 0, and its place is the address.
    for name, detail, address in sorted(set(native[["name", "detail", "place"]].tolist())):
        path = spool.known_name(name)
        build_id = spool.known_name(detail)
        is_build_id_lost = detail != 0 and build_id is None
        if path is None or is_build_id_lost:
            continue
        is_file = path.startswith("/") and "\0" not in path
        if is_file and not is_platform(path) and not is_recorder(path):
            yield binary_of(spool, header, path, build_id), address
