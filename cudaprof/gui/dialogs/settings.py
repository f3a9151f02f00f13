"""The session settings: what to run, and what to record of it."""

import shlex
from collections.abc import Mapping
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFileDialog,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from cudaprof.collector.settings import Collector, Settings, SystemTrace, parse_environment
from cudaprof.compiler.build_settings import split_words
from cudaprof.errors import CudaprofError
from cudaprof.gui.dialogs.counters_tab import CountersTab
from cudaprof.gui.dialogs.forms import LARGEST_COUNT, count, group, lines, side_by_side, with_browse
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity
from cudaprof.project.model import Project
from cudaprof.system.remote.sources import parse_source_map
from cudaprof.trace.selection import Selection

_TRACES = dict(
    zip(SystemTrace, ("Scheduling", "OS calls", "Whole graphs", "OpenGL", "Vulkan", "DirectX", "OpenCL"), strict=True)
)


class SettingsDialog(QDialog):
    """Once it is accepted, `settings`, `session_name` and `start_wanted` hold the answer."""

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
        self._project, self._unavailable = project, unavailable
        self._why_no_device, self._why_busy = why_no_device, why_busy
        self.settings = settings
        self.session_name = name
        self.start_wanted = False

        self.name = QLineEdit(name or "", placeholderText="The program's name")
        self.host = QLineEdit(placeholderText="This machine")
        self.source_map = lines("/folder/there=folder/here, one on each line", 3)
        self.program = QLineEdit(placeholderText="./app, python, torchrun…")
        self.arguments = QLineEdit(placeholderText="Quoted as in a shell")
        self.folder = QLineEdit(placeholderText="The project's folder")
        self._withheld: tuple[str, ...] = ()
        self.environment = lines("NAME=VALUE, one on each line", 3)
        self.collector = QComboBox()
        self.unavailable = theme.label(muted=True, scale=0.9)
        self._offer_collectors(unavailable)
        self.time_limit, self.delay, self.duration = _seconds("None"), _seconds("None"), _seconds("To the end")
        self.repeats, self.skip, self.take = count(1, ""), count(0, "None"), count(0, "All")
        self.nvtx_range = QLineEdit(placeholderText="Any")
        self.profiler_api = QCheckBox("Between cudaProfilerStart and Stop")
        self.all_api_calls = QCheckBox("Every API call")
        self.traces = {trace: QCheckBox(title) for trace, title in _TRACES.items()}
        self.errors = Banners()

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)
        self.start.clicked.connect(lambda: self._finish(start=True))
        buttons.accepted.connect(lambda: self._finish(start=False))
        buttons.rejected.connect(self.reject)

        recording, self.counters, self.tabs = QWidget(), CountersTab(), QTabWidget()
        layout = QVBoxLayout(recording)
        for part in (self._program_group(), self._recording_groups(), self._trace_group(), self.unavailable):
            layout.addWidget(part)
        self.tabs.addTab(recording, "Recording")
        self.tabs.addTab(self.counters, "Counters")
        self.tabs.addTab(self._sources_tab(), "Sources")
        layout = QVBoxLayout(self)
        for part in (self.tabs, self.errors, buttons):
            layout.addWidget(part)
        self.host.textChanged.connect(self._follow_host)
        self._follow_host()
        self.setMinimumWidth(680)
        if settings:
            self._fill(settings)
        self.program.setFocus()

    def _offer_collectors(self, unavailable: Mapping[Collector, str]) -> None:
        titles = {Collector.CUPTI: "cudaprof (CUPTI)", Collector.NSYS: "Nsight Systems"}
        model = QStandardItemModel(self)
        for collector, title in titles.items():
            item = QStandardItem(title)
            item.setData(collector.value, Qt.ItemDataRole.UserRole)
            item.setEnabled(collector not in unavailable)
            item.setToolTip(theme.tooltip(unavailable.get(collector, "")))
            model.appendRow(item)
        self.collector.setModel(model)
        self.collector.setCurrentIndex(next((n for n, each in enumerate(titles) if each not in unavailable), 0))
        self.unavailable.setText("\n".join(f"{titles[each]} is disabled: {why}" for each, why in unavailable.items()))

    def _follow_host(self) -> None:
        """What this machine lacks does not matter on another."""
        is_remote, model = bool(self.host.text().strip()), self.collector.model()
        assert isinstance(model, QStandardItemModel)
        why_not = self._why_no_device * (not is_remote) or self._why_busy
        self.start.setEnabled(not why_not)
        self.start.setToolTip(theme.tooltip(why_not or "Keep these settings and record now."))
        self.unavailable.setVisible(bool(self._unavailable) and not is_remote)
        self.folder.setPlaceholderText("The home folder there" if is_remote else "The project's folder")
        for row, collector in enumerate(Collector):
            model.item(row).setEnabled(
                collector is Collector.CUPTI if is_remote else collector not in self._unavailable
            )
        if is_remote:
            self.collector.setCurrentIndex(0)

    def _sources_tab(self) -> QWidget:
        explanation = (
            "For a program that was built in another place. The debugger and the source lens show the files here. "
            "A host's files that no line covers are opened, saved and compiled on that host."
        )
        tab, note = QWidget(), theme.label(muted=True)
        note.setText(explanation)
        layout = QVBoxLayout(tab)
        layout.addWidget(group("Where its sources are on this machine", ("", self.source_map, explanation)))
        layout.addWidget(note)
        layout.addStretch()
        return tab

    def _program_group(self) -> QWidget:
        program = with_browse(self.program, lambda: QFileDialog.getOpenFileName(self, "Program", self.folder.text())[0])
        folder = with_browse(
            self.folder, lambda: QFileDialog.getExistingDirectory(self, "Working Folder", self.folder.text())
        )
        return group(
            "Program",
            ("Host", self.host, "Runs it there, through your own ssh: an alias, or USER@HOST."),
            ("Program", program, "A path, or a name on PATH. Its children are recorded too."),
            ("Arguments", self.arguments, "Split as a shell would, but nothing is expanded."),
            ("Working folder", folder, "Where the program runs."),
            ("Environment", self.environment, "Added to the inherited environment, and stored in the project."),
            ("Session name", self.name, "For the next recording."),
        )

    def _recording_groups(self) -> QWidget:
        run = group(
            "Run",
            ("Collector", self.collector, "Nsight Systems must be installed. Both give the same tables."),
            ("Time limit", self.time_limit, "The program is stopped after this long."),
            ("Repeats", self.repeats, "Runs the program this often, into one session."),
            ("", self.all_api_calls, "Not only those that launch, copy, allocate or wait. Slows the program more."),
        )
        part = group(
            "Record only",
            ("After a delay of", self.delay, "Counted from the program's start."),
            ("For a duration of", self.duration, "The program runs on afterwards."),
            ("Inside NVTX range", self.nvtx_range, "Work that is launched while a range of this name is open."),
            ("", self.profiler_api, "In PyTorch: torch.cuda.profiler.start() and stop()."),
            ("Skip kernels", self.skip, "Leaves out the first kernels of each process."),
            ("Take kernels", self.take, "Keeps only this many after those skipped."),
        )
        return side_by_side(run, part)

    def _trace_group(self) -> QWidget:
        boxes = QGroupBox("With Nsight Systems, also trace")
        layout = QHBoxLayout(boxes)
        for box in self.traces.values():
            layout.addWidget(box)
        boxes.setEnabled(self._uses_nsys)
        self.collector.currentIndexChanged.connect(lambda: boxes.setEnabled(self._uses_nsys))
        return boxes

    @property
    def _uses_nsys(self) -> bool:
        return bool(self.collector.currentData() == Collector.NSYS)

    def _fill(self, settings: Settings) -> None:
        selection = settings.selection
        self.counters.fill(settings.counting)
        self.host.setText(settings.host or "")
        self.source_map.setPlainText("\n".join(map("=".join, settings.source_map)))
        self.program.setText(settings.program)
        self.arguments.setText(shlex.join(settings.arguments))
        self.folder.setText(settings.working_folder or "")
        # A name whose value a pack left out stands alone, and is refused until it is given one or is removed.
        assignments = [f"{name}={value}" for name, value in settings.environment]
        self.environment.setPlainText("\n".join([*assignments, *settings.withheld]))
        self._withheld = settings.withheld
        self.collector.setCurrentIndex(self.collector.findData(settings.collector.value))
        self.time_limit.setValue(settings.time_limit_s or 0)
        self.repeats.setValue(min(settings.repeats, LARGEST_COUNT))
        self.all_api_calls.setChecked(settings.all_api_calls)
        for trace, box in self.traces.items():
            box.setChecked(trace in settings.traces)
        self.delay.setValue(selection.delay_s)
        self.duration.setValue(selection.duration_s or 0)
        self.nvtx_range.setText(selection.nvtx_range or "")
        self.profiler_api.setChecked(selection.profiler_api)
        self.skip.setValue(min(selection.skip_kernels, LARGEST_COUNT))
        self.take.setValue(min(selection.take_kernels or 0, LARGEST_COUNT))

    def _read(self) -> Settings:
        assignments = [line for line in self.environment.toPlainText().split("\n") if line.strip()]
        for name in self._withheld:
            if name in map(str.strip, assignments):
                raise CudaprofError(f"This copy lacks the value of {name}. Write {name}=VALUE, or remove that line.")
        variables = parse_environment(assignments)
        given_again = tuple(name for name, _ in variables if name in self._withheld)
        return replace(self._read_without_variables(), withheld=given_again).with_values(variables)

    def _read_without_variables(self) -> Settings:
        return Settings(
            program=self.program.text().strip(),
            arguments=split_words(self.arguments.text(), "arguments"),
            working_folder=self.folder.text().strip() or None,
            collector=Collector(self.collector.currentData()),
            time_limit_s=self.time_limit.value() or None,
            repeats=self.repeats.value(),
            all_api_calls=self.all_api_calls.isChecked(),
            traces=tuple(trace for trace, box in self.traces.items() if box.isChecked() and self._uses_nsys),
            counting=self.counters.read(),
            host=self.host.text().strip() or None,
            source_map=parse_source_map(filter(str.strip, self.source_map.toPlainText().split("\n"))),
            selection=Selection(
                delay_s=self.delay.value(),
                duration_s=self.duration.value() or None,
                nvtx_range=self.nvtx_range.text() or None,
                profiler_api=self.profiler_api.isChecked(),
                skip_kernels=self.skip.value(),
                take_kernels=self.take.value() or None,
            ),
        )

    def _finish(self, start: bool) -> None:
        self.errors.clear()
        name = self.name.text().strip() or None
        try:
            settings = self._read()
            self._project.new_name(name, settings.program)
        except CudaprofError as error:
            self.errors.add(str(error), Severity.ERROR)
            return
        self.settings, self.session_name, self.start_wanted = settings, name, start
        self.accept()


def _seconds(when_zero: str) -> QDoubleSpinBox:
    box = QDoubleSpinBox(suffix=" s", decimals=3, maximum=1e7)
    box.setSpecialValueText(when_zero)
    return box
