"""The commands that go from gap to gap, step to step and event to event on the timeline, and those of its details.

`front.timeline` is an `Operand`: the timeline's pane, if the user has it in front of them.
"""

from collections.abc import Iterator

from cudaprof.gui.shell.menus.front import Front
from cudaprof.gui.state.actions import Action
from cudaprof.gui.views.timeline.pane import TimelinePane


def timeline_event_actions(front: Front) -> Iterator[Action]:
    shown = front.timeline.where(lambda pane: pane.timeline, "The timeline is not shown.")
    yield shown.action("next-gap", "Next &Gap", lambda pane: pane.go_to_gap(forwards=True), "G")
    yield shown.action("previous-gap", "Previous G&ap", lambda pane: pane.go_to_gap(forwards=False), "Shift+G")
    yield shown.action("next-step", "Next &Step", lambda pane: pane.go_to_step(forwards=True), "N")
    yield shown.action("previous-step", "Previous S&tep", lambda pane: pane.go_to_step(forwards=False), "Shift+N")
    yield shown.action("next-event", "Next &Event", lambda pane: pane.go_to_event(forwards=True), "E")
    yield shown.action("previous-event", "Previous E&vent", lambda pane: pane.go_to_event(forwards=False), "Shift+E")

    with_details = front.timeline.where(lambda pane: pane.details.sheet, "Choose something on the timeline first.")
    yield with_details.action("fold-details", "&Fold or Unfold Details", lambda pane: pane.details.toggle_fold(), "I")
    yield with_details.action("copy-details", "&Copy Details", lambda pane: pane.details.copy())
    yield with_details.action("choose-nothing", "Choose &Nothing", TimelinePane.choose_nothing, "Esc")
