"""Tells apart the series in a table of samples, such as the readings of two sensors, and titles their lanes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cudaprof.analysis.timeline.lanes import GroupKey, Section
from cudaprof.system.progress import Progress
from cudaprof.trace.trace import Trace

_SERIES_COLUMNS = ("process", "device", "name_id")


@dataclass(frozen=True)
class Series:
    """The `count` samples that meet the SQL `condition`. A field that their table lacks is None."""

    condition: str
    count: int
    process: int | None
    pid: int | None
    device: int | None
    name: str | None

    def group(self, section: Section) -> GroupKey:
        return GroupKey(section, self.device if section.is_by_device else self.process)


def find_series(trace: Trace, rows: str, progress: Progress) -> list[Series]:
    """Returns a series for each process, device and name in `rows`, which is an SQL query in brackets."""
    present = trace.query(f"FROM {rows} LIMIT 0").column_names
    selected = [column if column in present else f"NULL::BIGINT AS {column}" for column in _SERIES_COLUMNS]
    sql = f"""
        SELECT counted.*, processes.pid, names.name
        FROM (SELECT {", ".join(selected)}, count(*) AS count FROM {rows} GROUP BY ALL) counted
        LEFT JOIN processes USING (process) LEFT JOIN names USING (name_id)
        ORDER BY process, device, name, name_id"""
    all_series = []
    for record in trace.query(sql, progress).to_pylist():
        tests = [_equals_sql(column, record[column]) for column in _SERIES_COLUMNS if column in present]
        del record["name_id"]
        all_series.append(Series(condition=" AND ".join(tests) or "true", **record))
    return all_series


def _equals_sql(column: str, number: int | None) -> str:
    return f"{column} IS NULL" if number is None else f"{column} = {number}"


def lane_titles(track_title: str, all_series: Sequence[Series], section: Section) -> list[str]:
    """Returns a title for each series. Titles are unique in a group of lanes, or a Chrome trace would join them."""
    has_several_processes = len({series.process for series in all_series}) > 1
    uses: Counter[tuple[GroupKey, str]] = Counter()
    titles = []
    for series in all_series:
        title = track_title
        if series.name:
            title += f": {series.name}"
        if section.is_by_device and has_several_processes and series.pid is not None:
            title += f", process {series.pid}"
        if not section.is_by_device and series.device is not None:
            title += f", device {series.device}"
        in_group = (series.group(section), title)
        uses[in_group] += 1
        if uses[in_group] > 1:
            title += f" ({uses[in_group]})"
        titles.append(title)
    return titles
