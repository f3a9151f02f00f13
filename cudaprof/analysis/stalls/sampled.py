"""Lists the sampled kernels, and matches them with the timed run.

The stall pass samples a few launches of every kernel, so only the timed run tells how much each kernel matters.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod

from cudaprof.analysis.stalls.results import Code, SampledKernel, SampledLaunch
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.hardware.occupancy import FEWEST_LAUNCHED_REGISTERS
from cudaprof.results.table import Record
from cudaprof.system.progress import Progress
from cudaprof.trace.names import demangle
from cudaprof.trace.needs import Need, needs
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import CONFIGURATION, VARIANT
from cudaprof.trace.trace import Trace

_LAUNCH_KEYS = (*CONFIGURATION, *VARIANT)
_BLOCK_KEYS = ("block_x", "block_y", "block_z")
# A launch gets at least this many registers if the kernel can call printf or assert.
_LEAST_REGISTERS_WITH_CALLS = 32
# A launch's code is the kernel's own function, and not one that it calls. In a graph, each function stands alone.
_LAUNCHES = f"""
    WITH measured AS (SELECT launch, symbol, cubin, samples FROM stall_samples
                      UNION ALL SELECT launch, symbol, cubin, 0 FROM instruction_counts)
    SELECT launch, coalesce(launches.symbol, measured.symbol) AS kernel, sum(samples)::BIGINT AS samples,
           arg_max(cubin, (measured.symbol = launches.symbol) IS TRUE) AS cubin, {", ".join(_LAUNCH_KEYS)}
    FROM measured LEFT JOIN stall_launches launches USING (launch)
    GROUP BY launch, kernel, {", ".join(_LAUNCH_KEYS)}, CASE WHEN launch IS NULL THEN cubin END
    ORDER BY launch, cubin"""


@dataclass(eq=False)
class _Group:
    """The launches of the pass with one code and one configuration, and the timed calls that they stand for.

    `launch` has that configuration. All its figures are None for the launches of graphs.
    """

    code: Code
    launch: Record
    launch_ids: list[int | None] = field(default_factory=list)
    samples: int = 0
    timed: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def is_of_graphs(self) -> bool:
        return self.launch["launch"] is None


@needs(Need.STALLS)
@remembered
def sampled_kernels(trace: Trace, progress: Progress) -> list[SampledKernel]:
    """Returns the variants that have samples, those with most steady time first. A filter keeps those that ran."""
    groups_by_symbol = _groups(trace, progress)
    for timed in _timed_calls(trace, progress):
        matches = _matching(timed, groups_by_symbol.get(timed["symbol"], []))
        for group in matches:
            for key in ("calls", "total_ns", "steady_calls", "steady_ns"):
                group.timed[key] += timed[key] / len(matches)

    sql = "SELECT symbol, cubin, list(DISTINCT file ORDER BY file) AS files FROM sass WHERE file NOTNULL GROUP BY ALL"
    files = {Code(row["symbol"], row["cubin"]): tuple(row["files"]) for row in trace.query(sql, progress).to_pylist()}
    kernels = []
    for groups in groups_by_symbol.values():
        by_code = defaultdict(list)
        for group in groups:
            by_code[group.code].append(group)
        for code, variant in _variant_words(by_code).items():
            kernels.append(_kernel(by_code[code], variant, files.get(code, ())))
    if trace.filter:
        kernels = [kernel for kernel in kernels if kernel.total_ns]
    return sorted(kernels, key=lambda kernel: (-kernel.steady_ns, -kernel.total_ns, kernel.code))


def _groups(trace: Trace, progress: Progress) -> dict[str, list[_Group]]:
    """Returns each symbol's groups that have samples."""
    groups: dict[tuple[object, ...], _Group] = {}
    for launch in trace.query(_LAUNCHES, progress).to_pylist():
        code = Code(launch["kernel"], launch["cubin"])
        group = groups.setdefault((code, *(launch[key] for key in CONFIGURATION)), _Group(code, launch))
        group.launch_ids.append(launch["launch"])
        group.samples += launch["samples"]
    by_symbol = defaultdict(list)
    for group in groups.values():
        if group.samples:
            by_symbol[group.code.symbol].append(group)
    return by_symbol


def _timed_calls(trace: Trace, progress: Progress) -> list[Record]:
    """Sums up the timed calls of the sampled kernels, by their configuration and variant."""
    phases = find_phases(trace.whole, None, progress) if Need.TIMESTAMPS in trace.offers else None
    start_up = [phase.span for phase in phases.phases if phase.is_warm_up] if phases else []
    outside = [f"(start_ns < {span.start_ns} OR start_ns >= {span.end_ns})" for span in start_up]
    is_steady = " AND ".join(["true", *outside])
    sql = f"""
        SELECT coalesce(mangled, name) AS symbol, timed.* FROM (
            SELECT name_id, {", ".join(_LAUNCH_KEYS)}, count(*) AS calls, sum(gpu_ns)::BIGINT AS total_ns,
                   count(*) FILTER ({is_steady}) AS steady_calls,
                   coalesce(sum(gpu_ns) FILTER ({is_steady}), 0)::BIGINT AS steady_ns
            FROM kernels WHERE gpu_ns IS NOT NULL GROUP BY ALL) timed
        JOIN names USING (name_id) WHERE symbol IN (SELECT symbol FROM stall_samples)"""
    rows: list[Record] = trace.query(sql, progress).to_pylist()
    return rows


def _matching(timed: Record, groups: Sequence[_Group]) -> Sequence[_Group]:
    """Returns the groups that are most like these timed calls. Several share the time, if nothing tells them apart."""

    def is_alike(keys: Sequence[str]) -> Callable[[_Group], bool]:
        return lambda group: all(group.launch[key] == timed[key] for key in keys)

    def is_given(least_registers: int) -> Callable[[_Group], bool]:
        """A trace has the registers that the launch was given, and the pass has those that the compiler counted."""
        return lambda group: not group.is_of_graphs and max(_registers(group), least_registers) == timed["registers"]

    # A C++ symbol is nearly always one piece of code, but the variants of a Triton kernel share their name.
    if not timed["symbol"].startswith("_Z") and timed["registers"] is not None:
        tests = map(is_given, (0, FEWEST_LAUNCHED_REGISTERS, _LEAST_REGISTERS_WITH_CALLS))
        same_block = list(filter(is_alike(_BLOCK_KEYS), groups)) or groups
        of_variant = next(filter(None, (list(filter(test, same_block)) for test in tests)), [])
        groups = of_variant or [group for group in groups if not _registers(group)]
    for keys in (VARIANT, ("dynamic_shared_bytes",), _BLOCK_KEYS, CONFIGURATION):
        groups = list(filter(is_alike(keys), groups)) or groups
    return groups


def _registers(group: _Group) -> int:
    return int(group.launch["registers"] or 0)


def _variant_words(by_code: dict[Code, list[_Group]]) -> dict[Code, str]:
    """Words what tells each of a symbol's variants from the others."""
    if len(by_code) == 1:
        return dict.fromkeys(by_code, "")
    words = {}
    seen: Counter[str] = Counter()
    for code, (first, *_) in by_code.items():
        text = "in a graph"
        if not first.is_of_graphs:
            text = f"{prod(first.launch[key] for key in _BLOCK_KEYS)} threads, {_registers(first)} registers"
        seen[text] += 1
        words[code] = text if seen[text] == 1 else f"{text}, #{seen[text]}"
    return words


def _kernel(groups: Sequence[_Group], variant: str, files: tuple[str, ...]) -> SampledKernel:
    def total(key: str) -> int:
        return round(sum(group.timed[key] for group in groups))

    code = groups[0].code
    parts: list[float] = [group.samples for group in groups]
    for key in ("total_ns", "steady_ns"):
        if total(key):
            parts = [group.timed[key] for group in groups]
    launches = []
    for group, part in zip(groups, parts, strict=True):
        launches += [SampledLaunch(launch_id, part / sum(parts), group.samples) for launch_id in group.launch_ids]
    return SampledKernel(
        code=code,
        name=(code.symbol.startswith("_Z") and demangle(code.symbol)) or code.symbol,
        variant=variant,
        registers=groups[0].launch["registers"],
        files=files,
        samples=sum(group.samples for group in groups),
        calls=total("calls"),
        total_ns=total("total_ns"),
        steady_calls=total("steady_calls"),
        steady_ns=total("steady_ns"),
        launches=tuple(launches),
    )
