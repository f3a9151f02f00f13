"""The HTML manual, in a window of its own, so that it needs no browser."""

from pathlib import PurePosixPath

from PySide6.QtCore import QUrl
from PySide6.QtGui import QImage, QTextCursor
from PySide6.QtWidgets import QDialog, QGridLayout, QLineEdit, QListWidget, QTextBrowser, QWidget

from cudaprof.reports.manual import page_html, page_titles, pictures

# The room beside the longest title, for the frame and the scroll bar.
_SCROLL_BAR_PX = 20


class _Browser(QTextBrowser):
    """Renders the manual's pages as they are asked for, so that no files are needed."""

    def loadResource(self, kind: int, name: QUrl | str) -> object:
        path = PurePosixPath(QUrl(name).path())
        picture = pictures().get(path.name)
        if picture:
            return QImage(picture)
        return page_html(path.stem) if path.stem in page_titles() else None


class Manual(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("cudaprof Manual")
        self._pages = list(page_titles())
        self.page = ""  # The name of the page in view, without ".html".
        self.contents = QListWidget()
        self.browser = _Browser(openExternalLinks=True)
        self.contents.ensurePolished()  # Otherwise the rows are measured without the theme's padding.
        self.contents.addItems(list(page_titles().values()))
        self.search = QLineEdit(placeholderText="Find on this page", clearButtonEnabled=True)
        layout = QGridLayout(self)
        layout.addWidget(self.search, 0, 0)
        layout.addWidget(self.contents, 1, 0)
        layout.addWidget(self.browser, 0, 1, 2, 1)  # Spans both rows.
        for side in (self.search, self.contents):
            side.setFixedWidth(self.contents.sizeHintForColumn(0) + _SCROLL_BAR_PX)
        self.resize(1100, 680)
        self.contents.currentRowChanged.connect(self._on_row)
        self.browser.sourceChanged.connect(self._on_navigated)
        self.search.returnPressed.connect(self._find)

    def _on_navigated(self, url: QUrl) -> None:
        # A link within the page has no path, so the page stays the same.
        self.page = PurePosixPath(url.path()).stem or self.page
        self.contents.setCurrentRow(self._pages.index(self.page))

    def show_page(self, page: str) -> None:
        self.browser.setSource(QUrl(f"{page}.html"))
        self.show()
        self.raise_()

    def _on_row(self, row: int) -> None:
        if self._pages[row] != self.page:
            self.show_page(self._pages[row])

    def _find(self) -> None:
        """Goes to the next match, and starts from the top again after the last."""
        if not self.browser.find(self.search.text()):
            self.browser.moveCursor(QTextCursor.MoveOperation.Start)
            self.browser.find(self.search.text())
