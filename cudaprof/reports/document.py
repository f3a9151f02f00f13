"""A short document as Markdown, or as one HTML page that needs nothing else. All text in it stays text."""

import html
import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from cudaprof.results.units import one_line

_STYLE = """
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif }
body { margin: 1.5em 2em }
table { border-collapse: collapse; margin: .6em 0 }
th, td { padding: .25em .7em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
code { font-size: 12px; overflow-wrap: anywhere; display: block; min-width: 22em }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.bar { min-width: 7em; background: linear-gradient(#3f90da55, #3f90da55) no-repeat left center }
.faster { color: #2b8ac6; font-weight: 600 } .slower { color: #d5482f; font-weight: 600 } .inconclusive { opacity: .65 }
"""


@dataclass(frozen=True)
class Cell:
    """Only HTML shows `whole` (on hovering), the `bar` (from 0 to 1) and the `mood`."""

    text: str
    is_code: bool = False
    whole: str = ""
    bar: float | None = None
    mood: str = ""


@dataclass(frozen=True)
class Grid:
    """`numbers` are the columns that are aligned right."""

    titles: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    numbers: Container[int]


@dataclass(frozen=True)
class Heading:
    text: str
    level: int


@dataclass(frozen=True)
class Paragraph:
    text: str
    strong: bool = False


Block = Grid | Heading | Paragraph


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_escaped(block.text)}"
    if isinstance(block, Paragraph):
        return f"**{_escaped(block.text)}**" if block.strong else _escaped(block.text)
    rule = ["--:" if number in block.numbers else "---" for number in range(len(block.titles))]
    rows = ([(_code if cell.is_code else _escaped)(cell.text) for cell in row] for row in block.rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (block.titles, rule, *rows))


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|#~$@!]|:(?=/)|(?<=www)\.", r"\\\g<0>", one_line(text))


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    inner = one_line(text).replace("|", "\\|")
    return f"{fence} {inner} {fence}" if "`" in text or not text else f"`{inner}`"


def as_html(blocks: Iterable[Block]) -> str:
    first, *rest = blocks
    assert isinstance(first, Heading)
    head = f'<meta charset="utf-8"><title>{html.escape(first.text)}</title><style>{_STYLE}</style>'
    body = "\n".join(map(_html, (first, *rest)))
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h{block.level}>{html.escape(block.text)}</h{block.level}>"
    if isinstance(block, Paragraph):
        return f"<p><b>{html.escape(block.text)}</b></p>" if block.strong else f"<p>{html.escape(block.text)}</p>"
    rows = [("th", [Cell(title) for title in block.titles]), *(("td", row) for row in block.rows)]
    lines = ("".join(_cell(tag, cell, at in block.numbers) for at, cell in enumerate(row)) for tag, row in rows)
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _cell(tag: str, cell: Cell, is_number: bool) -> str:
    attributes = {
        "class": " ".join(filter(None, ["number" * is_number, "bar" * (cell.bar is not None), cell.mood])),
        "title": cell.whole,
        "style": "" if cell.bar is None else f"background-size: {cell.bar:.1%} 1.4em",
    }
    opening = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items() if value)
    text = html.escape(one_line(cell.text))
    return f"<{tag}{opening}>{f'<code>{text}</code>' if cell.is_code else text}</{tag}>"
