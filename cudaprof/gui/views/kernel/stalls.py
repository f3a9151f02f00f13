"""The cards of the stall pass: what the warps wait for, and the lines that this is charged to."""

from collections.abc import Mapping

from PySide6.QtCore import QRectF

from cudaprof.analysis.kernel.changes import Change
from cudaprof.analysis.kernel.results import Part
from cudaprof.analysis.stalls.reasons import reason_of
from cudaprof.analysis.stalls.results import LineStalls, SourceLine
from cudaprof.gui.look import design
from cudaprof.gui.plots.figure import Hit
from cudaprof.gui.plots.surface import RIGHT
from cudaprof.gui.views.kernel.card import Card, cut_off
from cudaprof.results.columns import Column
from cudaprof.results.units import Unit, counted, one_line

_MOST_ROWS = 5
_METER_PX = 56
_SHARE = Column("share_percent", "Share", Unit.PERCENT, "Its part of the kernel's samples.")


def paint_stalls(card: Card) -> None:
    card.heading("Stall reasons", "of a warp's time" if card.page.stalls else "")
    if card.say_if_absent(Part.STALLS):
        return
    base_shares = dict(card.base.stalls) if card.base else {}
    stalls = card.page.stalls[:_MOST_ROWS]
    # A reason that a sampled base lacks had no share there.
    shares = [Change(_SHARE, base_shares.get(reason, 0) if base_shares else None, share) for reason, share in stalls]
    share_px = card.widest([share.text for share in shares])
    for stall, share in zip(stalls, shares, strict=True):
        reason = reason_of(stall.reason)
        line = card.advance()
        card.spots.add(line, Hit(reason.explanation, [("NVIDIA's name", stall.reason), ("Share", share.text)]))
        _paint_share(card, line, share, share_px)
        card.surface.text(line, reason.words)


def paint_lines(card: Card, base_shares: Mapping[SourceLine, float]) -> None:
    """Paints the hottest lines. Each place is a link, whose handle is that `SourceLine`."""
    lines = card.page.lines[:_MOST_ROWS]
    sampled = card.page.sampled
    card.heading("Hottest lines", counted(sampled.kernel.samples, "sample") if sampled else "")
    if card.say_if_absent(Part.LINES):
        return
    shares = [Change(_SHARE, line.place and base_shares.get(line.place), line.cost.share_percent) for line in lines]
    share_px = card.widest([share.text for share in shares])
    place_px = card.widest([one_line(str(line.place)) for line in lines])
    for hot, share in zip(lines, shares, strict=True):
        line = card.advance()
        _paint_share(card, line, share, share_px)
        hit = _line_hit(hot, share)
        card.spots.add(line, hit)
        card.link(cut_off(line, min(place_px, line.width() / 2)), str(hot.place), hit)
        reason = hot.cost.reason_words or ""
        text = cut_off(line, max(line.width() - card.widest([reason]), 0)).adjusted(0, 0, -design.GAP_PX, 0)
        card.surface.text(text, one_line(" ".join((hot.text or "").split())))
        card.surface.text(line, reason, RIGHT, card.surface.muted)


def _paint_share(card: Card, line: QRectF, share: Change, text_px: int) -> None:
    """Paints a bar and its percentage, and takes their room from the left of `line`."""
    card.meter(cut_off(line, _METER_PX), share.new, share.base)
    card.surface.text(cut_off(line, text_px), share.text, RIGHT)
    cut_off(line, design.GAP_PX)


def _line_hit(hot: LineStalls, share: Change) -> Hit:
    assert hot.place
    facts = [("Share", share.text), ("Main reason", hot.cost.reason_words or "")]
    return Hit(f"{hot.place.file}:{hot.place.line}\n{(hot.text or '').strip()}", facts, handle=hot.place, link=True)
