"""Finds the calls of PyTorch's operators from which a rate of arithmetic can be worked out, and their kernels.

A *signature* is an operator with the shapes, types and settings of its arguments. So all calls of one signature do the
same number of operations. A call *counts* if that number is known, and so is the time of its kernels.
"""

from dataclasses import dataclass

import pyarrow as pa

from cudaprof.analysis.code.operations import COUNTED_OPERATORS, Operations, operations
from cudaprof.system.progress import Progress
from cudaprof.trace.database import quoted
from cudaprof.trace.remembering import remembered
from cudaprof.trace.trace import Trace

# A convolution also calls `add_` for its bias, and attention calls `fill_`. Only these operators' kernels multiply.
_MULTIPLYING_OPERATORS = r"mm|mv|conv|attention"
# Only a kernel's name tells whether operands of type float32 went through the tensor cores.
_TF32_KERNELS = r"tf32|tensorop|s1688|s16816|nvjet|fmha_cutlass._f32.*sm[89]"
_FP32_KERNELS = r"sgemm|scudnn|ffma|simt|gemv|gemmk1|gemmSN|dot_kernel|depthwise|grad\w*_engine|direct_kernel"
# To choose an algorithm, cuDNN tries many within one call, which would lower the rate. So a call counts only if it has
# at most this many times as many kernels as is usual for its signature.
_MOST_TIMES_USUAL_KERNELS = 2

# The calls with a known signature that lie within no other such call. Take a thread's calls in the order of their
# starts: a call lies within an earlier one unless it ends later than all of those.
_OUTERMOST_CALLS_SQL = """
    WITH known_calls AS (
        SELECT process, thread, start_ns AS opened_ns, end_ns AS closed_ns, signature,
               max(end_ns) OVER earlier_calls AS latest_earlier_end_ns
        FROM operator_calls call JOIN signatures known
            ON call.name_id = known.name_id
            AND call.shapes IS NOT DISTINCT FROM known.shapes
            AND call.types IS NOT DISTINCT FROM known.types
            AND call.settings IS NOT DISTINCT FROM known.settings
        WHERE end_ns IS NOT NULL
        WINDOW earlier_calls AS (PARTITION BY process, thread ORDER BY start_ns, end_ns DESC
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))
    SELECT process, thread, opened_ns, closed_ns, signature FROM known_calls
    WHERE latest_earlier_end_ns IS NULL OR closed_ns > latest_earlier_end_ns"""

# All kernels but those that are known to come from an operator which does not multiply. A kernel's operator is in its
# stack or, in an imported trace, in its `operator_id`. An ANTI JOIN drops the rows that have a match, and so keeps a
# kernel whose operator is not known.
_MULTIPLYING_KERNELS_SQL = f"""
    WITH other_stacks AS (
             SELECT stack_id FROM stacks WHERE NOT regexp_matches(operator, {quoted(_MULTIPLYING_OPERATORS)})),
         other_operators AS (
             SELECT name_id AS operator_id FROM names WHERE NOT regexp_matches(name, {quoted(_MULTIPLYING_OPERATORS)}))
    SELECT * FROM kernels ANTI JOIN other_stacks USING (stack_id) ANTI JOIN other_operators USING (operator_id)
    WHERE launch_start_ns IS NOT NULL"""


@dataclass(frozen=True)
class Signature:
    operator: str
    # The arithmetic of one call.
    operations: Operations


@dataclass(frozen=True, eq=False)
class CountedCalls:
    """The calls that count. None of them lies within another, so no work is counted twice.

    `calls` has a row for each call, with these columns:
    - `process`, `thread`, `opened_ns` and `closed_ns` say where and when the host was in the call.
    - `signature` is an index into `signatures`.
    - `all_kernels_ns` is the time of its kernels that multiply.
    - `is_tf32` and `is_fp32` say whether the name of any such kernel tells of that arithmetic.
    """

    signatures: list[Signature]
    calls: pa.Table


@remembered
def counted_calls(trace: Trace, progress: Progress) -> CountedCalls:
    """Returns the calls that count. Give it the whole trace, since a filter may hide some of a call's kernels."""
    signatures, signature_table = _signatures(trace, progress)
    calls = trace.query(
        f"""WITH outermost_calls AS ({_OUTERMOST_CALLS_SQL}),
                 timed_calls AS ({_timed_calls_sql("outermost_calls")}),
                 usual AS (SELECT signature, quantile_disc(kernels, 0.5) AS usual_kernels
                           FROM timed_calls GROUP BY signature)
            SELECT process, thread, opened_ns, closed_ns, signature, all_kernels_ns, is_tf32, is_fp32
            FROM timed_calls JOIN usual USING (signature)
            WHERE kernels <= {_MOST_TIMES_USUAL_KERNELS} * usual_kernels""",
        progress,
        {"signatures": signature_table},
    )
    return CountedCalls(signatures, calls)


def _signatures(trace: Trace, progress: Progress) -> tuple[list[Signature], pa.Table]:
    """Returns the signatures whose operations are known, and a table that gives a call's arguments their index."""
    operators = ", ".join(map(quoted, COUNTED_OPERATORS))
    distinct = trace.query(
        f"""SELECT DISTINCT name_id, name, shapes, types, settings FROM operator_calls JOIN names USING (name_id)
            WHERE name IN ({operators}) ORDER BY ALL""",
        progress,
    )
    signatures = []
    is_known = []
    for row in distinct.to_pylist():
        its_operations = operations(row["name"], row["shapes"], row["types"], row["settings"])
        is_known.append(its_operations is not None)
        if its_operations is not None:
            signatures.append(Signature(row["name"], its_operations))
    known = distinct.filter(pa.array(is_known, pa.bool_()))
    return signatures, known.append_column("signature", pa.array(range(len(known)), pa.int64()))


def _timed_calls_sql(calls: str) -> str:
    """Returns SQL for these calls with the number and time of their kernels. It drops a call if any time was lost."""
    return f"""
        SELECT process, thread, opened_ns, closed_ns, signature,
               count(*) AS kernels,
               sum(gpu_ns)::BIGINT AS all_kernels_ns,
               bool_or(regexp_matches(name, {quoted(_TF32_KERNELS)})) AS is_tf32,
               bool_or(regexp_matches(name, {quoted(_FP32_KERNELS)})) AS is_fp32
        FROM ({kernels_in_calls_sql(calls)}) LEFT JOIN names USING (name_id)
        GROUP BY ALL
        HAVING bool_and(gpu_ns IS NOT NULL) AND sum(gpu_ns) > 0"""


def kernels_in_calls_sql(calls: str) -> str:
    """Returns SQL for each kernel that multiplies, with all columns of the call in which it was launched.

    `calls` names a table of calls that do not nest. The ASOF JOIN finds the last one that the launching thread had
    opened, and the WHERE checks that this was still open.
    """
    return f"""
        SELECT call.*, name_id, stack_id, operator_id, device, gpu_ns
        FROM ({_MULTIPLYING_KERNELS_SQL}) kernel
        ASOF JOIN {calls} call
            ON kernel.process = call.process AND launch_thread = call.thread AND launch_start_ns >= opened_ns
        WHERE launch_start_ns <= closed_ns"""
