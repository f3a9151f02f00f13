"""Sums up GPU work and waits by the code that caused them. The tables, the flame graph and the margin regroup these.

A *charge* is all that one stack spent on one kernel or kind of copy, or on waiting. A program has few of them.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from cudaprof.analysis.code.rates import RatedWork, rated_work
from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.events.families import MATRIX_FAMILIES, families
from cudaprof.analysis.events.waiting import WAITING_CALLS
from cudaprof.results import columns as c
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Mask
from cudaprof.trace.database import quoted
from cudaprof.trace.needs import Need
from cudaprof.trace.ownership import Owner
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import MEMCOPIES, MEMSETS
from cudaprof.trace.stacks import Frame, FrameKind, Site
from cudaprof.trace.trace import Trace

# The indices of some charges.
Members = Sequence[int]
Amounts = NDArray[Any]
Key = TypeVar("Key", bound=Hashable)

NS_PER_SECOND = 1e9
# The keys of the amounts that no column shows: the known operations, and the time of the kernels that did them.
FLOPS = "known_flops"
RATED_NS = "rated_ns"
# The part of that time for which the GPU's peak is known, and how long that part would have taken at the peak.
NS_WITH_PEAK = "ns_with_peak"
NS_AT_PEAK = "ns_at_peak"
# The time of kernels that multiply, but whose operations are not known for any call.
UNRATED_NS = "unrated_ns"
_SUMMED = (c.CODE_KERNELS, c.KERNEL_TIME, c.CODE_TRANSFERS, c.TRANSFER_TIME, c.WAITS, c.WAIT_TIME)


class _ChargeKey(NamedTuple):
    """What tells one charge from the others."""

    stack_id: int | None
    # The operator that an imported trace gives the work, apart from any stack.
    operator: str | None
    work_name: str | None


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a charge comes from."""

    stack_id: int | None
    frames: tuple[Frame, ...]
    site: Site

    @cached_property
    def own_frames(self) -> tuple[Frame, ...]:
        """The frames that stay when libraries fold away. Where none is the user's, those of packages stand in."""
        has_users_frame = any(is_function(frame) and frame.owner is Owner.USER for frame in self.frames)
        shown_owner = Owner.USER if has_users_frame else Owner.PACKAGE
        return tuple(frame for frame in self.frames if not is_function(frame) or frame.owner is shown_owner)

    @cached_property
    def modules(self) -> tuple[Frame, ...]:
        """The modules that call one another, the outermost first."""
        modules: list[Frame] = []
        for frame in self.frames:
            if frame in modules:  # A checkpointed module runs again beneath its own backward node.
                del modules[modules.index(frame) + 1 :]
            elif frame.kind is FrameKind.MODULE:
                modules.append(frame)
        return tuple(modules)


def is_function(frame: Frame) -> bool:
    return frame.kind in (FrameKind.PYTHON, FrameKind.NATIVE)


@dataclass(frozen=True, eq=False)
class Charges:
    """All charges of a trace. `origins`, `work_names` and each array of `amounts` have an entry for each."""

    stacks: Stacks
    origins: list[Origin]
    # The full name of the kernel or copy. It is None for waits.
    work_names: list[str | None]
    # The amounts by their keys, which are mostly those of their columns.
    amounts: Mapping[str, Amounts]
    # Whether the source has the API calls that tell of waits.
    knows_waits: bool

    @cached_property
    def gpu_ns(self) -> list[int]:
        """The time of each charge's kernels and copies."""
        return list((self.amounts[c.KERNEL_TIME.key] + self.amounts[c.TRANSFER_TIME.key]).tolist())

    @cached_property
    def kernel_ns(self) -> int:
        """The time of all kernels."""
        return int(self.amounts[c.KERNEL_TIME.key].sum())

    def sums(self, rows: Sequence[Members]) -> dict[str, Amounts]:
        """Returns each amount for rows that consist of these charges."""
        members = np.fromiter(chain.from_iterable(rows), np.int64)
        row_of_member = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
        sums = {}
        for key, amounts in self.amounts.items():
            sums[key] = np.zeros(len(rows), amounts.dtype)
            np.add.at(sums[key], row_of_member, amounts[members])
        return sums

    def heaviest(self, keyed: Iterable[tuple[Key, int]]) -> tuple[Key, int] | None:
        """Takes pairs of a key and a charge. Returns the key with most GPU time and that time, or None without any."""
        times_ns: dict[Key, int] = {}
        for key, charge in keyed:
            times_ns[key] = times_ns.get(key, 0) + self.gpu_ns[charge]
        return max(times_ns.items(), key=lambda entry: entry[1], default=None)

    def gpu_time_ns(self, members: Members) -> int:
        """Returns the time of these charges' kernels and copies."""
        return sum(self.gpu_ns[charge] for charge in members)


def knows_code(trace: Trace) -> bool:
    """Tells whether any work leads to code. Sessions that older versions imported have operators, but no stacks."""
    return Need.STACKS in trace.offers or trace.has("operator_id")


@remembered
def charges_of(trace: Trace, progress: Progress) -> Charges:
    """Returns the charges of the work and the calls that the filter keeps. A trace that knows no code has none."""
    summed = trace.query(_charges_sql(trace), progress)
    keys = [_ChargeKey(**row) for row in summed.select(_ChargeKey._fields).to_pylist()]
    amounts = {column.key: summed[column.key].to_numpy() for column in _SUMMED}
    rated = rated_work(trace, progress) if keys else []
    amounts |= _arithmetic_of_charges(keys, amounts[c.KERNEL_TIME.key], rated)
    return _charges(trace, keys, amounts, progress)


def _arithmetic_of_charges(keys: list[_ChargeKey], kernel_ns: Amounts, rated: list[RatedWork]) -> dict[str, Amounts]:
    """Sums up the rated work by charge, and scales it up to all of the charge's kernel time.

    A recording knows more of its first calls, such as an LLM's prefill, than of later ones. Without the scaling, those
    would outweigh the rest.
    """
    charge_of_key = {key: charge for charge, key in enumerate(keys)}
    charge_of_rated = np.array([charge_of_key[_key_of(work)] for work in rated], np.int64)
    sums = {
        amount: np.bincount(charge_of_rated, values, len(keys)) for amount, values in _arithmetic_amounts(rated).items()
    }
    scales = kernel_ns / np.maximum(sums[RATED_NS], 1)
    return {amount: values * scales for amount, values in sums.items()}


def rated_charges(trace: Trace, rated: Sequence[RatedWork], progress: Progress) -> Charges:
    """Returns a charge for each piece of rated work. Of the usual amounts, they have only those of kernels."""
    amounts = _arithmetic_amounts(rated)
    amounts[c.CODE_KERNELS.key] = np.array([work.kernels for work in rated], np.int64)
    amounts[c.KERNEL_TIME.key] = np.array([work.kernel_ns for work in rated], np.int64)
    for column in _SUMMED:
        amounts.setdefault(column.key, np.zeros(len(rated), np.int64))
    return _charges(trace, [_key_of(work) for work in rated], amounts, progress)


def _key_of(work: RatedWork) -> _ChargeKey:
    return _ChargeKey(work.stack_id, work.launching_operator, work.kernel)


def _arithmetic_amounts(rated: Sequence[RatedWork]) -> dict[str, Amounts]:
    """Returns the amounts from which rates are worked out, with an entry for each piece of rated work."""
    flops = np.array([work.flops for work in rated], float)
    rated_ns = np.array([work.kernel_ns for work in rated], float)
    # An unknown peak counts as infinite, and so adds no time at the peak.
    peaks = np.array([work.peak_flops_per_s or np.inf for work in rated], float)
    return {
        FLOPS: flops,
        RATED_NS: rated_ns,
        NS_AT_PEAK: NS_PER_SECOND * flops / peaks,
        NS_WITH_PEAK: np.where(np.isfinite(peaks), rated_ns, 0),
    }


def _charges(trace: Trace, keys: list[_ChargeKey], amounts: dict[str, Amounts], progress: Progress) -> Charges:
    """Looks up the origins of charges with these keys and amounts, and adds the amounts that follow from those."""
    stacks = stacks_of(trace, progress)
    shared_origin = cache(partial(origin_of, stacks))  # Many charges share an origin.
    origins = [shared_origin(key.stack_id, key.operator) for key in keys]
    work_names = [key.work_name for key in keys]

    kernel_ns = amounts[c.KERNEL_TIME.key]
    is_backward = np.array([bool(origin.site.is_backward) for origin in origins], bool)
    amounts[c.BACKWARD_TIME.key] = np.where(is_backward, kernel_ns, 0)
    amounts[UNRATED_NS] = np.where(_multiplies(work_names) & (amounts[RATED_NS] == 0), kernel_ns, 0)
    return Charges(stacks, origins, work_names, amounts, knows_waits=trace.has("api_calls"))


def _multiplies(work_names: list[str | None]) -> Mask:
    """Marks the kernels whose names tell of a matrix product or the like."""
    distinct_names = list({name for name in work_names if name})
    family_of_name = dict(zip(distinct_names, families(distinct_names), strict=True))
    return np.array([family_of_name.get(name or "") in MATRIX_FAMILIES for name in work_names], bool)


def origin_of(stacks: Stacks, stack_id: int | None, operator: str | None) -> Origin:
    """Returns a stack's origin. If the stack has no operator, that of an imported trace is put at its end."""
    frames = stacks.frames(stack_id)
    site = stacks.site(stack_id)
    if operator is not None and site.operator is None:
        frames.append(Frame(FrameKind.OPERATOR, operator))
        site = replace(site, operator=operator)
    return Origin(stack_id, tuple(frames), site)


def _charges_sql(trace: Trace) -> str:
    """Returns SQL with a row for each charge, or with none if the trace knows no code.

    Kernels, copies, memsets and waits are summed apart. UNION ALL BY NAME leaves null what a part has no column for.
    """
    is_blocking_copy = "regexp_matches(name, '^(cuda|cu)Memcpy') AND NOT contains(name, 'Async')"
    waiting_names = f"""SELECT name_id FROM names
                        WHERE kind = 'api' AND (regexp_matches(name, {quoted(WAITING_CALLS)}) OR {is_blocking_copy})"""
    transfers = "count(*) AS transfers, sum(gpu_ns) AS transfer_ns"
    sums = ", ".join(f"coalesce(sum({column.key}), 0)::BIGINT AS {column.key}" for column in _SUMMED)
    return f"""
        WITH parts AS (
            SELECT stack_id, operator_id, name_id, count(*) AS kernels, sum(gpu_ns) AS kernel_ns
            FROM kernels GROUP BY ALL
            UNION ALL BY NAME
            SELECT stack_id, operator_id, {MEMCOPIES.name_sql} AS transfer, {transfers} FROM memcopies GROUP BY ALL
            UNION ALL BY NAME
            SELECT stack_id, operator_id, {MEMSETS.name_sql} AS transfer, {transfers} FROM memsets GROUP BY ALL
            UNION ALL BY NAME
            SELECT stack_id, count(*) AS waits, sum(duration_ns) AS wait_ns
            FROM api_calls WHERE name_id IN ({waiting_names}) GROUP BY ALL
            UNION ALL BY NAME
            -- A copy to or from pageable memory holds the host even if it is called asynchronous.
            SELECT stack_id, sum(duration_ns) AS wait_ns
            FROM api_calls SEMI JOIN (FROM memcopies WHERE 'pageable' IN (source_memory, target_memory))
                           USING (process, correlation)
            WHERE name_id NOT IN ({waiting_names}) GROUP BY ALL)
        SELECT stack_id, operator.name AS operator, coalesce(kernel.name, transfer) AS work_name, {sums}
        FROM parts LEFT JOIN names kernel USING (name_id) LEFT JOIN names operator ON operator.name_id = operator_id
        WHERE {knows_code(trace)} GROUP BY ALL ORDER BY ALL"""
