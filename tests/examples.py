"""The terminal examples of the manual: blocks marked `console`, in which a command begins with `$ `."""

import re
from dataclasses import dataclass

from support import ROOT

OMISSION = "…"


@dataclass(frozen=True)
class Example:
    command: str
    shown_lines: tuple[str, ...]

    def missing_from(self, output: str) -> list[str]:
        """Returns the lines that the manual shows and the output lacks. The manual marks what it omits with "…"."""
        printed = " ".join(output.split())
        missing = []
        for line in self.shown_lines:
            pieces = " ".join(line.split()).split(OMISSION)
            if not all(piece.strip() in printed for piece in pieces):
                missing.append(line)
        return missing


def examples_of(page_name: str) -> list[Example]:
    page = (ROOT / "docs" / f"{page_name}.md").read_text()
    examples = []
    for block in re.findall(r"^```console\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        joined = re.sub(r"\\\n\s*", "", block)
        for exchange in re.split(r"^\$ ", joined, flags=re.MULTILINE)[1:]:
            command, *shown_lines = exchange.splitlines()
            examples.append(Example(command, tuple(shown_lines)))
    return examples
