import re

import pytest
from support import ROOT
from typer.main import get_command

from cudaprof.cli.main import app
from cudaprof.gui.views.catalogue import ALIGNED, COMPARISON, PLOTS, TIMELINE
from cudaprof.reports.manual import write_manual
from cudaprof.results import columns

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_manual_explains_every_column_as_the_window_does():
    page = (ROOT / "docs/tables.md").read_text()
    known = [column for column in vars(columns).values() if isinstance(column, columns.Column)]
    rows = [f"| {column.title} | `{column.key}` | {column.explanation} |" for column in known]
    assert [row for row in rows if row not in page] == []


def test_the_manual_names_every_command_and_flag():
    manual = "".join(page.read_text() for page in PAGES)
    commands = get_command(app).commands
    for name, command in (commands | commands["frame"].commands).items():
        flags = [option.opts for option in command.params if option.opts[0].startswith("-")]
        assert f"`{name}" in manual
        assert [spellings for spellings in flags if not any(f"{flag}" in manual for flag in spellings)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_manual_explains_every_option_of_every_plot():
    manual = "".join(page.read_text() for page in PAGES)
    options = [option for kind in (TIMELINE, COMPARISON, ALIGNED, *PLOTS) for option in kind.options]
    assert [o.key for o in options if f"| {o.title} | `{o.key}`" not in manual] == []


def test_the_html_manual_needs_nothing_but_its_own_pages(tmp_path):
    write_manual(tmp_path)
    pages = {path.name: path.read_text() for path in tmp_path.glob("*.html")}
    assert len(pages) == len(PAGES) - 1
    for name, page in pages.items():
        assert all((tmp_path / picture).is_file() for picture in re.findall(r'src="([^"]*)"', page))
        for target, anchor in re.findall(r'href="(?!https:)([^"#]*)#?([^"]*)"', page):
            assert not anchor or f'id="{anchor}"' in pages[target or name]
            assert (target or name) in pages
