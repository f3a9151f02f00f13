"""Finds the kernel that a plot's option names."""

from itertools import compress

import pyarrow as pa

from cudaprof.analysis.events.labels import matching
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.options import MOST_OFFERED

# A name is shortened to this in a plot's title and among an option's choices.
TITLE_CHARACTERS = 60


def names_by_time(subject: Subject) -> list[str]:
    """Returns the names whose time is known: kernels before copies, and the most time first."""
    timed = [row for row in subject.totals.records() if row["total_ns"] is not None]
    timed.sort(key=lambda row: row["kind"] != "kernel")
    return [row["name"] for row in timed]


def pick_name(names: list[str], words: str) -> str | None:
    """Returns the name that equals `words`, or else the first name that contains every word, or else None."""
    if words in names:
        return words
    is_match = matching(pa.array(names), words)
    return next(compress(names, is_match), None)


def name_choices(subject: Subject, names: list[str], shown: str) -> dict[str, str]:
    """Returns an option's choices: the first `MOST_OFFERED` names and the `shown` one, mapped to their short forms."""
    short = subject.short_names.within(TITLE_CHARACTERS)
    return {name: short.get(name, name) for name in [*names[:MOST_OFFERED], shown]}
