"""The session settings: what to run, and what to record of it."""

import shlex
from collections.abc import Mapping
from typing import cast

from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLineEdit,
    QPlainTextEdit,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from cudaprof.collector.options.catalogue import COLLECTOR, COLLECTOR_TITLES, COUNTERS
from cudaprof.collector.options.option import OptionGroup
from cudaprof.collector.options.values import Values, with_options
from cudaprof.collector.settings import Collector, Settings, parse_environment
from cudaprof.compiler.build_settings import split_words
from cudaprof.errors import CudaprofError
from cudaprof.gui.dialogs.forms import group, lines, side_by_side, with_browse
from cudaprof.gui.dialogs.option_fields import OneOfField, OptionFields
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.project.model import Project
from cudaprof.system.remote.sources import parse_source_map

_LEAST_WIDTH_PX = 680
_ABOUT_COUNTERS = (
    "The program runs a second time for the counters, so its timings stay true. Each chosen launch is replayed several "
    "times. Kernels in CUDA graphs, and those that wait for other processes, are left out."
)
_ABOUT_LONG_JOBS = (
    "A program that stands by is hardly slowed, and Profile > Snapshot stores its next seconds or steps. The flight "
    "recorder costs as much as any recording, but also has what came before a slow step, a hang or a crash."
)
_ABOUT_SOURCES = (
    "For a program that was built in another place. The debugger and the source lens show the files here. "
    "A host's files that no line covers are opened, saved and compiled on that host."
)


class SettingsDialog(QDialog):
    """Asks how to record. Once the dialog is accepted, `settings`, `session_name` and `start_wanted` hold the answer.

    `why_no_device` and `why_busy` say why no recording can start now, and are empty if nothing prevents it.
    `unavailable` has the collectors (CUPTI or nsys) that cannot be used on this machine, each with the reason.
    """

    def __init__(
        self,
        parent: QWidget,
        settings: Settings | None,
        name: str | None,
        project: Project,
        why_no_device: str,
        why_busy: str,
        unavailable: Mapping[Collector, str],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Session Settings")
        self.setMinimumWidth(_LEAST_WIDTH_PX)
        self.settings = settings
        self.session_name = name
        self.start_wanted = False
        self._project = project
        self._unavailable = unavailable
        self._why_no_device = why_no_device
        self._why_busy = why_busy
        # The environment variables whose values were left out when the project was packed for sharing.
        self._withheld = settings.withheld if settings else ()

        self.name = QLineEdit(name or "", placeholderText="The program's name")
        self.host = QLineEdit(placeholderText="This machine")
        self.source_map = lines("/folder/there=folder/here, one on each line", shown=3)
        self.program = QLineEdit(placeholderText="./app, python, torchrun…")
        self.arguments = QLineEdit(placeholderText="Quoted as in a shell")
        self.folder = QLineEdit(placeholderText="The project's folder")
        self.environment = lines("NAME=VALUE, one on each line", shown=3)
        self.options = OptionFields()
        self.collector = cast(OneOfField, self.options[COLLECTOR]).widget
        self.unavailable = theme.label(muted=True, scale=0.9)
        self._explain_unavailable_collectors()
        self.errors = Banners()

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)
        self.start.clicked.connect(lambda: self._finish(start=True))
        buttons.accepted.connect(lambda: self._finish(start=False))
        buttons.rejected.connect(self.reject)

        self.tabs = QTabWidget()
        self.tabs.addTab(self._recording_tab(), "Recording")
        self.tabs.addTab(self._counters_tab(), "Counters")
        self.tabs.addTab(_explained_tab([self.options.box(OptionGroup.LONG_JOB)], _ABOUT_LONG_JOBS), "Long Jobs")
        self.tabs.addTab(self._sources_tab(), "Sources")
        layout = QVBoxLayout(self)
        for part in (self.tabs, self.errors, buttons):
            layout.addWidget(part)

        self.host.textChanged.connect(self._follow_host)
        self._follow_host()
        if settings:
            self._fill(settings)
        self.program.setFocus()

    def _recording_tab(self) -> QWidget:
        tab = QWidget()
        layout = QVBoxLayout(tab)
        layout.addWidget(self._program_group())
        layout.addWidget(side_by_side(self.options.box(OptionGroup.RUN), self.options.box(OptionGroup.RECORD_ONLY)))
        layout.addWidget(self._trace_group())
        layout.addWidget(self.unavailable)
        return tab

    def _counters_tab(self) -> QWidget:
        return _explained_tab(
            [self.options.box(OptionGroup.COUNTERS), self.options.box(OptionGroup.COUNTED_LAUNCHES)], _ABOUT_COUNTERS
        )

    def _sources_tab(self) -> QWidget:
        sources = group("Where its sources are on this machine", ("", self.source_map, _ABOUT_SOURCES))
        return _explained_tab([sources], _ABOUT_SOURCES)

    def _program_group(self) -> QWidget:
        program = with_browse(self.program, self._ask_for_program)
        folder = with_browse(self.folder, self._ask_for_folder)
        return group(
            "Program",
            ("Host", self.host, "Runs it there, through your own ssh: an alias, or USER@HOST."),
            ("Program", program, "A path, or a name on PATH. Its children are recorded too."),
            ("Arguments", self.arguments, "Split as a shell would, but nothing is expanded."),
            ("Working folder", folder, "Where the program runs."),
            ("Environment", self.environment, "Added to the inherited environment, and stored in the project."),
            ("Session name", self.name, "For the next recording."),
        )

    def _ask_for_program(self) -> str:
        path, _ = QFileDialog.getOpenFileName(self, "Program", self.folder.text())
        return path

    def _ask_for_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self, "Working Folder", self.folder.text())

    def _trace_group(self) -> QWidget:
        boxes = self.options.box(OptionGroup.NSYS_TRACES)
        boxes.setEnabled(self._uses_nsys)
        self.collector.currentIndexChanged.connect(lambda: boxes.setEnabled(self._uses_nsys))
        return boxes

    @property
    def _uses_nsys(self) -> bool:
        return self.options[COLLECTOR].read() is Collector.NSYS

    def _item_of(self, collector: Collector) -> QStandardItem:
        model = cast(QStandardItemModel, self.collector.model())
        return model.item(self.collector.findData(collector.value))

    def _explain_unavailable_collectors(self) -> None:
        """Says why each unavailable collector is disabled, and selects the first available collector."""
        explanations = []
        for collector, reason in self._unavailable.items():
            self._item_of(collector).setToolTip(theme.tooltip(reason))
            explanations.append(f"{COLLECTOR_TITLES[collector]} is disabled: {reason}")
        self.unavailable.setText("\n".join(explanations))
        available = [collector for collector in Collector if collector not in self._unavailable]
        if available:
            self.options[COLLECTOR].fill(available[0])

    def _follow_host(self) -> None:
        """Enables the collectors and Start to suit the host field. On a host, this machine's limits do not matter."""
        if self.host.text().strip():
            why_not = self._why_busy
            possible = {Collector.CUPTI}
            self.options[COLLECTOR].fill(Collector.CUPTI)
            self.unavailable.hide()
            self.folder.setPlaceholderText("The home folder there")
        else:
            why_not = self._why_no_device or self._why_busy
            possible = set(Collector) - set(self._unavailable)
            self.unavailable.setVisible(bool(self._unavailable))
            self.folder.setPlaceholderText("The project's folder")
        for collector in Collector:
            self._item_of(collector).setEnabled(collector in possible)
        self.start.setEnabled(not why_not)
        self.start.setToolTip(theme.tooltip(why_not or "Keep these settings and record now."))

    def _fill(self, settings: Settings) -> None:
        self.host.setText(settings.host or "")
        self.source_map.setPlainText("\n".join(f"{there}={here}" for there, here in settings.source_map))
        self.program.setText(settings.program)
        self.arguments.setText(shlex.join(settings.arguments))
        self.folder.setText(settings.working_folder or "")
        # A withheld variable is listed without "=VALUE". It is refused until the user adds a value or removes the line.
        assignments = [f"{name}={value}" for name, value in settings.environment]
        self.environment.setPlainText("\n".join([*assignments, *settings.withheld]))
        self.options.fill(settings)

    def _read(self) -> Settings:
        """Returns what the fields hold, or raises `CudaprofError` for a mistake in them."""
        variables = self._read_variables()
        settings = Settings(
            program=self.program.text().strip(),
            arguments=split_words(self.arguments.text(), "arguments"),
            working_folder=self.folder.text().strip() or None,
            host=self.host.text().strip() or None,
            source_map=parse_source_map(_filled_lines(self.source_map)),
            # `with_values` puts these variables' new values back into the arguments that held them.
            # A withheld variable that the user has removed is forgotten.
            withheld=tuple(name for name, _ in variables if name in self._withheld),
        )
        return with_options(settings.with_values(variables), self._read_options())

    def _read_variables(self) -> tuple[tuple[str, str], ...]:
        assignments = _filled_lines(self.environment)
        for name in self._withheld:
            if name in map(str.strip, assignments):
                raise CudaprofError(f"This copy lacks the value of {name}. Write {name}=VALUE, or remove that line.")
        return parse_environment(assignments)

    def _read_options(self) -> Values:
        without_effect = set()
        if not self._uses_nsys:
            without_effect.add(OptionGroup.NSYS_TRACES)
        if not self.options[COUNTERS].read():
            without_effect.add(OptionGroup.COUNTED_LAUNCHES)
        return self.options.read(ignored=without_effect)

    def _finish(self, start: bool) -> None:
        """Accepts the dialog. If a field has a mistake, shows the mistake and stays open."""
        self.errors.clear()
        name = self.name.text().strip() or None
        try:
            settings = self._read()
            self._project.new_name(name, settings.program)  # This raises if the name is taken.
        except CudaprofError as error:
            self.errors.add(str(error), Severity.ERROR)
            return
        self.settings = settings
        self.session_name = name
        self.start_wanted = start
        self.accept()


def _explained_tab(groups: list[QWidget], explanation: str) -> QWidget:
    tab = QWidget()
    layout = QVBoxLayout(tab)
    for part in groups:
        layout.addWidget(part)
    layout.addWidget(theme.label(explanation, muted=True))
    layout.addStretch()
    return tab


def _filled_lines(field: QPlainTextEdit) -> list[str]:
    return [line for line in field.toPlainText().split("\n") if line.strip()]
