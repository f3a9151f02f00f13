from types import SimpleNamespace

import pytest

from cudaprof.analysis.stalls.diagnoses import diagnose_lines
from cudaprof.analysis.stalls.results import (
    Cost,
    Counts,
    InstructionStalls,
    KernelStalls,
    LineStalls,
    SourceLine,
    total_cost,
)

SCATTERED = Counts(sectors=800, wasted_sectors=700)


def kernel(*rows, file="a.cu", text=None, mean_ns=100):
    """Makes a kernel with one instruction on each line, from its SASS, its shares by reason and its counts."""
    lines = []
    for number, (sass, shares, counts) in enumerate(rows, 1):
        place = SourceLine(file, number)
        cost = Cost(shares, shares, counts)
        instruction = InstructionStalls("k", 16 * number, sass, None, place, None, False, cost, ())
        lines.append(LineStalls(place, text, cost, (instruction,)))
    instructions = tuple(line.instructions[0] for line in lines)
    return KernelStalls(
        SimpleNamespace(mean_ns=mean_ns), total_cost(line.cost for line in lines), tuple(lines), instructions
    )


def test_a_scattered_store_is_named_with_the_load_and_the_saving_covers_both():
    stalls = kernel(
        ("LDG.E R2", {"long_scoreboard": 58}, SCATTERED),
        ("STG.E [R4]", {}, SCATTERED),
        ("EXIT", {"drain": 27, "short_scoreboard": 15}, Counts()),
    )
    (found,) = diagnose_lines(stalls)
    assert (found.line.place.line, found.diagnosis.share) == (1, pytest.approx(7 / 8))
    assert found.diagnosis.evidence.endswith("The same fault is on a.cu:2")


@pytest.mark.parametrize(("sass", "codes"), [("HGMMA.64x128x16 R24", []), ("HFMA2.MMA R9", ["barrier"])])
def test_the_barriers_of_a_matrix_product_are_no_fault(sass, codes):
    stalls = kernel(("BAR.SYNC 0x0", {"barrier": 40}, None), (sass, {"dispatch_stall": 60}, None))
    assert [found.diagnosis.code for found in diagnose_lines(stalls)] == codes


@pytest.mark.parametrize(("text", "word"), [("x = tl.load(p)", "contiguous"), ("y[i, j] = x[i, j]", "threadIdx.x")])
def test_the_remedy_in_a_python_file_fits_its_language(text, word):
    (found,) = diagnose_lines(kernel(("LDG.E R2", {"long_scoreboard": 100}, SCATTERED), file="a.py", text=text))
    assert word in found.diagnosis.remedy


def test_a_line_that_both_waits_and_works_has_the_reason_of_its_share():
    assert Cost({"math_pipe_throttle": 34}, {"long_scoreboard": 68}).reason == "math_pipe_throttle"
    assert Cost({"selected": 0.1}, {"long_scoreboard": 68}).reason == "long_scoreboard"


@pytest.mark.parametrize(
    ("sass", "kind"),
    [
        ("MUFU.RCP R0, R3", "divisions"),
        ("CALL.REL.NOINC `($__internal_0_$__cuda_sm20_rem_u64)", "divisions"),
        ("MUFU.EX2 R0, R3", "functions such as exp and sin"),
    ],
)
def test_a_division_is_not_called_a_function_such_as_exp(sass, kind):
    (found,) = diagnose_lines(kernel((sass, {"mio_throttle": 100}, None)))
    assert str(found) == f"a.cu:1 spends 100% of the kernel's samples in {kind}."


def test_a_chase_of_pointers_is_bound_by_latency_and_not_by_its_layout():
    assert diagnose_lines(kernel(("LDG.E R2", {"long_scoreboard": 100}, SCATTERED), mean_ns=100_000)) == []
