"""Finds the launches in what Nsight Compute prints without --csv: its details page, its raw page, or a summary."""

import re
from collections.abc import Iterator

from cudaprof.readers.input.aligned_text import Rule
from cudaprof.readers.input.text_file import Line
from cudaprof.readers.ncu.launches import Launch, Metric, Page

_PROCESS = re.compile(r"\[(\d{1,9})\] ([^@]*)@\S*$")
_EXTENT = r"\(\d+, \d+, \d+\)"
# Versions before 2022 give the time of day where later ones give the sizes.
_LAUNCH = re.compile(
    rf"(?P<kernelname>.+?)(?: (?P<gridsize>{_EXTENT})x(?P<blocksize>{_EXTENT}))?"
    r"(?:, (?P<kerneltime>\d{4}-\w{3}-\d\d [\d:]{8}))?"
    r"(?P<facts>(?:, (?:Context|Stream|Device|CC|Invocations|Block Size|Grid Size) [^,]+)+)"
)
_FACT = re.compile(r", (Context|Stream|Device|CC|Invocations) ([^,]+)")
_BETWEEN_TABLES = re.compile(r"Section: |(?:OPT|INF|WRN|ERR)\s|==[A-Z]+==")
# For text whose spaces were lost when it was pasted.
_LOOSE_ROW = re.compile(r"(.+?)(?: +(%|[num]?s|SM|[KMGT]?(?:[a-z]{2,}|\w+/\w+)))? +(\d[\d.,]*)")
# A summary has the minimum and the maximum before the average.
_COLUMN_COUNTS = (3, 5)


class TextPage(Page):
    def launches(self) -> Iterator[Launch]:
        process: dict[str, str] = {}
        launch: Launch | None = None
        table = _Table()
        for line in self.lines():
            text = line.text.strip()
            if named := _PROCESS.search(text):
                process = {"processid": named[1], "processname": named[2].strip()}
            elif about := _about_launch(text):
                if launch:
                    yield launch
                launch = Launch(line, process | about)
                table = _Table()
            elif _BETWEEN_TABLES.match(text):
                table = _Table()
            elif not line.ended and table.is_cut_at(line):
                self.file.is_cut = True
            elif launch and (metric := table.take(line)):
                launch.metrics.append(metric)
        if launch:
            yield launch


def _about_launch(text: str) -> dict[str, str] | None:
    if ", Stream " not in text and ", Invocations " not in text:
        return None
    if not (match := _LAUNCH.fullmatch(text)):
        return None
    about = {key: value for key, value in match.groupdict().items() if value}
    return about | {title.lower(): value for title, value in _FACT.findall(about.pop("facts"))}


class _Table:
    """Follows the tables of a section. Each has a rule above its rows and one below, and newer ones have titles."""

    def __init__(self) -> None:
        self._rule: Rule | None = None
        self._has_titles = False
        self._has_rows = False

    def is_cut_at(self, line: Line) -> bool:
        """Values end where the rule does, so a shorter last line has lost some of its digits."""
        if not self._rule or Rule.parse(line.text):
            return False
        return len(line.text.rstrip()) < self._rule.spans[-1][1]

    def take(self, line: Line) -> Metric | None:
        text = line.text.strip()
        if rule := Rule.parse(line.text):
            is_closing = self._has_rows
            self._rule = None if is_closing or len(rule.spans) not in _COLUMN_COUNTS else rule
            self._has_titles &= not is_closing
            self._has_rows = False
            return None
        if text.startswith("Metric Name"):
            self._has_titles = text.endswith("Metric Value")
            return None
        # An aligned value ends where the rule does.
        is_aligned = self._rule and len(line.text.rstrip()) == self._rule.spans[-1][1]
        if self._has_titles and not is_aligned and (loose := _LOOSE_ROW.fullmatch(text)):
            self._has_rows = True
            return Metric(line, "", loose[1], loose[2] or "", loose[3])
        if self._rule and (cells := self._rule.cells(line.text)):
            self._has_rows = True
            name = cells[0] if " " in cells[0] or "__" not in cells[0] else cells[0].lower()  # As the raw CSV has it.
            return Metric(line, "", name, cells[1], cells[-1])
        return None
