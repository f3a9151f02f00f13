from pathlib import Path
from types import SimpleNamespace

from cudaprof.readers.spool import clocks

HOUR_NS = 3600 * 10**9


def test_processes_after_a_restart_are_put_on_a_clock_of_their_own(monkeypatch):
    offsets_ns = [1000, 1007, HOUR_NS, HOUR_NS + 30]
    paths = [Path(str(number)) for number in range(len(offsets_ns))]
    for path, offset_ns in zip(paths, offsets_ns, strict=True):
        path.write_text(str(offset_ns))

    def header_of(path):
        return SimpleNamespace(has_other_clock=True, start_ns=int(path.name))

    def spool_in(file):
        return SimpleNamespace(notes={"clock_offset": [file.read()], "host": ["laptop"]})

    monkeypatch.setattr(clocks, "read_header", header_of)
    monkeypatch.setattr(clocks, "SpoolFile", spool_in)
    assert list(clocks.clock_drifts(paths).values()) == [0, 7, 0, 30]
