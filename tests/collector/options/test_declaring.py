"""An option that is declared once is known everywhere."""

import ast
import inspect
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import api_stub
import made_up_option
import pytest
from made_up_option import STACK_DEPTH, SYMBOLS
from PySide6.QtWidgets import QCheckBox, QLabel
from support import ROOT

import cudaprof.api  # Its signatures are made on import, so before any test declares an option.
from cudaprof.collector.options import catalogue, kinds
from cudaprof.collector.options.catalogue import OPTIONS
from cudaprof.collector.options.option import OptionGroup, RecordingOption
from cudaprof.collector.options.values import option_variables, with_options
from cudaprof.collector.settings import Collector, Settings, SystemTrace
from cudaprof.errors import CudaprofError
from cudaprof.gui.dialogs.settings import SettingsDialog
from cudaprof.project import cpj
from cudaprof.project.consent import Request
from cudaprof.project.file import ProjectFile
from cudaprof.project.model import Project
from cudaprof.reports.properties import session_section

SHOW_VARIABLE = ["sh", "-c", 'echo "$CUDAPROF_STACK_DEPTH"']
SHOW_SWITCH = ["sh", "-c", 'echo "$CUDAPROF_SYMBOLS"']


@pytest.fixture
def declare():
    """Gives a function that adds an option for the length of a test."""
    usual = list(OPTIONS)
    yield OPTIONS.append
    OPTIONS[:] = usual


def run_with_option(*arguments):
    command = [sys.executable, made_up_option.__file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)


def stored(settings):
    return cpj.serialize(Project(settings))


def loaded(data):
    return cpj.parse(data, Path("p.cpj")).settings


def open_dialog(qtbot, settings):
    dialog = SettingsDialog(None, settings, None, Project(), "", "", {})
    qtbot.addWidget(dialog)
    return dialog


def test_the_flag_reaches_the_collector_and_the_project_and_is_run_again(scripted, declare):
    help_text = " ".join(run_with_option("record", "--help").stdout.split())
    assert f"--stack-depth N {STACK_DEPTH.help} [default: 8]" in help_text
    assert run_with_option("record", "--stack-depth", "20", "--", *SHOW_VARIABLE).stdout == "20\n"

    declare(STACK_DEPTH)
    (session,) = ProjectFile.named("cudaprof.cpj").read().sessions
    assert ["Stack depth", "20"] in session_section(session).rows
    assert cudaprof.rerun("cudaprof.cpj").output == "20\n"


def test_env_has_the_flag(cupti_double):
    printed = run_with_option("env", "--stack-depth", "20", "--format", "json").stdout
    assert json.loads(printed)["variables"]["CUDAPROF_STACK_DEPTH"] == "20"


def test_a_switch_that_is_on_by_default_has_a_flag_that_turns_it_off(scripted, declare):
    help_text = run_with_option("record", "--help").stdout
    assert "--no-symbols" in help_text
    assert "--no-profiler-api" not in help_text
    assert run_with_option("record", "-p", "usual.cpj", "--", *SHOW_SWITCH).stdout == "1\n"
    assert run_with_option("record", "--no-symbols", "--", *SHOW_SWITCH).stdout == "0\n"
    assert 'symbols="false"' in Path("cudaprof.cpj").read_text()

    declare(SYMBOLS)
    (session,) = ProjectFile.named("cudaprof.cpj").read().sessions
    assert ["Symbols", "no"] in session_section(session).rows
    assert cudaprof.rerun("cudaprof.cpj").output == "0\n"


def test_env_turns_off_a_switch_that_is_on_by_default(cupti_double):
    printed = run_with_option("env", "--no-symbols", "--format", "json").stdout
    assert json.loads(printed)["variables"]["CUDAPROF_SYMBOLS"] == "0"


def test_the_api_turns_off_a_switch_that_is_on_by_default(scripted, declare):
    declare(SYMBOLS)
    assert cudaprof.record(SHOW_SWITCH, symbols=False).output == "0\n"
    assert cudaprof.record(SHOW_SWITCH).output == "1\n"


def test_the_dialog_turns_off_a_switch_that_is_on_by_default(qtbot, declare):
    declare(SYMBOLS)
    dialog = open_dialog(qtbot, Settings("app"))
    (box,) = [box for box in dialog.findChildren(QCheckBox) if box.text() == "Symbols"]
    assert box.isChecked()
    box.setChecked(False)
    dialog.start.click()
    assert SYMBOLS.value_in(dialog.settings) is False


def test_the_api_takes_it_and_checks_it(scripted, declare):
    declare(STACK_DEPTH)
    assert cudaprof.record(SHOW_VARIABLE, stack_depth=20).output == "20\n"
    assert cudaprof.record(SHOW_VARIABLE).output == "8\n"
    with pytest.raises(CudaprofError, match="Stack depth must be 1 or more, not 0"):
        cudaprof.record(SHOW_VARIABLE, stack_depth=0)


@pytest.mark.parametrize("shown", ["inspect.signature(cudaprof.record)", "api_stub.stub_text()"], ids=["help", "stub"])
def test_the_signature_of_the_api_shows_it(shown):
    code = (
        "import made_up_option as made_up; made_up.OPTIONS.append(made_up.STACK_DEPTH);"
        f"import api_stub, cudaprof, inspect; print({shown})"
    )
    signature = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "tests", text=True)
    assert "stack_depth: int = 8" in signature
    assert "collector: str = 'cupti'" in signature
    assert "time_limit: float | None = None" in signature


def test_the_stub_for_type_checkers_has_the_declared_options():
    # The formatter may have changed its layout.
    stub = ast.dump(ast.parse(api_stub.STUB.read_text()))
    assert stub == ast.dump(ast.parse(api_stub.stub_text())), "Run `python tests/api_stub.py`."


def test_an_unknown_keyword_is_refused_with_the_nearest_known_one():
    with pytest.raises(TypeError, match=r"'timelimit'\. Did you mean 'time_limit'\?"):
        cudaprof.record(["true"], timelimit=1)


@pytest.mark.parametrize("group", OptionGroup)
def test_the_dialog_shows_it_in_whichever_group_it_names(qtbot, declare, group):
    declare(replace(STACK_DEPTH, group=group))
    dialog = open_dialog(qtbot, Settings("app"))
    (label,) = [label for label in dialog.findChildren(QLabel) if label.text() == "Stack depth"]
    assert label.parent().title() == group.value


def test_the_dialog_has_a_field_for_it(qtbot, declare):
    declare(STACK_DEPTH)
    dialog = open_dialog(qtbot, Settings("app"))
    (label,) = [label for label in dialog.findChildren(QLabel) if label.text() == "Stack depth"]
    assert label.buddy().value() == 8
    label.buddy().setValue(20)
    dialog.start.click()
    assert STACK_DEPTH.value_in(dialog.settings) == 20


def test_a_project_without_it_has_the_default_and_is_written_as_before(declare):
    before = stored(Settings("app"))
    declare(STACK_DEPTH)
    assert STACK_DEPTH.value_in(loaded(before)) == 8
    assert stored(loaded(before)) == before


def test_a_project_with_a_bad_value_or_an_unknown_option_is_refused(declare):
    declare(STACK_DEPTH)
    data = stored(with_options(Settings("app"), {STACK_DEPTH: 20}))
    assert STACK_DEPTH.value_in(loaded(data)) == 20
    with pytest.raises(cpj.BrokenProject, match=r"stack-depth.*deep"):
        loaded(data.replace(b'stack-depth="20"', b'stack-depth="deep"'))
    OPTIONS.remove(STACK_DEPTH)
    with pytest.raises(cpj.BrokenProject, match=r"stack-depth.*not allowed"):
        loaded(data)


@pytest.mark.parametrize(
    ("kind", "default", "value", "variable"),
    [
        (kinds.Switch(), False, True, "1"),
        (kinds.Switch(), True, False, "0"),
        (kinds.Count(), None, 3, "3"),
        (kinds.Count(), 8, 0, "0"),
        (kinds.Seconds(), None, 1.5, "1500000000"),
        (kinds.Text("NAME"), None, " a<b>\x1b 100%41 größe ", " a<b>\x1b 100%41 größe "),
        (catalogue.COLLECTOR.kind, Collector.CUPTI, Collector.NSYS, "nsys"),
        (catalogue.TRACE.kind, (), (SystemTrace.OS, SystemTrace.VULKAN), "os vulkan"),
    ],
    ids=["switch", "switch-off", "count", "count-zero", "seconds", "text", "one-of", "some-of"],
)
def test_each_kind_of_value_survives_the_project_and_the_dialog(qtbot, declare, kind, default, value, variable):
    option = RecordingOption(
        name="new", kind=kind, default=default, help="", title="New", variable="NEW", group=OptionGroup.RUN
    )
    declare(option)
    given = with_options(Settings("app"), {option: value})
    assert option_variables(given) == option_variables(Settings("app")) | {"NEW": variable}
    for settings in (given, Settings("app")):
        assert loaded(stored(settings)) == settings
        dialog = open_dialog(qtbot, settings)
        dialog.start.click()
        assert dialog.start_wanted
        assert dialog.settings == settings


def test_consent_covers_only_an_option_that_chooses_code_and_is_given(declare):
    plugin = RecordingOption(
        name="plugin", kind=kinds.Text("FILE"), default=None, help="", title="Plugin", chooses_code=True
    )
    plain = Settings("app")
    Request(plain).agree()
    declare(plugin)
    declare(STACK_DEPTH)
    assert Request(with_options(plain, {STACK_DEPTH: 20})).is_agreed

    request = Request(with_options(plain, {plugin: "/opt/theirs.so"}))
    assert not request.is_agreed
    assert "--plugin /opt/theirs.so" in request.text
    request.agree()
    assert request.is_agreed
    assert not Request(with_options(plain, {plugin: "/opt/other.so"})).is_agreed


def test_an_agreement_keeps_the_name_under_which_users_have_it_stored(tmp_path):
    settings = Settings("train", ("--size", "64"), "/work", (("A", "1"),), host="gpu")
    Request(replace(settings, repeats=3, all_api_calls=True)).agree()
    assert [path.name for path in tmp_path.glob(".data/cudaprof/agreed/*")] == [
        "e544fe53ddb375c475cafabe137f9134e1a5a6a10942c51bc4d83197397206d5"
    ]


def test_the_manual_names_every_keyword_of_the_api():
    page = (ROOT / "docs/python.md").read_text()
    _, *keywords = inspect.signature(cudaprof.record).parameters
    assert [keyword for keyword in keywords if f"`{keyword}`" not in page] == []
