"""The colours, spacings and type sizes from which the whole window is made.

Content lies on one flat *sheet*. The toolbar, the docks and the headers around it are the tinted *chrome*.
Hairlines divide them, and the accent marks only what is chosen or has the keyboard's focus.
"""

from dataclasses import dataclass

from PySide6.QtGui import QColor

# The gaps within a control, between controls, and between groups of controls.
TIGHT_PX = 4
GAP_PX = 8
WIDE_PX = 16
CORNER_PX = 4

# The sizes of text, as multiples of the system's font.
SMALL_TEXT = 0.9
HEADING_TEXT = 1.15
TITLE_TEXT = 1.35


@dataclass(frozen=True)
class Shades:
    """The colours in which the light and the dark scheme differ. All but `disabled_text` make readable pairs."""

    sheet: QColor
    chrome: QColor
    menu_bar: QColor
    # The backgrounds of what is under the mouse, and of what is selected.
    hover: QColor
    selection: QColor
    # A hairline divides areas, and an outline surrounds a field or a button.
    hairline: QColor
    outline: QColor
    text: QColor
    muted_text: QColor
    disabled_text: QColor
    link: QColor
    good_text: QColor
    warning_text: QColor
    error_text: QColor


LIGHT = Shades(
    sheet=QColor("#ffffff"),
    chrome=QColor("#f2f4f8"),
    menu_bar=QColor("#e8ecf6"),
    hover=QColor("#e6eaf2"),
    selection=QColor("#dde4fd"),
    hairline=QColor("#dce0e9"),
    outline=QColor("#bcc3d1"),
    text=QColor("#181c27"),
    muted_text=QColor("#586074"),
    disabled_text=QColor("#9aa1b0"),
    link=QColor("#3050d0"),
    good_text=QColor("#17703d"),
    warning_text=QColor("#8a5700"),
    error_text=QColor("#b72f18"),
)
DARK = Shades(
    sheet=QColor("#171a22"),
    chrome=QColor("#1f232e"),
    menu_bar=QColor("#10121a"),
    hover=QColor("#2b3040"),
    selection=QColor("#28345f"),
    hairline=QColor("#303646"),
    outline=QColor("#495166"),
    text=QColor("#e3e6ee"),
    muted_text=QColor("#a0a8bb"),
    disabled_text=QColor("#666e82"),
    link=QColor("#93a9ff"),
    good_text=QColor("#5fc98a"),
    warning_text=QColor("#f0b040"),
    error_text=QColor("#ff8f7a"),
)
