"""The pages of docs/ as HTML that needs nothing from the network."""

import html
import re
import shutil
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from cudaprof.resources import DOCS

if TYPE_CHECKING:
    from markdown_it.token import Token

FIRST_PAGE = "window"
# The order of the contents. Pages that are not named here follow.
_ORDER = (
    FIRST_PAGE,
    "tutorial-pytorch",
    "tutorial-kernel",
    "tutorial-ci",
    "recording",
    "live",
    "long-jobs",
    "remote",
    "ranks",
    "communication",
    "findings",
    "steps",
    "code",
    "code-view",
    "memory",
    "memory-view",
    "comparing",
    "tables",
    "timeline",
    "plots",
    "filter",
    "kernel-page",
    "counters",
    "source",
    "kernels",
    "debugging",
    "frames",
    "formats",
    "sql",
    "devices",
    "projects",
    "trust",
    "commands",
    "python",
    "changelog",
)
_STYLE = """
body { font-family: sans-serif; max-width: 60em; margin: 12px }
pre { white-space: pre-wrap }
img { max-width: 100% }
table { border-collapse: collapse; margin-top: 8px; margin-bottom: 8px }
th, td { border: 1px solid #999; padding: 4px 8px; text-align: left }
"""


def page_titles() -> dict[str, str]:
    """Returns the title of each page by its name, with the pages for users first."""
    names = dict.fromkeys([*_ORDER, *sorted(path.stem for path in DOCS.glob("*.md"))])
    return {name: _source(name).partition("\n")[0].removeprefix("# ") for name in names}


def pictures() -> dict[str, Path]:
    return {path.name: path for path in DOCS.glob("*.png")}


def _source(name: str) -> str:
    return (DOCS / f"{name}.md").read_text("utf-8")


def page_html(name: str, with_contents: bool = False) -> str:
    """Renders one page. `with_contents` puts links to all pages above it."""
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    tokens = markdown.parse(_source(name))
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", _anchor(following.content))
        for child in following.children or []:
            if child.type == "link_open":
                _point_at_html(child)
    body = markdown.renderer.render(tokens, markdown.options, {})
    titles = page_titles()
    if with_contents:
        links = " · ".join(f'<a href="{page}.html">{html.escape(title)}</a>' for page, title in titles.items())
        body = f"<p>{links}</p>{body}"
    head = f'<meta charset="utf-8"><title>{html.escape(titles[name])} – cudaprof</title><style>{_STYLE}</style>'
    return f"<!DOCTYPE html><html><head>{head}</head><body>{body}</body></html>"


def _anchor(heading: str) -> str:
    """Names a heading as GitHub does, so that the same links work there."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _point_at_html(link: "Token") -> None:
    """Points a link at the HTML page. A link into the source tree loses its target, which is not installed."""
    target = str(link.attrs.pop("href"))
    if not target.startswith("../"):
        link.attrSet("href", re.sub(r"^([\w-]+)\.md", r"\1.html", target))


def write_manual(folder: Path) -> Path:
    """Writes all pages and pictures, and returns the path of the first page."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in page_titles():
        (folder / f"{name}.html").write_text(page_html(name, with_contents=True), "utf-8")
    for name, picture in pictures().items():
        shutil.copyfile(picture, folder / name)
    return folder / f"{FIRST_PAGE}.html"
