import subprocess
import sys

from PySide6.QtCore import Qt
from support import FIXTURES, act, column_texts, show

import cudaprof
from cudaprof.gui.occupancy.calculator import OccupancyDialog


def test_the_calculator_begins_with_the_barriers_of_the_chosen_row(qtbot, open_window, scripted):
    module = f"module:{FIXTURES / 'barriers-cuda-12.1.cubin'}"
    cudaprof.record([scripted, "init", module, "launch:_Z1kPf", "sync"], project="barriers.cpj")
    window = open_window("barriers.cpj")
    pane = show(qtbot, window, "kernels")
    assert [column_texts(pane, key) for key in ("occupancy_percent", "barriers")] == [["25.0%"], ["16"]]
    pane.view.setCurrentIndex(pane.view.model().index(0, 0))
    act(qtbot, window, "calculator")
    (calculator,) = window.findChildren(OccupancyDialog)
    assert calculator.answer.text().startswith("Occupancy 25%")


def test_a_click_on_a_curve_picks_that_value(qtbot, window):
    act(qtbot, window, "calculator")
    (calculator,) = window.findChildren(OccupancyDialog)
    curve = calculator.curves["block"]
    qtbot.mouseClick(curve, Qt.MouseButton.LeftButton, pos=curve.rect().bottomRight())
    assert calculator.values["block"].value() == 1024
    assert curve.now == (1024, 100)


OPEN_BEFORE_ANY_PLOT = """
import sys, threading
from PySide6.QtWidgets import QApplication
from cudaprof.gui.occupancy.calculator import OccupancyDialog
from cudaprof.gui.shell.application import Window

def note(event, arguments):
    if event == "import" and arguments[0] == "pyqtgraph":
        print("On the UI thread:", threading.current_thread() is threading.main_thread())

sys.addaudithook(note)
application = QApplication([])
window = Window()
window.actions_by_id["calculator"].trigger()
while not window.tasks.idle:
    application.processEvents()
print("Shown:", window.findChild(OccupancyDialog).isVisible())
window.close()
"""


def test_the_calculator_does_not_stall_the_window_to_import_pyqtgraph():
    done = subprocess.run([sys.executable, "-c", OPEN_BEFORE_ANY_PLOT], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == ["On the UI thread: False", "Shown: True"], done.stderr
