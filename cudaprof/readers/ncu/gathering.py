"""Joins the rows of Nsight Compute's CSV into launches, also after the file was sorted or appended to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

from cudaprof.readers.ncu.launches import DURATION_KEYS, Launch, Metric

# All rows of one launch agree in these columns.
_IDENTITY_KEYS = ("processid", "kernelname", "blocksize", "gridsize", "device", "context", "stream")


class Place(NamedTuple):
    """A launch's place in the file. Each appended run has its own table, whose ids (if any) count from 0."""

    table: int
    id: int | None


class Row(NamedTuple):
    """A row of the file, as a launch with only that row's metrics."""

    place: Place
    launch: Launch


def gather_launches(rows: Iterable[Row]) -> list[Launch]:
    """Returns the launches of these rows, in the order of their ids or else of their lines."""
    alike_rows: dict[tuple[Place, tuple[str | None, ...]], list[Launch]] = defaultdict(list)
    for place, launch in rows:
        identity = tuple(map(launch.about.get, _IDENTITY_KEYS))
        alike_rows[place, identity].append(launch)

    keyed_launches = []
    for (place, _), alike in alike_rows.items():
        # Launches that share an id are of different runs, and are sorted run by run.
        for run, launch in enumerate(_split_into_launches(alike)):
            run_and_id = (0, 0) if place.id is None else (run, place.id)
            sort_key = (place.table, run_and_id, launch.line.number)
            keyed_launches.append((sort_key, launch))
    keyed_launches.sort(key=itemgetter(0))
    return [launch for _, launch in keyed_launches]


def _split_into_launches(rows: list[Launch]) -> list[Launch]:
    """Returns the launches among rows that agree in all but their metrics. Each duration makes a launch.

    Several launches agree in a file without the ID column, and where a run was appended without its header.
    """
    metrics = [metric for row in rows for metric in row.metrics]
    counts = Counter((metric.section, metric.name) for metric in metrics)
    duration_counts = [counts[metric.section, metric.name] for metric in metrics if metric.key in DURATION_KEYS]
    # Without a duration, the rarest metric gives the count.
    launch_count = min(duration_counts or counts.values(), default=1)
    first = rows[0]
    if launch_count == 1:
        return [Launch(first.line, first.about, metrics)]

    # The repeats of each metric are dealt out evenly, in their order.
    shares: list[list[Metric]] = [[] for _ in range(launch_count)]
    dealt: Counter[tuple[str, str]] = Counter()
    for metric in metrics:
        label = (metric.section, metric.name)
        per_launch = max(counts[label] // launch_count, 1)
        launch_number = min(dealt[label] // per_launch, launch_count - 1)
        shares[launch_number].append(metric)
        dealt[label] += 1
    return [Launch(share[0].line, first.about, share) for share in shares]
