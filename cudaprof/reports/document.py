"""A short document as Markdown, or as one HTML page that needs nothing else. All text is escaped."""

import html
import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace

from cudaprof.results.units import one_line

_STYLE = """
:root { color-scheme: light dark; font: 14px/1.45 system-ui, sans-serif }
body { margin: 1.5em 2em }
table { border-collapse: collapse; margin: .6em 0 }
th, td { padding: .25em .7em; border-bottom: 1px solid #8884; text-align: left; vertical-align: top }
code { font-size: 12px; overflow-wrap: anywhere; display: block; min-width: 22em }
p, pre { max-width: 56rem; margin: .5em 0 }
p:has(b) { margin-top: 1.2em }
pre { font-size: 12px; white-space: pre-wrap; overflow-wrap: anywhere; padding: .4em .7em; background: #8882 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.bar { min-width: 7em; background: linear-gradient(#3f90da55, #3f90da55) no-repeat left center }
.faster { color: #2b8ac6; font-weight: 600 } .slower { color: #d5482f; font-weight: 600 } .inconclusive { opacity: .65 }
"""


@dataclass(frozen=True)
class Cell:
    """A cell of a grid. Only HTML shows the `tooltip`, the `bar` (from 0 to 1) and the `css_class`."""

    text: str
    is_code: bool = False
    tooltip: str = ""
    bar: float | None = None
    css_class: str = ""


@dataclass(frozen=True)
class Grid:
    """A table of cells. `numbers` are the indices of the columns that are aligned right."""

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


@dataclass(frozen=True)
class Quotation:
    """A line of source code."""

    text: str


Block = Grid | Heading | Paragraph | Quotation


def reworded(block: Block, reword: Callable[[str], str]) -> Block:
    """Returns the block with each of its texts passed through `reword`."""
    if not isinstance(block, Grid):
        return replace(block, text=reword(block.text))
    rows = [[replace(cell, text=reword(cell.text), tooltip=reword(cell.tooltip)) for cell in row] for row in block.rows]
    return replace(block, rows=rows)


def as_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _markdown(block: Block) -> str:
    if isinstance(block, Heading):
        return f"{'#' * block.level} {_escaped(block.text)}"
    if isinstance(block, Paragraph):
        return f"**{_escaped(block.text)}**" if block.strong else _escaped(block.text)
    if isinstance(block, Quotation):
        return f"    {one_line(block.text)}"
    rule = ["--:" if number in block.numbers else "---" for number in range(len(block.titles))]
    rows = [[_markdown_cell(cell) for cell in row] for row in block.rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (block.titles, rule, *rows))


def _markdown_cell(cell: Cell) -> str:
    return _code(cell.text) if cell.is_code else _escaped(cell.text)


def _escaped(text: str) -> str:
    """Escapes Markdown's marks, and whatever a viewer would turn into a link or a mention."""
    return re.sub(r"[\\`*_\[\]<>&|#~$@!]|:(?=/)|(?<=www)\.", r"\\\g<0>", one_line(text))


def _code(text: str) -> str:
    """Fences the text as code, with more backticks than any run of them in it."""
    inner = one_line(text).replace("|", "\\|")
    if text and "`" not in text:
        return f"`{inner}`"
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * (longest_run + 1)
    return f"{fence} {inner} {fence}"


def as_html(blocks: Iterable[Block]) -> str:
    """Returns a whole page. The first block must be a heading, which is also the page's title."""
    first, *rest = blocks
    assert isinstance(first, Heading)
    head = f'<meta charset="utf-8"><title>{html.escape(first.text)}</title><style>{_STYLE}</style>'
    body = "\n".join(map(_html, (first, *rest)))
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<h{block.level}>{html.escape(block.text)}</h{block.level}>"
    if isinstance(block, Paragraph):
        text = html.escape(block.text)
        return f"<p><b>{text}</b></p>" if block.strong else f"<p>{text}</p>"
    if isinstance(block, Quotation):
        return f"<pre>{html.escape(one_line(block.text))}</pre>"
    header = _html_row("th", [Cell(title) for title in block.titles], block.numbers)
    body = "".join(_html_row("td", row, block.numbers) for row in block.rows)
    return f"<table>\n{header}{body}</table>"


def _html_row(tag: str, cells: Sequence[Cell], numbers: Container[int]) -> str:
    inner = "".join(_html_cell(tag, cell, column in numbers) for column, cell in enumerate(cells))
    return f"<tr>{inner}</tr>\n"


def _html_cell(tag: str, cell: Cell, is_number: bool) -> str:
    classes = []
    style = ""
    if is_number:
        classes.append("number")
    if cell.bar is not None:
        classes.append("bar")
        style = f"background-size: {cell.bar:.1%} 1.4em"
    if cell.css_class:
        classes.append(cell.css_class)
    attributes = {"class": " ".join(classes), "title": cell.tooltip, "style": style}
    opening = "".join(f' {key}="{html.escape(value)}"' for key, value in attributes.items() if value)
    text = html.escape(one_line(cell.text))
    if cell.is_code:
        text = f"<code>{text}</code>"
    return f"<{tag}{opening}>{text}</{tag}>"
