"""A view is declared in one place, and everything else derives from that."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import logs
import pytest
from PySide6.QtWidgets import QMenu, QTabBar
from support import RUNS, act, settle, show
from typer.testing import CliRunner

from cudaprof.cli.main import app
from cudaprof.gui.dialogs.manual import Manual
from cudaprof.gui.plots.kind import PlotKind
from cudaprof.gui.views.catalogue import VIEWS, plot_view, plotted_views
from cudaprof.gui.views.summary.kinds import SUMMARY_PLOT
from cudaprof.reports.manual import page_titles
from cudaprof.sessions.opening import Source
from cudaprof.trace.needs import Need


@pytest.fixture
def declare(monkeypatch):
    """Gives a function that declares the made-up view Weather, with the needs that it is given."""

    def declare_weather(*needs):
        kind = PlotKind("weather", "Weather", SUMMARY_PLOT.factory, SUMMARY_PLOT.options)
        view = plot_view(kind, manual_page="devices", needs=needs, shortcut="Ctrl+Shift+W")
        monkeypatch.setitem(VIEWS, view.key, view)

    return declare_weather


def tabs_named(window, text):
    """Returns the row and the index of each tab with this text that is not hidden."""
    rows = window.view.findChildren(QTabBar)
    tabs = [(row, index) for row in rows for index in range(row.count())]
    return [(row, index) for row, index in tabs if row.tabText(index) == text and row.isTabVisible(index)]


def plot(*arguments):
    return CliRunner().invoke(app, ["plot", *map(str, arguments)])


def test_a_made_up_view_has_a_tab_a_menu_entry_and_a_manual_page(qtbot, declare, open_window, mixed_sqlite):
    declare(Need.TIMESTAMPS)
    window = open_window(mixed_sqlite)
    show(qtbot, window, "kernels")
    ((row, index),) = tabs_named(window, "Weather")
    row.setCurrentIndex(index)
    settle(qtbot, window)
    assert window.view.pane.kind.key == "weather"
    assert window.view.pane.figure

    act(qtbot, window, "manual")
    assert window.findChild(Manual).page == "devices"

    show(qtbot, window, "overview")
    (kernels_menu,) = (menu for menu in window.findChildren(QMenu) if menu.title() == "&Kernels")
    (entry,) = (action for action in kernels_menu.actions() if action.text() == "Weather")
    assert entry.shortcut().toString() == "Ctrl+Shift+W"
    entry.trigger()
    assert window.view.pane.kind.key == "weather"


def test_the_plot_command_lists_and_draws_a_made_up_view(qapp, declare, mixed_sqlite):
    declare(Need.TIMESTAMPS)
    assert re.search(r"\bweather\b", plot("--help").output)
    assert "weather" in str(plot(mixed_sqlite, "--view", "climate", "-o", "climate.svg").exception)
    assert plot(mixed_sqlite, "--view", "weather", "-o", "weather.svg").exit_code == 0
    assert "memcpy HtoD" in Path("weather.svg").read_text()


def test_a_made_up_view_says_why_it_is_empty(qtbot, declare, open_window):
    declare(Need.TIMESTAMPS)
    without_timestamps = logs.written(logs.DRIVER_PAIRS)
    pane = show(qtbot, open_window(without_timestamps), "weather-plot")
    assert pane.placeholder.isVisible()
    assert pane.placeholder.title.text() == Need.TIMESTAMPS.value
    assert str(plot(without_timestamps, "--view", "weather", "-o", "weather.svg").exception) == Need.TIMESTAMPS.value


def test_a_view_that_a_session_cannot_have_has_no_tab_and_its_menu_entry_says_why(declare, open_window, mixed_sqlite):
    declare(Need.FRAME)
    window = open_window(mixed_sqlite)
    entry = window.actions_by_id["view.weather-plot"]
    assert tabs_named(window, "Weather") == []
    assert not entry.isEnabled()
    assert entry.statusTip() == Need.FRAME.value


def test_a_side_view_does_not_open_on_a_view_that_its_session_lacks(qtbot, declare, open_window, mixed_sqlite):
    declare(Need.SINGLE_CALLS)
    window = open_window(logs.written(logs.NVPROF_SUMMARY))
    (only_totals,) = window.workspace.entries
    window.commands.open_sources([Source(mixed_sqlite)])
    settle(qtbot, window)
    show(qtbot, window, "weather-plot")
    window.views.show_beside(only_totals)
    settle(qtbot, window)
    assert window.views.beside.current.key == "overview"


def test_every_view_names_a_page_of_the_manual():
    assert {view.manual_page for view in VIEWS.values()} <= page_titles().keys()


OPEN_THEN_PLOT = """
import sys
from PySide6.QtWidgets import QApplication
from cudaprof.gui.shell.application import Window
from cudaprof.sessions.opening import Source

application = QApplication([])
window = Window()
window.show()
window.commands.open_sources([Source.parse("runs/sample.cpj")])
for key in ("overview", "kernels", "summary-plot"):
    while not window.view:
        application.processEvents()
    window.view.show_tab(key)
    while not (window.view.pane.ready and window.tasks.idle):
        application.processEvents()
    window.grab()
    print(key, "pyqtgraph" in sys.modules)
window.close()
"""


def test_pyqtgraph_is_imported_only_when_a_plot_is_shown():
    shutil.copytree(RUNS, "runs")
    done = subprocess.run([sys.executable, "-c", OPEN_THEN_PLOT], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["overview False", "kernels False", "summary-plot True"], done.stderr
    assert done.returncode == 0


def test_the_user_s_choice_of_a_binding_for_pyqtgraph_is_kept_but_not_obeyed(monkeypatch):
    monkeypatch.setenv("PYQTGRAPH_QT_LIB", "PyQt5")
    script = "import os; from cudaprof.gui.occupancy.curve import pg; "
    script += "print(pg.Qt.QT_LIB, os.getenv('PYQTGRAPH_QT_LIB'))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["PySide6", "PyQt5"], done.stderr


NOTE_QT_WORK_OF_TASKS = """
import sys, threading

def qt_classes():
    # PySide enters a class into its module when it makes the class.
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("PySide6.")]
    return {value for module in modules for value in vars(module).values() if isinstance(value, type)}

classes_before = set()

def note(event, arguments):
    if event != "import":
        return
    name = arguments[0]
    if name == "pyqtgraph":
        classes_before.update(qt_classes())
    elif name == "cudaprof.gui.plots.chart.chart":
        print("Classes that pyqtgraph's import made:", qt_classes() - classes_before)
    if name.startswith(("PySide6", "cudaprof.gui")) and threading.current_thread() is not threading.main_thread():
        print("A task imported", name)

sys.addaudithook(note)
"""


def test_no_task_makes_a_class_of_qt():
    # PySide crashed in about one of 25 starts when a task made its classes while the window handled events.
    shutil.copytree(RUNS, "runs")
    script = NOTE_QT_WORK_OF_TASKS + OPEN_THEN_PLOT
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "Classes that pyqtgraph's import made: set()" in done.stdout
    assert "A task imported" not in done.stdout


def test_a_frame_s_warnings_stand_above_its_own_plots_and_a_run_s_only_above_its_overview():
    def warned_in(need):
        session = SimpleNamespace(offers={need})
        return {key for key, view in VIEWS.items() if view.shows_warnings_in(session) and not view.why_absent(session)}

    own_plots = {view.key for view in plotted_views(of_two_sessions=False).values() if Need.MEMORY not in view.needs}
    assert warned_in(Need.FRAME) == own_plots | {"draws"}
    assert warned_in(Need.CUDA_RUN) == {"overview"}
