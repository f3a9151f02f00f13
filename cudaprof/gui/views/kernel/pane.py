"""A kernel's page in the window, below the lists that choose the kernel, its variant and a base."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QApplication, QComboBox

from cudaprof.analysis.kernel.variants import ALL
from cudaprof.analysis.stalls.results import SourceLine
from cudaprof.analysis.timeline.lanes import EventKind
from cudaprof.analysis.timeline.search import Target
from cudaprof.gui.look import design, theme
from cudaprof.gui.panes.subject import Subject
from cudaprof.gui.plots.figure import Figure
from cudaprof.gui.plots.options import PlotOption
from cudaprof.gui.plots.options_panel import fill_choices
from cudaprof.gui.plots.pane import PlotPane
from cudaprof.gui.session import destinations
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry
from cudaprof.gui.views.kernel.choosing import possible_bases
from cudaprof.gui.views.kernel.figure import KernelFigure
from cudaprof.gui.views.kernel.kinds import BASE, KERNEL, KERNEL_PAGE, LED_BY, VARIANT
from cudaprof.reports.kernel_page import pages_text
from cudaprof.system.progress import Progress


class KernelPane(PlotPane):
    """`lists` holds the three lists by their options' keys."""

    def __init__(self, tasks: Tasks, preferences: Preferences) -> None:
        super().__init__(KERNEL_PAGE, tasks, preferences)
        # What to show. Variants are numbered by their time, so under another filter only their traits find them again.
        self._wanted: Target | None = None
        self._variant_key = ""
        self._base_key = ""
        self.lists: dict[str, QComboBox] = {}
        self._add_list(KERNEL, self._choose_kernel, stretch=5)
        self._add_list(VARIANT, self._choose_variant, stretch=4)
        self._add_list(BASE, self._choose_base, stretch=2)
        self.source_button = theme.button("Source", "Show Kernel's Source (Ctrl+K)")
        self.timeline_button = theme.button("Timeline", "Show in Timeline (Ctrl+T)")
        self.copy_button = theme.button("Copy", "Copy the page as text")
        self.source_button.clicked.connect(self._show_source)
        self.timeline_button.clicked.connect(lambda: self.view_wanted.emit(destinations.TIMELINE, self.target))
        self.copy_button.clicked.connect(self.copy)
        self._buttons = (self.source_button, self.timeline_button, self.copy_button)
        for button in self._buttons:
            self.bar.addWidget(button)
        self.changed.connect(self._enable_buttons)
        self._enable_buttons()

    def _add_list(self, option: PlotOption, choose: Callable[[str], None], stretch: int) -> None:
        box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setToolTip(theme.tooltip(option.explanation))
        box.activated.connect(lambda index: choose(box.itemData(index)))
        self.lists[option.key] = box
        self.bar.addWidget(theme.label(option.title, muted=True, wrap=False))
        self.bar.addWidget(box, stretch)
        self.bar.addSpacing(design.TIGHT_PX)

    @property
    def page(self) -> KernelFigure | None:
        """The figure that is shown, if one is."""
        return self.figure if isinstance(self.figure, KernelFigure) else None

    @property
    def target(self) -> Target | None:
        """The caller that the user has right-clicked, or else the kernel."""
        return super().target or (self.page.target if self.page else None)

    def show_target(self, target: Target) -> None:
        self._wanted = target
        self._variant_key = ""
        self.reload()

    def show_base(self, base: Entry) -> None:
        bases = possible_bases(self.subject) if self.subject else {}
        self._choose_base(next((key for key in bases if bases[key].session_key == base.session_key), ""))

    def copy(self) -> None:
        if self.page:
            QApplication.clipboard().setText(pages_text(self.page.pages, None))

    def set_subject(self, subject: Subject | None) -> None:
        if self._wanted:  # A launch has its number only under one filter.
            self._wanted = replace(self._wanted, index=None)
        super().set_subject(subject)

    def builder(self, subject: Subject) -> Callable[[Progress], Figure | str]:
        chosen = {LED_BY: self._wanted, VARIANT.key: self._variant_key, BASE.key: self._base_key}
        return self.builder_with(subject, self.options | chosen)

    def display(self, built: Figure | str) -> None:
        super().display(built)
        if not isinstance(built, KernelFigure):
            return
        shown = {KERNEL.key: built.pages.new.name, BASE.key: ""} | built.used
        for key, box in self.lists.items():
            fill_choices(box, self.kind.option(key), built.choices[key])
            box.setCurrentIndex(box.findData(shown[key]))
            box.setEnabled(box.count() > 1)
        if KERNEL.key not in built.used:
            # The wish stays, so that the kernel comes back with the filter that has it.
            self.tasks.said.emit("That kernel has no launch here, so the one with the most time is shown.")
        elif self._wanted and self._variant_key != ALL and (self._variant_key or self._wanted.index is not None):
            self._wanted = built.target
            self._variant_key = ""

    def activate(self) -> None:
        """Follows the link that was clicked."""
        page = self.page
        if not page or not page.chosen:
            return
        link = page.chosen
        page.choose(None)
        if link.view:
            self.view_wanted.emit(link.view, link.target)
        elif isinstance(link.handle, SourceLine) and page.pages.new.sampled:
            self.line_wanted.emit(page.pages.new.name, page.pages.new.sampled.kernel.code, link.handle)

    def _choose_kernel(self, name: str) -> None:
        self.show_target(Target(EventKind.WORK, {"name": name}))

    def _choose_variant(self, key: str) -> None:
        self._wanted = Target(EventKind.WORK, {"name": self.lists[KERNEL.key].currentData()})
        self._variant_key = key
        self.reload()

    def _choose_base(self, key: str) -> None:
        self._base_key = key
        self.reload()

    def _show_source(self) -> None:
        if self.page:
            self.page.choose(None)
            self.jump_wanted.emit()

    def _enable_buttons(self) -> None:
        for button in self._buttons:
            button.setEnabled(self.page is not None)
