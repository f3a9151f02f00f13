"""The session settings: what to run, and what to record of it."""

import shlex
from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItem, QStandardItemModel
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from cudaprof.collector.settings import Collector, Settings, SystemTrace, parse_environment
from cudaprof.errors import CudaprofError
from cudaprof.gui import theme
from cudaprof.gui.banners import Banners, Severity
from cudaprof.project.model import Project
from cudaprof.trace.selection import Selection

LARGEST_COUNT = 2**31 - 1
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
        why_no_start: str,
        unavailable: Mapping[Collector, str],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Session Settings")
        self._project = project
        self.settings = settings
        self.session_name = name
        self.start_wanted = False

        self.name = QLineEdit(name or "", placeholderText="The program's name")
        self.program = QLineEdit(placeholderText="./app, python, torchrun…")
        self.arguments = QLineEdit(placeholderText="Quoted as in a shell")
        self.folder = QLineEdit(placeholderText="The project's folder")
        self.environment = QPlainTextEdit(placeholderText="NAME=VALUE, one on each line", tabChangesFocus=True)
        self.environment.setFixedHeight(4 * self.fontMetrics().lineSpacing())
        self.collector = QComboBox()
        self.unavailable = theme.label(muted=True, scale=0.9)
        self._offer_collectors(unavailable)
        self.time_limit, self.delay, self.duration = _seconds("None"), _seconds("None"), _seconds("To the end")
        self.repeats, self.skip, self.take = _count(1, ""), _count(0, "None"), _count(0, "All")
        self.nvtx_range = QLineEdit(placeholderText="Any")
        self.profiler_api = QCheckBox("Between cudaProfilerStart and Stop")
        self.all_api_calls = QCheckBox("Every API call")
        self.traces = {trace: QCheckBox(title) for trace, title in _TRACES.items()}
        self.errors = Banners()

        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        self.start = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)
        self.start.setEnabled(not why_no_start)
        self.start.setToolTip(theme.tooltip(why_no_start or "Keep these settings and record now."))
        self.start.clicked.connect(lambda: self._finish(start=True))
        buttons.accepted.connect(lambda: self._finish(start=False))
        buttons.rejected.connect(self.reject)

        layout = QVBoxLayout(self)
        for part in (
            self._program_group(),
            self._recording_groups(),
            self._trace_group(),
            self.unavailable,
            self.errors,
            buttons,
        ):
            layout.addWidget(part)
        self.unavailable.setVisible(bool(unavailable))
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

    def _program_group(self) -> QWidget:
        program = self._with_browse(
            self.program, lambda: QFileDialog.getOpenFileName(self, "Program", self.folder.text())[0]
        )
        folder = self._with_browse(
            self.folder, lambda: QFileDialog.getExistingDirectory(self, "Working Folder", self.folder.text())
        )
        return _group(
            "Program",
            ("Program", program, "A path, or a name on PATH. Its children are recorded too."),
            ("Arguments", self.arguments, "Split as a shell would, but nothing is expanded."),
            ("Working folder", folder, "Where the program runs."),
            ("Environment", self.environment, "Added to the inherited environment, and stored in the project."),
            ("Session name", self.name, "For the next recording."),
        )

    def _recording_groups(self) -> QWidget:
        run = _group(
            "Run",
            ("Collector", self.collector, "Nsight Systems must be installed. Both give the same tables."),
            ("Time limit", self.time_limit, "The program is stopped after this long."),
            ("Repeats", self.repeats, "Runs the program this often, into one session."),
            ("", self.all_api_calls, "Not only those that launch, copy, allocate or wait. Slows the program more."),
        )
        part = _group(
            "Record only",
            ("After a delay of", self.delay, "Counted from the program's start."),
            ("For a duration of", self.duration, "The program runs on afterwards."),
            ("Inside NVTX range", self.nvtx_range, "Work that is launched while a range of this name is open."),
            ("", self.profiler_api, "In PyTorch: torch.cuda.profiler.start() and stop()."),
            ("Skip kernels", self.skip, "Leaves out the first kernels of each process."),
            ("Take kernels", self.take, "Keeps only this many after those skipped."),
        )
        both = QWidget()
        layout = QHBoxLayout(both)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(run, 1)
        layout.addWidget(part, 1)
        return both

    def _trace_group(self) -> QWidget:
        group = QGroupBox("With Nsight Systems, also trace")
        layout = QHBoxLayout(group)
        for box in self.traces.values():
            layout.addWidget(box)
        group.setEnabled(self._uses_nsys)
        self.collector.currentIndexChanged.connect(lambda: group.setEnabled(self._uses_nsys))
        return group

    @property
    def _uses_nsys(self) -> bool:
        return bool(self.collector.currentData() == Collector.NSYS)

    def _with_browse(self, field: QLineEdit, ask: Callable[[], str]) -> QWidget:
        button = QToolButton()
        button.setText("Browse…")
        button.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        button.clicked.connect(lambda: field.setText(ask() or field.text()))
        row = QWidget()
        layout = QHBoxLayout(row)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(field)
        layout.addWidget(button)
        return row

    def _fill(self, settings: Settings) -> None:
        selection = settings.selection
        self.program.setText(settings.program)
        self.arguments.setText(shlex.join(settings.arguments))
        self.folder.setText(settings.working_folder or "")
        self.environment.setPlainText("\n".join(f"{name}={value}" for name, value in settings.environment))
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
        try:
            arguments = shlex.split(self.arguments.text())
        except ValueError as error:
            raise CudaprofError(f"The arguments cannot be split: {str(error).lower()}.") from error
        return Settings(
            program=self.program.text().strip(),
            arguments=tuple(arguments),
            working_folder=self.folder.text().strip() or None,
            environment=parse_environment(filter(str.strip, self.environment.toPlainText().split("\n"))),
            collector=Collector(self.collector.currentData()),
            time_limit_s=self.time_limit.value() or None,
            repeats=self.repeats.value(),
            all_api_calls=self.all_api_calls.isChecked(),
            traces=tuple(trace for trace, box in self.traces.items() if box.isChecked() and self._uses_nsys),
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


def _count(least: int, when_least: str) -> QSpinBox:
    box = QSpinBox(minimum=least, maximum=LARGEST_COUNT)
    box.setSpecialValueText(when_least)
    return box


def _group(title: str, *rows: tuple[str, QWidget, str]) -> QGroupBox:
    group = QGroupBox(title)
    form = QFormLayout(group)
    for name, field, explanation in rows:
        field.setToolTip(theme.tooltip(explanation))
        form.addRow(name, field) if name else form.addRow(field)
    return group
