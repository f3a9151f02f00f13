import pytest
from PySide6.QtCore import Qt

from cudaprof.compiler.listing import Row, RowKind
from cudaprof.gui.editor.find_bar import FindBar
from cudaprof.gui.editor.listing_view import ListingView


@pytest.fixture
def view(qtbot):
    view = ListingView()
    qtbot.addWidget(view)
    view.show_rows([Row(text, RowKind.CODE) for text in ("MOV", "FADD", "FMUL", "FMUL", "EXIT")], "FMUL", "")
    return view


def test_a_match_stays_while_more_is_typed_also_if_that_is_not_found(qtbot, view):
    bar = FindBar(view)
    qtbot.addWidget(bar)
    qtbot.keyClicks(bar.field, "fmul")
    assert (list(view.selected), bar.result.text()) == ([2], "")
    qtbot.keyClicks(bar.field, "xy")
    assert (list(view.selected), bar.result.text()[:9]) == ([2], "Not found")


def test_a_search_goes_round_in_both_directions(view):
    chosen = []
    view.row_chosen.connect(chosen.append)
    for forwards in (True, True, True, False):
        assert view.find_text("FMUL", forwards)
    assert chosen == [2, 3, 2, 3]


def test_keys_select_rows_to_copy(qtbot, qapp, view):
    view.choose(2)
    qtbot.keyClick(view, Qt.Key.Key_End, Qt.KeyboardModifier.ShiftModifier)
    view.copy()
    assert qapp.clipboard().text() == "FMUL\nFMUL\nEXIT"
