"""Logs of ptxas that are cut, mixed, labelled or saved in another encoding."""

import json
from itertools import chain

import pytest
from logs import written
from support import cudaprof as run

from cudaprof.compiler.analyzing import analyze
from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.compiler.lens import lenses
from cudaprof.errors import CudaprofError
from cudaprof.reports.kernels import gate_failures, lens_record
from cudaprof.system.progress import Progress


def report(name, registers, spills):
    return [
        f"ptxas info    : Compiling entry function '{name}' for 'sm_90'\n",
        f"ptxas info    : Function properties for {name}\n",
        f"    {2 * spills} bytes stack frame, {spills} bytes spill stores, {spills} bytes spill loads\n",
        f"ptxas info    : Used {registers} registers, used 1 barriers, 2048 bytes smem\n",
    ]


HEAVY = report("heavy", 255, 400)
LIGHT = report("light", 8, 0)
RIGHT = {"heavy": (255, 2048, 400), "light": (8, 2048, 0)}


def kernels_of(content):
    return analyze(written(content), BuildSettings(), Progress()).kernels


def records(content):
    return [lens_record(lens, with_runtime=False) for lens in lenses(kernels_of(content), None, 0)]


def spill_failures(content):
    return list(gate_failures(lenses(kernels_of(content), None, 0), on_spills=True, least_percent=None))


def figures(kernels):
    return {kernel["name"]: (kernel["registers"], kernel["shared_bytes"], kernel["spill_bytes"]) for kernel in kernels}


def test_a_cut_log_that_shows_spills_fails_the_gate():
    done = run("analyze", written("".join(LIGHT + HEAVY[:3])), "--fail-on-spills", "--format=json")
    assert (done.returncode, "heavy (sm_90) spills 400 bytes" in done.stderr) == (1, True)
    assert figures(json.loads(done.stdout)["kernels"]) == {"light": RIGHT["light"], "heavy": (None, None, 400)}


def test_wherever_a_report_is_cut_the_gate_fails_and_no_figure_is_wrong():
    whole = "".join(LIGHT + HEAVY)
    for end in range(whole.index(" 'heavy'"), len(whole)):
        assert spill_failures(whole[:end]), whole[:end]
        assert {kernel.registers for kernel in kernels_of(whole[:end])} <= {8, 255, None}


@pytest.mark.parametrize("lines", [HEAVY[1:], HEAVY[2:], HEAVY[2:3]], ids=["name", "frame", "only frame"])
def test_spills_before_the_first_whole_report_fail_the_gate(lines):
    (failure,) = spill_failures("".join(lines + LIGHT))
    assert "spills 400 bytes" in failure


def test_a_warning_of_spills_alone_fails_the_gate():
    warning = "ptxas warning : Registers are spilled to local memory in function 'k', 24 bytes spill stores\n"
    assert spill_failures("".join([warning, *LIGHT])) == ["k (unknown) spills 24 bytes."]


def test_mixed_reports_give_no_kernel_another_s_registers():
    mixed = [*HEAVY[:3], LIGHT[0], HEAVY[3], *LIGHT[1:]]
    with pytest.raises(CudaprofError, match="cannot be told apart"):
        records("".join(mixed))
    assert figures(records("".join(mixed + report("later", 20, 0)))) == {
        "heavy": (None, None, 400),
        "light": (None, None, None),
        "later": (20, 2048, 0),
    }


def test_the_labels_of_jobs_tell_their_reports_apart():
    in_turns = chain(*zip((f"1>{line}" for line in HEAVY), (f"2>{line}" for line in LIGHT), strict=True))
    assert figures(records("".join(in_turns))) == RIGHT


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_log_in_another_encoding_reads_alike(encoding):
    assert figures(records("".join(["Größe.cu\n", *HEAVY, *LIGHT]).replace("\n", "\r\n").encode(encoding))) == RIGHT


def test_a_log_from_a_pipe_keeps_its_first_report():
    assert run("analyze", "/dev/stdin", "--fail-on-spills", input="".join(HEAVY + LIGHT * 60)).returncode == 1
