"""NVIDIA's names for the hardware metrics that cudaprof reads, and the sets in which it records them."""

from dataclasses import dataclass, replace

_OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
PEAK_RATE = ".peak_sustained_elapsed.per_second"

DURATION = "gpu__time_duration.sum"
SM_THROUGHPUT = "sm__throughput" + _OF_PEAK
MEMORY_THROUGHPUT = "gpu__compute_memory_throughput" + _OF_PEAK
OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"
DRAM_RATE = "dram__bytes.sum.per_second"
DRAM_PEAK = "dram__bytes.sum" + PEAK_RATE
L1_HITS = "l1tex__t_sector_hit_rate.pct"
L2_HITS = "lts__t_sector_hit_rate.pct"
# Of global loads, and of global stores.
SECTORS = tuple(f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st"))
REQUESTS = tuple(f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st"))
USED_BYTES = "smsp__sass_data_bytes_mem_global.sum"
MOVED_SECTORS = "smsp__sass_sectors_mem_global.sum"
SECTOR_BYTES = 32
BANK_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
SHARED_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
ACTIVE_THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"


@dataclass(frozen=True)
class Pipe:
    """A kind of arithmetic. `operations` and `peaks` say how many of them each metric's unit is.

    GPUs name them differently. The operations that one has are summed, and the first peak that it has counts.
    """

    title: str
    operations: dict[str, int]
    peaks: dict[str, int]
    least_share: float = 0


def _scalar(title: str, letter: str, lanes: int = 1) -> Pipe:
    fma, add, mul = (f"smsp__sass_thread_inst_executed_op_{letter}{op}_pred_on.sum" for op in ("fma", "add", "mul"))
    return Pipe(title, {fma: 2 * lanes, add: lanes, mul: lanes}, {fma + PEAK_RATE: 2 * lanes})


def _tensor(title: str, *types: str) -> Pipe:
    """The peak is that of dense matrices."""
    ways = ("", "op_hgmma_", "op_utchmma_", "op_hmma_")
    dense = [f"{way}src_{each}_sparsity_off" for way in ways for each in types] if title != "FP64" else ["src_fp64"]
    return Pipe(
        f"{title} tensor",
        {f"sm__ops_path_tensor_src_{each}.sum": 1 for each in types},
        {f"sm__ops_path_tensor_{path}.sum{PEAK_RATE}": 1 for path in dense},
    )


PIPES = (
    _scalar("FP32", "f"),
    _scalar("FP64", "d"),
    # The compiler also loads constants with a half-precision multiply-add, which is no arithmetic of the user's.
    replace(_scalar("FP16", "h", lanes=2), least_share=0.03),
    _tensor("BF16", "bf16_dst_fp32"),
    _tensor("FP16", "fp16", "fp16_dst_fp16", "fp16_dst_fp32"),
    _tensor("TF32", "tf32_dst_fp32"),
    _tensor("FP8", "fp8", "fp8_dst_fp16", "fp8_dst_fp32"),
    _tensor("FP64", "fp64"),
)

_BASIC = (SM_THROUGHPUT, MEMORY_THROUGHPUT, OCCUPANCY, DRAM_RATE)
_MEMORY = (*_BASIC, L1_HITS, L2_HITS, *SECTORS, *REQUESTS, USED_BYTES, MOVED_SECTORS, BANK_CONFLICTS, SHARED_WAVEFRONTS)
_ARITHMETIC = tuple(metric for pipe in PIPES for metric in (*pipe.operations, *pipe.peaks))
SETS = {"basic": _BASIC, "memory": _MEMORY, "full": (*_MEMORY, ACTIVE_THREADS, DURATION, DRAM_PEAK, *_ARITHMETIC)}
