import re
import shlex
import shutil

import pytest
from examples import examples_of
from support import ROOT, SAMPLE
from typer.main import get_command
from typer.testing import CliRunner

from cudaprof.cli.main import app
from cudaprof.gui.views.catalogue import VIEWS
from cudaprof.reports.manual import write_manual
from cudaprof.results import columns

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_manual_explains_every_column_as_the_window_does():
    page = (ROOT / "docs/tables.md").read_text()
    known = [column for column in vars(columns).values() if isinstance(column, columns.Column)]
    rows = [f"| {column.title} | `{column.key}` | {column.explanation} |" for column in known]
    assert [row for row in rows if row not in page] == []


def mentions(text, word):
    """Tells whether the word stands whole in the text, so that -p is not found in --project or in a-page."""
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) is not None


def test_a_flag_is_not_found_within_another_word():
    assert mentions("`-p FILE`", "-p")
    assert not mentions("--project, read-only, a-p, -pp", "-p")
    assert not mentions("--counters-for", "--counters")


def test_the_manual_names_every_command_with_every_spelling_of_its_flags():
    pages = [page.read_text() for page in PAGES if page.name != "changelog.md"]
    commands = get_command(app).commands
    missing = []
    for name, command in (commands | commands["frame"].commands).items():
        its_pages = "".join(page for page in pages if re.search(rf"(`|cudaprof |frame ){name}\b", page))
        assert its_pages, name
        its_pages += (ROOT / "docs/commands.md").read_text()
        flags = [flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")]
        missing += [f"{name} {flag}" for flag in flags if not mentions(its_pages, flag)]
    assert not missing, ", ".join(missing)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def examples_that_read_the_sample():
    """Yields them, except those that need a shell, show an error, or print dates in the local time zone."""
    for page in sorted((ROOT / "docs").glob("*.md")):
        for example in examples_of(page.stem):
            text = "\n".join([example.command, *example.shown_lines])
            if " sample.cpj" in example.command and not re.search(r" \| |error:|cudaprof sessions", text):
                yield example


@pytest.mark.parametrize("example", list(examples_that_read_the_sample()), ids=lambda example: example.command)
def test_an_example_shows_what_the_command_prints(example, tmp_path):
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    done = CliRunner().invoke(app, shlex.split(example.command)[1:])
    assert example.missing_from(done.stdout + done.stderr) == []


def test_the_manual_explains_every_option_of_every_plot():
    manual = "".join(page.read_text() for page in PAGES)
    options = [option for view in VIEWS.values() if view.plot for option in view.plot.options]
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
