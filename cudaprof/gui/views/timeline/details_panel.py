"""The panel below the timeline's lanes, which shows a `Sheet`."""

from itertools import zip_longest

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCursor, QMouseEvent, QPalette, QResizeEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QHBoxLayout, QSplitter, QVBoxLayout, QWidget

from cudaprof.analysis.details.sheet import Section, Sheet
from cudaprof.gui.look import design, theme
from cudaprof.gui.look.short_names import ShortNames
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.views.code.kinds import FLAME_GRAPH, LIBRARIES
from cudaprof.gui.views.timeline.section_list import SectionList, entries_as_text
from cudaprof.reports.spreadsheet import cell_text
from cudaprof.results.units import one_line

_HEIGHT_PREFERENCE = "details-height"
_FOLDED_PREFERENCE = "details-folded"
_USUAL_HEIGHT_PX = 190
_LEAST_BODY_PX = 50
_ONE_ROW_FROM_PX = 800
# When it opens, the panel takes at most this share of the height that it shares with the lanes.
_MOST_SHARE = 0.7
_ANY_HEIGHT_PX = (1 << 24) - 1  # This is Qt's QWIDGETSIZE_MAX.
# Qt scales the sizes of a splitter's parts, so these are only proportions.
_SECTION_WIDTHS = (3400, 3300, 3300)
_MOST_TITLE_CHARACTERS = 54
_MOST_TOOLTIP_CHARACTERS = 1200


class _LinkLine(theme.Line):
    """A line of plain text that looks and acts like a link."""

    clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setForegroundRole(QPalette.ColorRole.Link)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit()


class DetailsPanel(QWidget):
    """Stands below `lanes` in `splitter`, which the caller puts in their place. It is hidden without a sheet.

    It takes its room from the bottom, so the lanes stay where they are. Folded, it shows only its heading.
    """

    followed = Signal(object)
    close_wanted = Signal()

    def __init__(self, lanes: QWidget, preferences: Preferences) -> None:
        super().__init__()
        self.sheet: Sheet | None = None
        self._short_names = ShortNames([])
        self._preferences = preferences
        self._opening_timer = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        self._opening_timer.timeout.connect(self._open)

        self.title = theme.Line(bold=True)
        self.place = _LinkLine()
        self.note = theme.label()
        self.lists = [SectionList() for _ in _SECTION_WIDTHS]
        self.libraries = QCheckBox(LIBRARIES.title)
        self.libraries.setToolTip(theme.tooltip(LIBRARIES.explanation))
        # Whoever shows a sheet also shows or hides this.
        self.kernel_button = theme.button("Kernel's Page", "Show Kernel's Page (Ctrl+P)")
        self._copy_button = theme.button("Copy", "Copy Details")
        self._fold_button = theme.button("Fold", "Fold or Unfold Details (I)")
        self._close_button = theme.button("Close", "Choose Nothing (Esc)")
        self._heading = QWidget()
        self._heading_rows = QVBoxLayout(self._heading)
        self._first_row = QHBoxLayout()
        self._place_row = QHBoxLayout()
        self._body = QWidget()
        self.splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._lay_out(lanes)
        self._connect()
        self.hide()

    def _lay_out(self, lanes: QWidget) -> None:
        self._heading_rows.setContentsMargins(design.TIGHT_PX, 0, 0, 0)
        self._heading_rows.setSpacing(0)
        heading = self._first_row
        heading.setSpacing(design.TIGHT_PX)
        self._heading_rows.addLayout(heading)
        heading.addWidget(self.title, 1)
        heading.addLayout(self._place_row, 1)
        self._place_row.addWidget(self.place, 1)
        self._place_row.addWidget(self.libraries)
        for control in (self.kernel_button, self._copy_button, self._fold_button, self._close_button):
            heading.addWidget(control)

        sections = QSplitter(childrenCollapsible=False)
        for rows in self.lists:
            sections.addWidget(rows)
        sections.setSizes(list(_SECTION_WIDTHS))
        self.note.setContentsMargins(design.TIGHT_PX, 0, 0, design.TIGHT_PX)
        # With a least height of its own, the body does not grow for a long note.
        self._body.setMinimumHeight(_LEAST_BODY_PX)
        _stack_up(self._body, self.note, sections)
        _stack_up(self, self._heading, self._body)
        self.splitter.addWidget(lanes)
        self.splitter.addWidget(self)
        self.splitter.setStretchFactor(0, 1)

    def _connect(self) -> None:
        for rows in self.lists:
            rows.followed.connect(self.followed)
        self.place.clicked.connect(self._follow_place)
        self._copy_button.clicked.connect(self.copy)
        self._fold_button.clicked.connect(self.toggle_fold)
        self._close_button.clicked.connect(self.close_wanted)
        self.splitter.splitterMoved.connect(self._remember_height)
        # The code views share this switch.
        self.libraries.clicked.connect(self._set_libraries)
        self._preferences.options_changed.connect(self._fill)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Gives the line a row of its own while room is short, as with two sessions side by side."""
        is_narrow = self.width() < _ONE_ROW_FROM_PX
        has_own_row = self._heading_rows.count() > 1
        if is_narrow and not has_own_row:
            self._first_row.removeItem(self._place_row)
            self._heading_rows.addLayout(self._place_row)
        elif has_own_row and not is_narrow:
            self._heading_rows.removeItem(self._place_row)
            self._first_row.insertLayout(1, self._place_row, 1)
        if self.is_folded:
            self.setMaximumHeight(self._heading_rows.sizeHint().height())

    @property
    def is_folded(self) -> bool:
        return bool(self._preferences.get(_FOLDED_PREFERENCE, False))

    def show_sheet(self, sheet: Sheet, short_names: ShortNames) -> None:
        self.sheet = sheet
        self._short_names = short_names
        self._fill()
        if not self.isHidden() or self._opening_timer.isActive():
            return
        # If the panel opened under the pointer at once, it would get the second half of a double click.
        pointer = self.splitter.mapFromGlobal(QCursor.pos())
        if self.splitter.rect().contains(pointer) and pointer.y() > self.splitter.height() - self._wanted_height_px:
            self._opening_timer.start()
        else:
            self._open()

    def show_loading(self) -> None:
        self.show_sheet(Sheet("Loading…"), self._short_names)

    def clear(self) -> None:
        self.sheet = None
        self._short_names = ShortNames([])
        self._opening_timer.stop()
        self._fill()
        self.hide()

    def toggle_fold(self) -> None:
        self._preferences.set(_FOLDED_PREFERENCE, not self.is_folded)
        if self.sheet:
            self._open()

    def copy(self) -> None:
        """Copies the heading and every section."""
        if not self.sheet:
            return
        heading = [self.sheet.title, self.sheet.place and self.sheet.place.text, self.sheet.note]
        parts = ["\n".join(cell_text(one_line(line)) for line in heading if line)]
        for rows in self.lists:
            if rows.entries:
                parts.append("\t".join(rows.section.headers).strip() + "\n" + entries_as_text(rows.entries))
        QApplication.clipboard().setText("\n\n".join(parts))

    @property
    def _wanted_height_px(self) -> int:
        if self.is_folded:
            return self._heading.sizeHint().height()
        remembered_px = int(self._preferences.get(_HEIGHT_PREFERENCE, _USUAL_HEIGHT_PX))
        return min(remembered_px, round(_MOST_SHARE * self.splitter.height()))

    def _open(self) -> None:
        height_px = self._wanted_height_px
        self._fold_button.setText("Unfold" if self.is_folded else "Fold")
        self._body.setVisible(not self.is_folded)
        self.setMaximumHeight(height_px if self.is_folded else _ANY_HEIGHT_PX)
        self.show()
        self.splitter.setSizes([self.splitter.height() - self.splitter.handleWidth() - height_px, height_px])

    def _remember_height(self) -> None:
        if not self.is_folded:
            self._preferences.set(_HEIGHT_PREFERENCE, self.height())

    def _set_libraries(self, is_on: bool) -> None:
        self._preferences.set_option(FLAME_GRAPH.key, LIBRARIES.key, is_on)

    def _fill(self) -> None:
        sheet = self.sheet or Sheet("")
        self.title.setText(one_line(self._short_names.within(_MOST_TITLE_CHARACTERS).get(sheet.title, sheet.title)))
        self.title.setToolTip(theme.tooltip(sheet.title[:_MOST_TOOLTIP_CHARACTERS]))
        self.place.setVisible(sheet.place is not None)
        if sheet.place:
            self.place.setText(one_line(sheet.place.text))
            self.place.setToolTip(theme.tooltip(sheet.place.text, "A click opens its source."))
        self.note.setText(one_line(sheet.note))
        self.note.setVisible(bool(sheet.note))

        with_libraries = bool(self._preferences.option(FLAME_GRAPH.key, LIBRARIES.key, LIBRARIES.default))
        self.libraries.setChecked(with_libraries)
        self.libraries.setVisible(any(entry.is_in_library for section in sheet.sections for entry in section.entries))
        for rows, section in zip_longest(self.lists, sheet.sections):
            rows.setVisible(section is not None)
            rows.show_section(section or Section.titled("", []), self._short_names, with_libraries)

    def _follow_place(self) -> None:
        if self.sheet and self.sheet.place:
            self.followed.emit(self.sheet.place.link)


def _stack_up(holder: QWidget, upper: QWidget, stretching: QWidget) -> None:
    layout = QVBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    layout.addWidget(upper)
    layout.addWidget(stretching, 1)
