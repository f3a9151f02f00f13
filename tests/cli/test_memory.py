import csv
import io
from functools import partial

import pytest
from allocating import GIB, MIB, AllocatingProgram, leaking, session_of, training
from support import FIXTURES, cudaprof_json
from support import cudaprof as run
from traces import user_line

import cudaprof

FILE = user_line(1).file
TEXTS = {1: "model.cuda()", 2: "x = load()", 3: "model(x).sum().backward()", 4: "optimizer.step()"}


@pytest.fixture
def leak():
    program = leaking()
    with program.at(7):
        program.fail(64 * MIB, "tensor")
    return session_of("leak", partial(program.stored, {8: "history.append(<b>)"}))


def test_the_json_has_the_promised_keys_and_the_api_agrees(leak):
    printed = cudaprof_json("memory", leak)
    assert (printed["peak_bytes"], printed["growth_bytes_per_step"]) == (8137 * MIB, 512 * MIB)
    first = printed["sites"][0]
    assert [first[key] for key in ("file", "line", "growth_bytes_per_step")] == [FILE, 8, 448 * MIB]
    assert sum(site["bytes"] for site in printed["sites"]) == printed["peak_bytes"]
    assert [printed["out_of_memory"][key] for key in ("requested_bytes", "file", "line")] == [64 * MIB, FILE, 7]
    memory = cudaprof.open(leak).memory()
    assert memory.sites.to_pylist() == printed["sites"]
    facts = printed.keys() - {"sites", "rows", "warnings"}
    assert {key: getattr(memory, key) for key in facts} == {key: printed[key] for key in facts}
    assert max(memory.history()["allocated_bytes"].to_pylist()) == memory.peak_bytes
    assert cudaprof.open(leak).memory(device=0, process=memory.pid).peak_bytes == memory.peak_bytes
    assert memory.table("category", at_ns=0).num_rows == 0


def test_any_moment_can_be_shown_in_any_grouping(leak):
    printed = run("memory", leak, "--at", "1000s", "--by", "category", "--format", "csv").stdout
    rows = {row["name"]: int(row["bytes"]) // MIB for row in csv.DictReader(io.StringIO(printed))}
    assert rows == {"activations": 12 * 448, "rest": 12 * 64, "optimiser state": 256, "parameters": 128}
    assert "  aten::linear" in run("memory", leak, "--flame").stdout


def test_the_findings_and_the_report_have_the_leak(leak):
    first = cudaprof_json("findings", leak)["findings"][0]
    assert [first[key] for key in ("code", "line", "stake_bytes", "stake_ns")] == ["memory_growth", 8, 512 * MIB, 0]
    page = cudaprof.open(leak).report(format="html")
    assert "the remedy frees 512 MiB a step" in page
    assert "history.append(&lt;b&gt;)" in page


def test_memory_may_run_out_before_anything_else_happens():
    program = AllocatingProgram()
    program.fail(900 * GIB)
    source = session_of("early", program.stored)
    assert "A request for 900 GiB failed" in run("memory", source).stdout
    assert "Memory ran out" in cudaprof.open(source).report()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--at", "soon"), '"soon" is no time'),
        (("--flame", "--by", "line"), "only one of"),
        (("--pinned",), "No pinned memory was allocated."),
    ],
)
def test_what_cannot_be_shown_is_an_error_that_says_why(leak, arguments, cause):
    done = run("memory", leak, *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_a_session_without_allocations_says_how_to_get_them():
    assert "profile_memory=True" in run("memory", FIXTURES / "rank0.json.gz").stderr


def test_a_comparison_has_the_peaks_by_line_and_a_gate():
    base = session_of("base", partial(training().stored, TEXTS))
    moved = {line + 10: text for line, text in TEXTS.items()}
    new = session_of("new", partial(training(activation_bytes=2 * GIB, first_line=11).stored, moved))
    printed = cudaprof_json("compare", base, new)
    assert printed["peak_bytes"] == {"base": 2505 * MIB, "new": 4553 * MIB}
    changes = [(row["line"], row["base_site"], row["change_bytes"]) for row in printed["peak_lines"]]
    assert changes[:2] == [(13, "train.py:3", 2 * GIB), (11, "train.py:1", 0)]
    done = run("compare", base, new, "--fail-above-memory", "80%")
    assert (done.returncode, "from 2.45 GiB to 4.45 GiB (+81.8%)" in done.stdout) == (1, True)
    assert cudaprof.compare(base, new).passes_memory(82)
    assert cudaprof.compare(new, base).passes_memory(0)


def test_the_gate_fails_if_it_cannot_tell():
    base = session_of("base", training().stored)
    without = training()
    del without.tables["allocations"]
    compared = cudaprof.compare(base, session_of("without", without.stored))
    assert compared.peak_bytes == {"base": 2505 * MIB, "new": None}
    assert not compared.passes_memory(1000)
    failing = training()
    failing.fail(GIB, "tensor")
    assert not cudaprof.compare(base, session_of("failing", failing.stored)).passes_memory(1000)


@pytest.mark.parametrize("work", [[], ["launch:k", "sync"]])
def test_record_explains_an_error_whether_or_not_any_work_ran(scripted, work):
    said = run("record", "--", scripted, "init", "allocate:device:64:1024", *work, "allocate:device:0:4096").stderr
    assert "Memory peaks at 1.00 KiB" in said
    assert "A request for 4.00 KiB" in said


def test_other_commands_point_here_from_a_session_with_nothing_but_allocations():
    program = AllocatingProgram()
    program.tensor(GIB)
    source = session_of("snapshot", program.stored)
    for command in ("summary", "code", "gaps", "findings"):
        assert "`cudaprof memory` shows them" in run(command, source).stderr
