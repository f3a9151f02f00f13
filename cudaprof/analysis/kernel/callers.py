"""The lines, modules and operators that launch a kernel."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cudaprof.analysis.code.charges import Origin, knows_code, origin_of
from cudaprof.analysis.code.groupings import CodeGrouping
from cudaprof.analysis.code.stacks import Stacks, stacks_of
from cudaprof.analysis.kernel.results import Caller
from cudaprof.analysis.kernel.variants import Chosen
from cudaprof.system.progress import Progress

GROUPINGS = (CodeGrouping.LINE, CodeGrouping.MODULE, CodeGrouping.OPERATOR)
# Launches without a time weigh alike.
_BY_STACK = """SELECT stack_id, operator.name AS operator, count(*) AS calls, sum(coalesce(gpu_ns, 1))::BIGINT AS ns
               FROM launches LEFT JOIN names operator ON operator.name_id = operator_id GROUP BY ALL ORDER BY ALL"""


class _Launched(NamedTuple):
    """The launches of one stack."""

    origin: Origin
    calls: int
    share_percent: float


def callers(chosen: Chosen, progress: Progress) -> list[Caller]:
    """Returns the callers of each of the `GROUPINGS`. Shares are of the variant's time, whose rest has none."""
    if not knows_code(chosen.trace):
        return []
    stacks = stacks_of(chosen.trace, progress)
    rows = chosen.query(_BY_STACK, progress)
    whole_ns = max(sum(row["ns"] for row in rows), 1)
    groups = defaultdict(list)
    for row in rows:
        origin = origin_of(stacks, row["stack_id"], row["operator"])
        for grouping, name in _names(stacks, origin).items():
            if name:
                groups[grouping, name].append(_Launched(origin, row["calls"], 100 * row["ns"] / whole_ns))
    found = [_caller(stacks, grouping, name, members) for (grouping, name), members in groups.items()]
    return sorted(found, key=lambda caller: (GROUPINGS.index(caller.by), -caller.share_percent))


def _names(stacks: Stacks, origin: Origin) -> dict[CodeGrouping, str | None]:
    module = origin.modules[-1] if origin.modules else None
    return {
        CodeGrouping.LINE: stacks.site_text(origin.site),
        CodeGrouping.MODULE: module.name if module else None,
        CodeGrouping.OPERATOR: origin.site.operator,
    }


def _caller(stacks: Stacks, grouping: CodeGrouping, name: str, members: Sequence[_Launched]) -> Caller:
    """Sums up the stacks of one caller. Its place is the user's line in the one with the most time."""
    main = max(members, key=lambda member: member.share_percent).origin
    site = main.site
    return Caller(
        by=grouping,
        name=name,
        text=stacks.stripped_text(site.user_file, site.user_line) if grouping is CodeGrouping.LINE else None,
        file=site.user_file,
        line=site.user_line,
        calls=sum(member.calls for member in members),
        share_percent=sum(member.share_percent for member in members),
        stack_ids=frozenset(member.origin.stack_id for member in members),
    )
