"""Asks for files."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

# The kinds of file that a dialog offers, as Qt takes them: ";;" separates one from the next.
PROJECTS = "Projects (*.cpj)"
# Profiles are recognised by their content, and come under any name.
TRACES = "All files (*)"
ANY_SOURCE = f"All files (*);;{PROJECTS}"
PACKS = "Packs (*.cpz)"
CSV = "CSV (*.csv)"
REPORTS = "HTML (*.html);;Markdown (*.md)"
PNG = "PNG (*.png)"
IMAGES = "PNG (*.png);;SVG (*.svg)"


def ask_to_open(parent: QWidget, title: str, folder: Path, kinds: str) -> list[Path]:
    paths, _ = QFileDialog.getOpenFileNames(parent, title, str(folder), kinds)
    return [Path(path) for path in paths]


def ask_for_folder(parent: QWidget, title: str, folder: Path) -> list[Path]:
    """Returns the chosen folder in a list, as `ask_to_open` does. The list is empty for Cancel."""
    path = QFileDialog.getExistingDirectory(parent, title, str(folder))
    return [Path(path)] if path else []


def ask_to_save(parent: QWidget, title: str, suggested: Path, kinds: str, replacing: bool = True) -> Path | None:
    """Returns the path to write, or None for Cancel. The chosen kind supplies the suffix.

    With `replacing`, the user must confirm the choice of a file that exists.
    """
    dialog = QFileDialog(parent, title, str(suggested), kinds, acceptMode=QFileDialog.AcceptMode.AcceptSave)
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not replacing)
    dialog.setDefaultSuffix(suggested.suffix)
    dialog.filterSelected.connect(lambda kind: dialog.setDefaultSuffix(_suffix_of(kind)))
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return path


def _suffix_of(kind: str) -> str:
    """Returns "svg" for "SVG (*.svg)"."""
    _, _, after_dot = kind.rpartition(".")
    return after_dot.rstrip(")")
