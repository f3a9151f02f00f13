"""The longest gaps in the GPU's work, above the source of the chosen one."""

from collections.abc import Callable

from PySide6.QtWidgets import QCheckBox

from cudaprof.analysis.catalogue import GAPS
from cudaprof.analysis.code.rows import CodeTable
from cudaprof.analysis.gaps.table import longest_gaps
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.tables.model import Content
from cudaprof.gui.views.code.table_pane import PaneAboveSource
from cudaprof.gui.views.code.targets import with_code_of
from cudaprof.system.progress import Progress


class GapsPane(PaneAboveSource):
    """A row leads to its stretch of the timeline, and to its line if that is known."""

    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(GAPS, tasks, preferences)
        self.start_up = QCheckBox("With start-up")
        self.start_up.setToolTip(theme.tooltip("Also lists the gaps of set-up, compilation, autotuning and warm-up."))
        self.start_up.clicked.connect(self.reload)
        self.bar.insertWidget(self.bar.indexOf(self.columns_button), self.start_up)

    @property
    def target(self) -> Target | None:
        gap = super().target
        row = self.view.current_row
        if not gap or not isinstance(self.table, CodeTable) or row is None:
            return None
        return with_code_of(gap, self.table, row)

    def builder(self, subject: Subject) -> Callable[[Progress], Content]:
        arrange = self.arranger()
        with_start_up = self.start_up.isChecked()
        return lambda progress: arrange(longest_gaps(subject.trace, subject.style, progress, with_start_up).table)
