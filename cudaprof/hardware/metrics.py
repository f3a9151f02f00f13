"""NVIDIA's names for the hardware metrics that cudaprof reads, and the sets in which it records them."""

from dataclasses import dataclass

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
SECTOR_USE = tuple(f"smsp__sass_average_data_bytes_per_sector_mem_global_op_{op}.pct" for op in ("ld", "st"))
BANK_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
SHARED_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
ACTIVE_THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"


@dataclass(frozen=True)
class Pipe:
    """A kind of arithmetic. `operations` says how many of them each metric's unit is. The first metric has the peak."""

    title: str
    operations: dict[str, int]

    @property
    def peak(self) -> tuple[str, int]:
        metric, operations = next(iter(self.operations.items()))
        return metric + PEAK_RATE, operations


def _scalar(title: str, letter: str, lanes: int = 1) -> Pipe:
    each = {"fma": 2 * lanes, "add": lanes, "mul": lanes}
    return Pipe(title, {f"smsp__sass_thread_inst_executed_op_{letter}{op}_pred_on.sum": n for op, n in each.items()})


def _tensor(title: str, *paths: str) -> Pipe:
    return Pipe(f"{title} tensor", {f"sm__ops_path_tensor_src_{path}.sum": 1 for path in paths})


PIPES = (
    _scalar("FP32", "f"),
    _scalar("FP64", "d"),
    _scalar("FP16", "h", lanes=2),
    _tensor("BF16", "bf16_dst_fp32_sparsity_off"),
    _tensor("FP16", "fp16_dst_fp32_sparsity_off", "fp16_dst_fp16_sparsity_off"),
    _tensor("TF32", "tf32_dst_fp32_sparsity_off"),
    _tensor("FP8", "fp8_sparsity_off"),
    _tensor("FP64", "fp64"),
)

_BASIC = (SM_THROUGHPUT, MEMORY_THROUGHPUT, OCCUPANCY, DRAM_RATE)
_MEMORY = (*_BASIC, L1_HITS, L2_HITS, *SECTORS, *REQUESTS, *SECTOR_USE, BANK_CONFLICTS, SHARED_WAVEFRONTS)
_ARITHMETIC = tuple(metric for pipe in PIPES for metric in (*pipe.operations, pipe.peak[0]))
SETS = {"basic": _BASIC, "memory": _MEMORY, "full": (*_MEMORY, ACTIVE_THREADS, DURATION, DRAM_PEAK, *_ARITHMETIC)}
