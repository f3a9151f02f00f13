"""Tells how much arithmetic kernels did, from their operators' arguments. That gives rates without counters.

A recording knows the arguments of only some calls, which `counted_calls.py` finds. So a rate is the operations of those
calls over the time of just their kernels.
"""

from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.counted_calls import Signature, counted_calls, kernels_in_calls_sql
from cudaprof.hardware.gpu import Gpu
from cudaprof.hardware.peaks import Arithmetic, peak_flops
from cudaprof.system.progress import Progress
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

_ARITHMETIC_OF_TYPE = {
    "float64": Arithmetic.FP64,
    "float16": Arithmetic.FP16,
    "bfloat16": Arithmetic.BF16,
    "float8_e4m3fn": Arithmetic.FP8,
    "float8_e5m2": Arithmetic.FP8,
    "int8": Arithmetic.INT8,
}


@dataclass(frozen=True, kw_only=True)
class RatedWork:
    """The kernels of one name that one stack launched, in calls of one operator with the same arguments."""

    stack_id: int | None
    # The operator that an imported trace gives these kernels, apart from any stack.
    launching_operator: str | None
    kernel: str | None
    # The operator whose arguments are known, with the operations of one call.
    signature: Signature
    arithmetic: Arithmetic | None
    peak_flops_per_s: float | None
    kernels: int
    kernel_ns: int
    # A call with several kernels is shared among them by their times, so this may be a fraction.
    calls: float

    @property
    def flops(self) -> float:
        return self.calls * self.signature.operations.count


@remembered
def rated_work(trace: Trace, progress: Progress) -> list[RatedWork]:
    """Returns the kernels that the filter keeps, as far as the operations of their calls are known."""
    if not trace.has("operator_calls"):
        return []
    counted = counted_calls(trace.whole, progress)
    gpus = _gpus_by_device(trace)
    rated = []
    for row in _summed_kernels(trace, counted.calls, progress).to_pylist():
        signature = counted.signatures[row["signature"]]
        arithmetic = _arithmetic(signature.operations.dtype, is_tf32=row["is_tf32"], is_fp32=row["is_fp32"])
        gpu = gpus.get(row["device"])
        work = RatedWork(
            stack_id=row["stack_id"],
            launching_operator=row["launching_operator"],
            kernel=row["kernel"],
            signature=signature,
            arithmetic=arithmetic,
            peak_flops_per_s=peak_flops(gpu, arithmetic) if gpu and arithmetic else None,
            kernels=row["kernels"],
            kernel_ns=row["kernel_ns"],
            calls=row["calls"],
        )
        rated.append(work)
    return rated


def _summed_kernels(trace: Trace, calls: pa.Table, progress: Progress) -> pa.Table:
    """Sums up the kernels of these counted calls, with a row for each `RatedWork`."""
    return trace.query(
        f"""SELECT signature, device, is_tf32, is_fp32, stack_id,
                   operator.name AS launching_operator,
                   kernel.name AS kernel,
                   count(*) AS kernels,
                   sum(gpu_ns)::BIGINT AS kernel_ns,
                   sum(gpu_ns / all_kernels_ns) AS calls
            FROM ({kernels_in_calls_sql("counted_calls")})
            LEFT JOIN names kernel USING (name_id)
            LEFT JOIN names operator ON operator.name_id = operator_id
            GROUP BY ALL ORDER BY ALL""",
        progress,
        {"counted_calls": calls},
    )


def _arithmetic(dtype: str | None, *, is_tf32: bool, is_fp32: bool) -> Arithmetic | None:
    """Returns the arithmetic of operands of this type. For float32, the flags say what the kernels' names tell."""
    if dtype != "float32":
        return _ARITHMETIC_OF_TYPE.get(dtype or "")
    if is_tf32:
        return Arithmetic.TF32
    return Arithmetic.FP32 if is_fp32 else None


def _gpus_by_device(trace: Trace) -> dict[int, Gpu]:
    by_identity = {gpu.identity: gpu for gpu in trace.gpus}
    devices = trace.query("SELECT device, identity FROM devices").to_pylist()
    return {row["device"]: by_identity[row["identity"]] for row in devices if row["identity"] in by_identity}
