import pytest
from allocating import GIB, MIB, AllocatingProgram
from lined import module

from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.history import history
from cudaprof.analysis.memory.overview import main_heap
from cudaprof.system.progress import Progress


def history_of(program, by=None, **options):
    trace = program.trace()
    return history(trace, main_heap(trace, Progress()), by, Progress(), **options)


def test_other_processes_change_while_the_heap_does_not():
    program = AllocatingProgram()
    block = program.malloc(GIB)
    for used_gib in (2, 9, 2):
        program.host(100_000)
        program.read_driver(used=used_gib * GIB, own=GIB)
    program.free(block)
    assert history_of(program).usage.other_processes_bytes.max() == 8 * GIB


@pytest.mark.parametrize(("layers", "peaks"), [(2, {"layers.0.mlp": 1, "layers.1.mlp": 1}), (30, {"layers.*.mlp": 30})])
def test_the_modules_of_many_layers_share_a_band(layers, peaks):
    program = AllocatingProgram()
    for layer in range(layers):
        with program.at(1, module(f"layers.{layer}.mlp")):
            program.tensor(MIB)
    for names in (None, list(peaks)):
        bands = history_of(program, MemoryGrouping.MODULE, names=names).bands
        assert {band.name: band.bytes.max() // MIB for band in bands} == peaks
