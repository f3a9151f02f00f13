"""Asks for files."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

PROJECTS = "Projects (*.cpj)"
TRACES = "Nsight Systems files (*.sqlite *.nsys-rep);;All files (*)"
ANY_SOURCE = f"Projects and traces (*.cpj *.sqlite *.nsys-rep);;{PROJECTS};;All files (*)"
CSV = "CSV (*.csv)"


def ask_to_open(parent: QWidget, title: str, folder: Path, kinds: str) -> list[Path]:
    return [Path(path) for path in QFileDialog.getOpenFileNames(parent, title, str(folder), kinds)[0]]


def ask_to_save(parent: QWidget, title: str, suggested: Path, kinds: str, replacing: bool = True) -> Path | None:
    """With `replacing`, the dialog asks before it returns a file that exists."""
    options = QFileDialog.Option(0) if replacing else QFileDialog.Option.DontConfirmOverwrite
    path = QFileDialog.getSaveFileName(parent, title, str(suggested), kinds, options=options)[0]
    return Path(path) if path else None
