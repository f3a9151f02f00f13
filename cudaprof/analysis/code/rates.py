"""Joins the calls whose operations are known to their kernels, which gives rates of arithmetic without counters.

A recording knows the arguments of only some calls. So a rate is the operations of those calls over the time of just
their kernels. A *signature* is an operator with the shapes, types and settings of its arguments.
"""

from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.operations import COUNTED_OPERATORS, Operations, operations
from cudaprof.hardware.gpu import Gpu
from cudaprof.hardware.peaks import Arithmetic, peak_flops
from cudaprof.system.progress import Progress
from cudaprof.trace.database import quoted
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_SIGNATURE_FIELDS = ("shapes", "types", "settings")
# A convolution also calls `add_` for its bias, and attention calls `fill_`. Only these operators' kernels multiply.
_MULTIPLYING_OPERATORS = r"mm|mv|conv|attention"
# cuDNN's search for an algorithm runs many within one call. A call with this many times the usual kernels is left out.
_SEARCHING = 2
_ARITHMETIC_OF_TYPE = {
    "float64": Arithmetic.FP64,
    "float16": Arithmetic.FP16,
    "bfloat16": Arithmetic.BF16,
    "float8_e4m3fn": Arithmetic.FP8,
    "float8_e5m2": Arithmetic.FP8,
    "int8": Arithmetic.INT8,
}
# Only a kernel's name tells whether operands of type float32 went through the tensor cores.
_TF32_KERNELS = r"tf32|tensorop|s1688|s16816|nvjet|fmha_cutlass._f32.*sm[89]"
_FP32_KERNELS = r"sgemm|scudnn|ffma|simt|gemv|gemmk1|gemmSN|dot_kernel|depthwise|grad\w*_engine|direct_kernel"


@dataclass(frozen=True)
class RatedWork:
    """The kernels of one name that one stack launched in calls of one signature."""

    stack_id: int | None
    # The operator that an imported trace gives these kernels, apart from any stack.
    launching_operator: str | None
    kernel: str | None
    # The operator whose arguments are known, and the arithmetic of each of its calls.
    operator: str
    operations: Operations
    arithmetic: Arithmetic | None
    peak_flops_per_s: float | None
    kernels: int
    kernel_ns: int
    # A call with several kernels is shared among them by their times, so this may be a fraction.
    calls: float

    @property
    def flops(self) -> float:
        return self.calls * self.operations.count


@remembered
def rated_work(trace: Trace, progress: Progress) -> list[RatedWork]:
    """Returns the kernels that the filter keeps, as far as the operations of their calls are known."""
    if not trace.has("operator_calls"):
        return []
    signatures, calls = _known_calls(trace.whole, progress)
    summed = trace.query(
        f"""SELECT signature, device, is_tf32, is_fp32, stack_id, operator.name AS operator, kernel.name AS kernel,
                   count(*) AS kernels, sum(gpu_ns)::BIGINT AS kernel_ns, sum(gpu_ns / all_kernels_ns) AS calls
            FROM ({_kernels_in_calls("calls")})
            LEFT JOIN names kernel USING (name_id) LEFT JOIN names operator ON operator.name_id = operator_id
            GROUP BY ALL ORDER BY ALL""",
        progress,
        {"calls": calls},
    )
    gpus = _gpus_by_device(trace)
    rated = []
    for row in summed.to_pylist():
        operator, counted = signatures[row["signature"]]
        arithmetic = _arithmetic(counted.dtype, is_tf32=row["is_tf32"], is_fp32=row["is_fp32"])
        gpu = gpus.get(row["device"])
        peak = peak_flops(gpu, arithmetic) if gpu and arithmetic else None
        amounts = (row["kernels"], row["kernel_ns"], row["calls"])
        rated.append(
            RatedWork(row["stack_id"], row["operator"], row["kernel"], operator, counted, arithmetic, peak, *amounts)
        )
    return rated


@remembered
def _known_calls(trace: Trace, progress: Progress) -> tuple[list[tuple[str, Operations]], pa.Table]:
    """Returns each signature's operator and operations, and the calls that count, with their kernels' time."""
    distinct = trace.query(
        f"""SELECT DISTINCT name_id, name, {", ".join(_SIGNATURE_FIELDS)} FROM operator_calls JOIN names USING (name_id)
            WHERE name IN ({", ".join(map(quoted, COUNTED_OPERATORS))}) ORDER BY ALL""",
        progress,
    )
    signatures: list[tuple[str, Operations]] = []
    numbers: list[int | None] = []
    for row in distinct.to_pylist():
        counted = operations(row["name"], row["shapes"], row["types"], row["settings"])
        numbers.append(len(signatures) if counted else None)
        if counted:
            signatures.append((row["name"], counted))
    numbered = distinct.append_column("signature", pa.array(numbers, pa.int64()))
    return signatures, trace.query(_calls_sql(), progress, {"signatures": numbered})


def _calls_sql() -> str:
    """Returns SQL for the calls that count. Of two that nest, the outer one counts, so no work is counted twice."""
    is_same = " AND ".join(f"call.{field} IS NOT DISTINCT FROM known.{field}" for field in _SIGNATURE_FIELDS)
    return f"""
        WITH outermost AS (
            SELECT process, thread, start_ns AS opened_ns, end_ns AS closed_ns, signature
            FROM operator_calls call JOIN signatures known ON call.name_id = known.name_id AND {is_same}
            WHERE signature IS NOT NULL AND end_ns IS NOT NULL
            QUALIFY coalesce(end_ns > max(end_ns) OVER (PARTITION BY process, thread ORDER BY start_ns, end_ns DESC
                                                        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), true)),
        timed AS (
            SELECT process, thread, opened_ns, closed_ns, signature, count(*) AS kernels,
                   sum(gpu_ns)::BIGINT AS all_kernels_ns,
                   bool_or(regexp_matches(name, {quoted(_TF32_KERNELS)})) AS is_tf32,
                   bool_or(regexp_matches(name, {quoted(_FP32_KERNELS)})) AS is_fp32
            FROM ({_kernels_in_calls("outermost")}) LEFT JOIN names USING (name_id)
            GROUP BY ALL HAVING count(gpu_ns) = count(*) AND sum(gpu_ns) > 0)
        SELECT * EXCLUDE (kernels) FROM timed
        QUALIFY kernels <= {_SEARCHING} * quantile_disc(kernels, 0.5) OVER (PARTITION BY signature)"""


def _kernels_in_calls(calls: str) -> str:
    """Returns SQL that joins each kernel that multiplies to the call in which it was launched. No calls may nest."""
    is_other = f"NOT regexp_matches({{}}, {quoted(_MULTIPLYING_OPERATORS)})"
    return f"""
        SELECT call.*, name_id, stack_id, operator_id, device, gpu_ns
        FROM (FROM kernels
              ANTI JOIN (SELECT stack_id FROM stacks WHERE {is_other.format("operator")}) USING (stack_id)
              ANTI JOIN (SELECT name_id AS operator_id FROM names WHERE {is_other.format("name")}) USING (operator_id)
              WHERE launch_start_ns IS NOT NULL) kernel
        ASOF JOIN {calls} call
            ON kernel.process = call.process AND launch_thread = call.thread AND launch_start_ns >= opened_ns
        WHERE launch_start_ns <= closed_ns"""


def _arithmetic(dtype: str | None, *, is_tf32: bool, is_fp32: bool) -> Arithmetic | None:
    if dtype != "float32":
        return _ARITHMETIC_OF_TYPE.get(dtype or "")
    if is_tf32:
        return Arithmetic.TF32
    return Arithmetic.FP32 if is_fp32 else None


def _gpus_by_device(trace: Trace) -> dict[int, Gpu]:
    by_identity = {gpu.identity: gpu for gpu in trace.gpus}
    devices = trace.query("SELECT device, identity FROM devices").to_pylist()
    return {row["device"]: by_identity[row["identity"]] for row in devices if row["identity"] in by_identity}
