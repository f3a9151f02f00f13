"""Finds the launches in what Nsight Compute prints without --csv: its details page, its raw page, or a summary.

    [9] app@127.0.0.1
      blend(float *, int) (1056, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
        Section: GPU Speed Of Light Throughput
        ----------------- ----------- ------------
        Metric Name       Metric Unit Metric Value
        ----------------- ----------- ------------
        Duration                   us       125.50
        ----------------- ----------- ------------

A line of dashes is called a rule.
"""

import re
from collections.abc import Iterator

from cudaprof.readers.input.aligned_text import Rule
from cudaprof.readers.input.text_file import Line
from cudaprof.readers.ncu.launches import Launch, Metric, Page

_PROCESS = re.compile(r"\[(?P<pid>\d{1,9})\] (?P<program>[^@]*)@\S*$")
_EXTENT = r"\(\d+, \d+, \d+\)"
# A launch's heading. The groups are named like the CSV's columns.
# Versions before 2022 give the time of day in place of the sizes.
_LAUNCH = re.compile(
    rf"(?P<kernelname>.+?)(?: (?P<gridsize>{_EXTENT})x(?P<blocksize>{_EXTENT}))?"
    r"(?:, (?P<kerneltime>\d{4}-\w{3}-\d\d [\d:]{8}))?"
    r"(?P<facts>(?:, (?:Context|Stream|Device|CC|Invocations|Block Size|Grid Size) [^,]+)+)"
)
_FACT = re.compile(r", (Context|Stream|Device|CC|Invocations) ([^,]+)")
# A section's title, a piece of ncu's advice, or one of its messages.
_BETWEEN_TABLES = re.compile(r"Section: |(?:OPT|INF|WRN|ERR)\s|==[A-Z]+==")
# A row of text whose spaces were lost when it was pasted.
_LOOSE_ROW = re.compile(
    r"(?P<name>.+?)(?: +(?P<unit>%|[num]?s|SM|[KMGT]?(?:[a-z]{2,}|\w+/\w+)))? +(?P<value>\d[\d.,]*)"
)
# A row has a name, a unit and a value. In a summary, the minimum and the maximum come before the average.
_COLUMN_COUNTS = (3, 5)


class TextPage(Page):
    def launches(self) -> Iterator[Launch]:
        about_process: dict[str, str] = {}
        launch: Launch | None = None
        section = _Section()
        for line in self.lines():
            text = line.text.strip()
            if process := _PROCESS.search(text):
                about_process = {"processid": process["pid"], "processname": process["program"].strip()}
            elif about := _about_launch(text):
                if launch:
                    yield launch
                launch = Launch(line, about_process | about)
                section = _Section()
            elif _BETWEEN_TABLES.match(text):
                section = _Section()
            elif not line.ended and section.is_cut_at(line):
                self.file.is_cut = True
            elif launch and (metric := section.take(line)):
                launch.metrics.append(metric)
        if launch:
            yield launch


def _about_launch(text: str) -> dict[str, str] | None:
    """Returns what a launch's heading says, or None if the text is no such heading."""
    if ", Stream " not in text and ", Invocations " not in text:
        return None
    heading = _LAUNCH.fullmatch(text)
    if not heading:
        return None
    about = {key: value for key, value in heading.groupdict().items() if value}
    for title, value in _FACT.findall(about.pop("facts")):
        about[title.lower()] = value
    return about


class _Section:
    """Follows the tables of a section. Each has a rule above and below its rows. Newer tables also have titles."""

    def __init__(self) -> None:
        self._rule: Rule | None = None
        self._has_titles = False
        self._has_rows = False

    def is_cut_at(self, line: Line) -> bool:
        """Says whether a last line has lost some of its digits. A whole value ends where the rule does."""
        if not self._rule or Rule.parse(line.text):
            return False
        return len(line.text.rstrip()) < self._rule.end

    def take(self, line: Line) -> Metric | None:
        """Takes the section's next line, and returns its metric if it is a row."""
        text = line.text.strip()
        if rule := Rule.parse(line.text):
            self._take_rule(rule)
            return None
        if text.startswith("Metric Name"):
            self._has_titles = text.endswith("Metric Value")  # A summary's titles end otherwise.
            return None
        is_aligned = self._rule and len(line.text.rstrip()) == self._rule.end
        if self._has_titles and not is_aligned and (loose := _LOOSE_ROW.fullmatch(text)):
            self._has_rows = True
            return Metric(line, loose["name"], loose["unit"] or "", loose["value"])
        if self._rule and (cells := self._rule.cells(line.text)):
            self._has_rows = True
            name, unit, *_, value = cells
            is_raw_name = "__" in name and " " not in name
            if is_raw_name:
                name = name.lower()  # To match the names from the raw page's CSV.
            return Metric(line, name, unit, value)
        return None

    def _take_rule(self, rule: Rule) -> None:
        closes_table = self._has_rows
        if closes_table:
            self._rule = None
            self._has_titles = False
            self._has_rows = False
        elif len(rule.spans) in _COLUMN_COUNTS:
            self._rule = rule
        else:
            self._rule = None
