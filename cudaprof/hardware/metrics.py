"""NVIDIA's names for the hardware metrics that cudaprof reads, and the sets in which it records them."""

from collections.abc import Sequence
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
# Each of these two is a pair: the metric for global loads, and that for global stores.
SECTORS = tuple(f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st"))
REQUESTS = tuple(f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum" for op in ("ld", "st"))
USED_BYTES = "smsp__sass_data_bytes_mem_global.sum"
MOVED_SECTORS = "smsp__sass_sectors_mem_global.sum"
SECTOR_BYTES = 32
BANK_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"
SHARED_WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
ACTIVE_THREADS = "smsp__thread_inst_executed_per_inst_executed.ratio"
TENSOR_ACTIVE = "sm__pipe_tensor_cycles_active" + _OF_PEAK
# How busy each level of the memory system is. `MEMORY_THROUGHPUT` is about the highest of them.
L1_THROUGHPUT = "l1tex__throughput" + _OF_PEAK
L2_THROUGHPUT = "lts__throughput" + _OF_PEAK
DRAM_THROUGHPUT = "gpu__dram_throughput" + _OF_PEAK
# The bytes that threads read and write in shared memory, and in local memory, which holds spills and the stack.
SHARED_BYTES = "smsp__sass_data_bytes_mem_shared.sum"
LOCAL_BYTES = "smsp__sass_data_bytes_mem_local.sum"
# Each of these two is a pair: what the level above reads from this one, and what it writes.
L2_SECTORS = tuple(f"lts__t_sectors_srcunit_tex_op_{op}.sum" for op in ("read", "write"))
DRAM_BYTES = ("dram__bytes_read.sum", "dram__bytes_write.sum")


@dataclass(frozen=True)
class Pipe:
    """A kind of arithmetic, and the metrics that count it.

    `operations` and `peaks` map each metric to the number of operations that one count of it stands for.
    GPUs differ in the metrics that they have. Whichever `operations` a GPU has are summed, and the sum is unknown if
    a `required` metric is absent. The first of the `peaks` that the GPU has gives the roof, which is the highest rate
    that the pipe can reach. A pipe that reaches less than `least_share` of its roof is ignored.
    """

    # Identifies the pipe. Scripts read this name in a kernel's column `arithmetic`.
    name: str
    operations: dict[str, int]
    peaks: dict[str, int]
    is_tensor: bool = False
    required: tuple[str, ...] = ()
    least_share: float = 0


def _instruction(name: str) -> str:
    return f"smsp__sass_thread_inst_executed_op_{name}_pred_on.sum"


def _scalar(name: str, letter: str, lanes: int = 1) -> Pipe:
    """Describes an ordinary pipe, whose instructions begin with `letter` and work on `lanes` values at once."""
    fma = _instruction(f"{letter}fma")
    add = _instruction(f"{letter}add")
    mul = _instruction(f"{letter}mul")
    # A multiply-add is two operations.
    operations = {fma: 2 * lanes, add: lanes, mul: lanes}
    return Pipe(name, operations, peaks={fma + PEAK_RATE: 2 * lanes}, required=tuple(operations))


def _tensor_operations(types: str) -> str:
    return f"sm__ops_path_tensor_src_{types}.sum"


def _tensor(name: str, types: Sequence[str], peak_paths: Sequence[str]) -> Pipe:
    """Describes the tensor cores' work on these types of operands.

    A path is the part of a metric's name that says which instruction works on which types.
    """
    return Pipe(
        name=f"{name} tensor",
        operations=dict.fromkeys(map(_tensor_operations, types), 1),
        peaks={f"sm__ops_path_tensor_{path}.sum{PEAK_RATE}": 1 for path in peak_paths},
        is_tensor=True,
    )


def _dense(instruction: str, *types: str) -> list[str]:
    """Lists the paths on which an instruction multiplies dense matrices. Some GPUs name no instruction."""
    prefix = f"op_{instruction}_" if instruction else ""
    return [f"{prefix}src_{name}_sparsity_off" for name in types]


def _fastest_first(*types: str) -> list[str]:
    """Lists the dense paths of all instructions, the fastest first.

    Hopper and Blackwell still have the older instruction, hmma, but at a lower peak.
    """
    return [path for instruction in ("", "utchmma", "hmma") for path in _dense(instruction, *types)]


# Data types as the metrics name them: the operands' type, then "dst", then the type of the sums.
_BF16 = "bf16_dst_fp32"
_TF32 = "tf32_dst_fp32"
_FP16 = ("fp16_dst_fp16", "fp16_dst_fp32")
# Turing's name for FP16 with sums in FP32. Despite the name, Turing has no BF16 or TF32, nor sparse matrices.
_TURING_FP16 = "fp16_bf16_tf32_dst_fp32"
_FP8 = ("fp8_dst_fp16", "fp8_dst_fp32")
# Blackwell runs these types by one instruction. B200 counts all three together, and the later chips count FP8 apart.
_FP8_TO_FP4 = ("fp4_fp6_fp8_dst_fp16", "fp4_fp6_fp8_dst_fp32")
_FP6_TO_FP4 = ("fp4_fp6_dst_fp16", "fp4_fp6_dst_fp32")
_FP4 = "fp4_dst_fp32"

_FP32 = _scalar("FP32", "f")
# These instructions work on two values at once.
_PAIRED_FP32 = {_instruction("ffma2"): 4, _instruction("fadd2"): 2, _instruction("fmul2"): 2}
# The compiler also loads constants with a half-precision multiply-add, which is no arithmetic of the user's.
SCALAR_FP16 = replace(_scalar("FP16", "h", lanes=2), least_share=0.03)
PIPES = (
    replace(_FP32, operations=_FP32.operations | _PAIRED_FP32),
    _scalar("FP64", "d"),
    SCALAR_FP16,
    _tensor("BF16", [_BF16], [*_dense("hgmma", _BF16), *_fastest_first(_BF16)]),
    _tensor(
        "FP16",
        ["fp16", *_FP16, _TURING_FP16],
        [*_dense("hgmma", "fp16"), *_fastest_first(*_FP16), "src_fp16_dst_fp16"],
    ),
    _tensor("TF32", [_TF32], [*_dense("hgmma", _TF32), *_fastest_first(_TF32)]),
    _tensor("FP8", ["fp8", *_FP8], [*_dense("", "fp8", *_FP8), *_dense("utcqmma", *_FP8)]),
    _tensor("FP8/FP6/FP4", _FP8_TO_FP4, _dense("utcqmma", *_FP8_TO_FP4)),
    _tensor("FP6/FP4", _FP6_TO_FP4, [*_dense("", *_FP6_TO_FP4), *_dense("utcqmma", *_FP6_TO_FP4)]),
    _tensor("FP4", [_FP4], [*_dense("", _FP4), *_dense("utcomma", _FP4)]),
    _tensor("FP64", ["fp64"], ["src_fp64"]),
    # This pipe has no roof. It is counted so that an integer matrix product is not judged by its final scaling.
    _tensor("Integer", ["int8", "int4", "int1"], []),
)
# Every GPU with tensor cores has one of these metrics.
FP16_INTO_FP32 = tuple(map(_tensor_operations, ("fp16", "fp16_dst_fp32", _TURING_FP16)))
# A GPU that has one of these metrics also has the metric `FP4_OPERATIONS`.
BLACKWELL_SIGNS = (
    _tensor_operations("fp8_dst_fp32"),
    f"sm__ops_path_tensor_op_utchmma_src_fp16_dst_fp32_sparsity_off.sum{PEAK_RATE}",
)
FP4_OPERATIONS = _tensor_operations(_FP4)

_BASIC = (SM_THROUGHPUT, MEMORY_THROUGHPUT, OCCUPANCY, DRAM_RATE)
_ACCESSES = (L1_HITS, L2_HITS, *SECTORS, *REQUESTS, USED_BYTES, MOVED_SECTORS, BANK_CONFLICTS, SHARED_WAVEFRONTS)
_LEVELS = (L1_THROUGHPUT, L2_THROUGHPUT, DRAM_THROUGHPUT)
# These fit into the replays that the others need anyway. Counting L2's traffic at L1's end would take up to four more.
_TRAFFIC = (SHARED_BYTES, LOCAL_BYTES, *L2_SECTORS, *DRAM_BYTES, DURATION)
_MEMORY = (*_BASIC, *_ACCESSES, *_LEVELS, *_TRAFFIC)
_ARITHMETIC = (TENSOR_ACTIVE, *(metric for pipe in PIPES for metric in (*pipe.operations, *pipe.peaks)))
SETS = {"basic": _BASIC, "memory": _MEMORY, "full": (*_MEMORY, ACTIVE_THREADS, DRAM_PEAK, *_ARITHMETIC)}
