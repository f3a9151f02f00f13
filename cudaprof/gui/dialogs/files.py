"""Asks for files."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

PROJECTS = "Projects (*.cpj)"
# Profiles are recognised by their content, and come under any name.
TRACES = "All files (*)"
ANY_SOURCE = f"All files (*);;{PROJECTS}"
EVENTS = "Chrome trace, for Perfetto (*.json);;GPU work as CSV (*.csv);;GPU work as Parquet (*.parquet)"
PACKS = "Packs (*.cpz)"
CSV = "CSV (*.csv)"
REPORTS = "HTML (*.html);;Markdown (*.md)"
PNG = "PNG (*.png)"
IMAGES = "PNG (*.png);;SVG (*.svg)"


def ask_to_open(parent: QWidget, title: str, folder: Path, kinds: str) -> list[Path]:
    return [Path(path) for path in QFileDialog.getOpenFileNames(parent, title, str(folder), kinds)[0]]


def ask_for_folder(parent: QWidget, title: str, folder: Path) -> list[Path]:
    return [Path(path)] if (path := QFileDialog.getExistingDirectory(parent, title, str(folder))) else []


def ask_to_save(parent: QWidget, title: str, suggested: Path, kinds: str, replacing: bool = True) -> Path | None:
    """With `replacing`, the dialog asks before it returns a file that exists. The chosen kind supplies the suffix."""
    dialog = QFileDialog(parent, title, str(suggested), kinds, acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not replacing)
    dialog.setDefaultSuffix(suggested.suffix)
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(kind.rpartition(".")[2].rstrip(")")))
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path
