import json
from pathlib import Path

import pytest
from support import CORPUS, cudaprof, cudaprof_json, needs_corpus, query, show
from traces import job

import cudaprof as api
from cudaprof.analysis.ranks.table import find_ranks
from cudaprof.reports import ranks as reports
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress


def ranks_of(folder):
    return find_ranks(api.open(folder)._opened.trace, NameStyle.FULL, Progress())


def test_the_straggler_and_its_kernel_are_named():
    found = cudaprof_json("ranks", job("job", slow=2))
    keys = "compute_ns", "communication_ns", "exposed_communication_ns", "idle_ns"
    assert [[row[key] // 1000 for key in keys] for row in found["ranks"][1:3]] == [
        [960, 716, 636, 4],
        [1360, 316, 236, 4],
    ]
    slow = found["straggler"]
    assert (slow["rank"], slow["cause"], slow["lag_ns"]) == (2, "compute", 400_000)
    assert [(kernel["name"], kernel["excess_ns"]) for kernel in slow["kernels"]] == [("gemm", 400_000)]
    assert "The straggler is rank 2: it computes for 400 µs longer" in cudaprof("ranks", "job").stdout
    within = cudaprof_json("ranks", "job", "--span", "..400us")
    assert (within["span_ns"], within["straggler"]["lag_ns"]) == (400_000, 100_000)


def test_a_rank_that_starts_late_is_the_straggler_by_its_idle_time():
    slow = ranks_of(job("job", late=1)).straggler
    assert (slow.member.rank, slow.cause, slow.lag_ns) == (1, "idle", 320_000)


@pytest.mark.parametrize(("count", "words"), [(4, "No straggler stands out among the 4 ranks."), (1, reports.NO_RANKS)])
def test_equal_ranks_have_no_straggler(count, words):
    assert reports.verdict(ranks_of(job("job", count))) == words


def test_clocks_are_aligned_on_collectives_and_the_error_is_shown():
    ranks = ranks_of(job("job", ahead_us={1: 5000, 3: -700}))
    assert (ranks.span_ns // 2000, ranks.straggler, ranks.unaligned, ranks.clock_error_ns) == (600, None, 0, 2000)
    assert reports.clocks(ranks) == "Clocks are matched on collectives, whose ends agree within 2.00 µs."
    firsts = query(api.open("job"), "SELECT min(start_ns) FROM kernels GROUP BY process")
    assert max(firsts)[0] - min(firsts)[0] <= 1000


def test_a_broadcast_aligns_nothing():
    ranks = ranks_of(job("job", 2, ahead_us={1: 5000}, collective="ncclDevKernel_Broadcast"))
    assert (ranks.span_ns // 1000, ranks.straggler, ranks.unaligned) == (1200, None, 1)
    assert "their error is unknown" in reports.clocks(ranks)


@pytest.mark.parametrize("slow", [(3, 6), (4, 5, 6, 7), (3, 4, 5, 6, 7)])
def test_every_slow_rank_is_named(slow):
    job("job", 8, slow=0)
    for rank in slow:
        Path(f"job/rank{rank}.json").write_text(Path("job/rank0.json").read_text().replace(": 0}", f": {rank}}}", 1))
    Path("job/rank0.json").unlink()
    found = ranks_of("job").straggler
    assert ([member.rank for member in (found.member, *found.also)], found.lag_ns) == (list(slow), 400_000)


def test_ranks_without_work_or_without_a_file_are_told():
    empty = {"schemaVersion": 1, "distributedInfo": {"rank": 2, "world_size": 16}, "traceEvents": []}
    (job("job") / "rank2.json").write_text(json.dumps(empty))
    ranks = ranks_of("job")
    assert reports.verdict(ranks).endswith("among the 4 ranks. No GPU work at all: rank 2.")
    assert ranks.table.records()[2]["idle_ns"] == ranks.span_ns
    assert "The folder holds only 4 of the job's 16 ranks." in api.open("job").warnings


def test_the_window_shows_the_straggler_first(qtbot, open_window):
    window = open_window(str(job("job", slow=2)))
    figure = show(qtbot, window, "ranks-plot").figure
    assert figure.titles == ["Rank 2", "Rank 0", "Rank 1", "Rank 3"]
    assert not window.grab().isNull()


@needs_corpus
def test_the_processes_of_one_report_share_a_clock():
    ranks = ranks_of(CORPUS / "nsys/2026.2-2gpu-nccl.sqlite")
    assert (len(ranks.members), ranks.clocks) == (2, 1)


def test_deep_eps_kernels_are_communication():
    ranks = ranks_of(job("job", slow=2, collective="void deep_ep::internode::combine<false, 8>(int4*)"))
    assert [row["communication_ns"] // 1000 for row in ranks.table.records()[1:3]] == [716, 316]
    assert ranks.straggler.member.rank == 2
