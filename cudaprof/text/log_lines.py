"""Gives the lines of a log as its program printed them, without what launchers, terminals and CI services add."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# Joined files have byte order marks in the middle, and a log that was emptied while it was written has zero bytes.
# Buildkite hides its timestamps in a sequence that terminals do not show.
_INVISIBLE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]|\x1b_bk;t=\d+\x07|[\ufeff\0]")

_TIME = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE_AND_TIME = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}"
# These two services follow the time with a mark of their own.
_GITLAB_STREAM = r" \d\d[OE][ +]"
_TEAMCITY_STEP = r"[ iWEF]: ?\t+ ?(?:\[Step \d+/\d+\] ?)?"
_TIMESTAMPS = (
    rf"{_DATE_AND_TIME}(?:{_GITLAB_STREAM}| |$)",  # GitLab, GitHub Actions, Azure Pipelines, Kubernetes
    rf"{_TIME}(?: |$)",  # Jenkins
    rf"\[{_DATE_AND_TIME}\] ?",  # Jenkins
    rf"\[{_TIME}\](?:{_TEAMCITY_STEP}| ?)",  # TeamCity, Jenkins
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME} ",  # ts
)
# These say which of several programs printed a line.
_LABELS = (
    r" {0,6}\d{1,7}:(?: |$)",  # srun -l
    r"\[\d+,\d+\]<std(?:out|err)>: ?",  # mpirun --tag-output
    # Nsight Compute's own `[pid] program@host` is no label.
    r"\[\d+\](?: |$)(?![^\[@\"]*@\S*\s*$)",  # mpiexec -l
    r"\[[a-z]+\d+\]: ?",  # torchrun --tee
    r" {0,6}\d{1,4}>",  # MSBuild
    r"#\d+ \d+\.\d+ ",  # docker build
    r"[\w.-]+[-_]\d+ +\| ",  # docker compose
    r"\[pod/[^\] ]+\] ",  # kubectl logs --prefix
    rf"[^\t]+\t[^\t]+\t(?={_DATE_AND_TIME})",  # gh run view --log
)
_ANY_TIMESTAMP = re.compile("|".join(_TIMESTAMPS))
_ANY_LABEL = re.compile("|".join(_LABELS))
# A CI log of a container that runs a launcher has at most this many prefixes on a line.
_MOST_PREFIXES = 4


class LogLine(NamedTuple):
    """A line with its line break. `label` names the rank or job that printed it, if the log tells."""

    number: int
    label: str
    text: str


def split_prefix(text: str) -> tuple[str, str]:
    """Returns the line's label, which may be empty, and the line as it was printed."""
    if "\x1b" in text or "\ufeff" in text or "\0" in text:  # These tests are quicker than the pattern.
        text = _INVISIBLE.sub("", text)
    text = text.replace("\xa0", " ")  # Text that was copied from a web page has these.
    label = ""
    for _ in range(_MOST_PREFIXES):
        if timestamp := _ANY_TIMESTAMP.match(text):
            text = text[timestamp.end() :]
        elif labelled := _ANY_LABEL.match(text):
            if text.startswith("#"):  # docker build follows its step's number with a time.
                label += labelled[0].partition(" ")[0]
            else:
                label += labelled[0].strip()
            text = text[labelled.end() :]
        else:
            break
    return label, text


def log_lines(texts: Iterable[str]) -> Iterator[LogLine]:
    """Gives the lines without a label first, and then those of each label together, since ranks print at once."""
    lines_by_label: dict[str, list[LogLine]] = defaultdict(list)
    for number, text in enumerate(texts, 1):
        line = LogLine(number, *split_prefix(text))
        if line.label:
            lines_by_label[line.label].append(line)
        else:
            yield line
    for lines in lines_by_label.values():
        yield from lines
