"""The set `full`, on the metrics that nine chips really have. CUPTI 13.5's libnvperf_host listed them."""

import re
from collections import defaultdict
from pathlib import Path

import pytest
from support import FIXTURES
from traces import HOPPER

from cudaprof.analysis.counters.diagnoses import diagnose
from cudaprof.analysis.counters.roofline import roofline, why_no_roofline
from cudaprof.analysis.summary.counted_kernels import counted_rows
from cudaprof.analysis.summary.tables import kernel_table
from cudaprof.hardware import metrics as m
from cudaprof.hardware.metrics import PIPES
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace
from cudaprof.trace.writer import Process, ProcessWriter

CHIPS = defaultdict(set)
for line in (FIXTURES / "chip-metrics.txt").read_text().splitlines():
    CHIPS[line.split()[0]].add(line.split()[1])
# The lists hold only these families. Every chip has the rest of the set.
LISTED = re.compile(r"dram__bytes\.|sm__ops_path_tensor|smsp__sass_thread_inst_executed_op")
TENSOR_TOTAL = re.compile(r"sm__ops_path_tensor_src_((?!.*sparsity).*)")
FFMA = "smsp__sass_thread_inst_executed_op_ffma_pred_on"
SECONDS = 1e-3
FAST_PEAK = 1000e12


def base(metric):
    return metric.partition(".")[0]


def peak_of(metric):
    """Only the instruction that is fastest on its chip, with dense matrices, has FAST_PEAK."""
    if "ops_path" not in metric:
        return 3e12 if "dram" in metric else 30e12
    return FAST_PEAK / 2 if "op_hmma" in metric else FAST_PEAK


def counted_on(chip, done, without=(), tensor_percent=0):
    """A trace of one kernel that does 67 GFLOP/s in FP32 and, each second, what `done` says."""
    done = {FFMA: 67e9 / 2} | done
    values = {}
    for metric in m.SETS["full"]:
        if (base(metric) in CHIPS[chip] or not LISTED.match(metric)) and not any(part in metric for part in without):
            values[metric] = peak_of(metric) if m.PEAK_RATE in metric else done.get(base(metric), 0) * SECONDS
    known = {m.DURATION: SECONDS * 1e9, m.DRAM_RATE: 1e12, "sm__pipe_tensor_cycles_active": tensor_percent}
    values = {metric: known.get(metric, known.get(base(metric), value)) for metric, value in values.items()}
    with ProcessWriter(Path("trace"), Process("host", 1, 0, 0), [HOPPER]) as writer:
        kernel = {"name_id": writer.kernel_name("k"), "start_ns": 0, "end_ns": 1000, "device": 0, "counter_set": 1}
        writer.add_rows("kernels", [kernel], ["counter_set"])
        writer.add_rows("counters", [{"counter_set": 1, "counter": k, "unit": "", "value": values[k]} for k in values])
        return Trace(Path("trace"), [writer.finish()[0]])


def arithmetic(trace):
    (row,) = kernel_table(trace, NameStyle.FULL, Progress()).records()
    return row.get("arithmetic"), row.get("flops_per_s")


def tensor_totals(integers):
    matches = ((chip, TENSOR_TOTAL.fullmatch(name)) for chip in CHIPS for name in sorted(CHIPS[chip]))
    return [(chip, match[0]) for chip, match in matches if match and match[1].startswith("int") == integers]


def test_every_metric_of_the_set_is_on_some_chip():
    assert {base(metric) for metric in m.SETS["full"] if LISTED.match(metric)} <= set().union(*CHIPS.values())


@pytest.mark.parametrize(("chip", "metric"), tensor_totals(integers=False))
def test_every_kind_of_tensor_work_has_its_rate_and_its_roof(chip, metric):
    trace = counted_on(chip, {metric: 500e12}, tensor_percent=50)
    title, rate = arithmetic(trace)
    assert (title.endswith(" tensor"), rate) == (True, pytest.approx(500e12))
    assert title.split()[0].split("/")[0].lower() in metric
    if "dram__bytes" in CHIPS[chip]:
        only_older_instruction = chip == "GB202" and title in ("BF16 tensor", "FP16 tensor", "TF32 tensor")
        peak = FAST_PEAK / 2 if only_older_instruction else FAST_PEAK
        assert roofline(trace, counted_rows(trace, NameStyle.FULL, Progress()), Progress()).peaks == {title: peak}


@pytest.mark.parametrize("chip", CHIPS)
def test_scalar_work_is_scalar(chip):
    assert arithmetic(counted_on(chip, {})) == ("FP32", pytest.approx(67e9))


@pytest.mark.parametrize("chip", ["GB100", "GB110"])
def test_paired_fp32_instructions_count(chip):
    trace = counted_on(chip, {FFMA.replace("ffma", "ffma2"): 10e12})
    assert arithmetic(trace) == ("FP32", pytest.approx(40e12 + 67e9))


@pytest.mark.parametrize(("chip", "metric"), tensor_totals(integers=True))
def test_a_product_of_integers_has_no_floating_point_rate(chip, metric):
    assert arithmetic(counted_on(chip, {metric: 500e12}, tensor_percent=50)) == (None, None)


def test_tensor_work_of_an_unknown_kind_is_not_shown_as_scalar():
    assert arithmetic(counted_on("GB100", {}, tensor_percent=50)) == (None, None)


@pytest.mark.parametrize(
    ("chip", "without"),
    [("TU104", "fp16_bf16"), ("GB100", "fp4"), ("GB110", "fp4"), ("GB202", "fp4"), ("GH100", "ops_path")],
)
def test_a_session_that_lacks_some_tensor_counters_claims_no_scalar_rate(chip, without):
    assert arithmetic(counted_on(chip, {}, without=[without, "tensor_cycles"])) == (None, None)


@pytest.mark.parametrize(("done", "without"), [({}, "fadd"), ({"sm__ops_path_tensor_src_fp8": 500e12}, "sparsity")])
def test_a_missing_term_or_peak_is_not_taken_for_zero(done, without):
    assert arithmetic(counted_on("GH100", done, without=[without])) == (None, None)


@pytest.mark.parametrize("chip", ["GA10B", "GB20B"])
def test_a_chip_that_does_not_count_dram_traffic_has_rates_but_no_roofline(chip):
    trace = counted_on(chip, {})
    assert {"flops_per_byte", "dram_bytes_per_s"}.isdisjoint(
        kernel_table(trace, NameStyle.FULL, Progress()).records()[0]
    )
    assert roofline(trace, counted_rows(trace, NameStyle.FULL, Progress()), Progress()) is None
    assert "this GPU does not count" in why_no_roofline(trace, Progress())


def test_a_fault_keeps_its_stake_where_the_throughputs_are_unknown():
    (fault,) = diagnose({"bank_conflict_percent": 50})
    assert fault.share == 0.5


def test_a_name_identifies_one_pipe():
    assert len({pipe.name for pipe in PIPES}) == len(PIPES)
