"""The advanced build settings of one source."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFileDialog, QLineEdit, QVBoxLayout, QWidget

from cudaprof.compiler.build_settings import split_words
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.dialogs.forms import group, lines, side_by_side, with_browse
from cudaprof.gui.editor.build_plan import USUAL_FOLDER, BuildPlan
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity


class BuildSettingsDialog(QDialog):
    """Once it is accepted, `plan` holds the answer."""

    def __init__(self, parent: QWidget, source: Path, plan: BuildPlan) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Advanced Build Settings – {source.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.plan, self._source = plan, source
        self.archs = QLineEdit(plan.archs, placeholderText="The session's GPU, or this machine's")
        self.includes, self.defines = lines("One folder on each line", 2), lines("NAME=VALUE, one on each line", 2)
        self.includes.setPlainText(plan.includes)
        self.defines.setPlainText(plan.defines)
        self.flags = QLineEdit(plan.flags, placeholderText="Such as -std=c++20 --use_fast_math")
        self.compile_commands = QLineEdit(plan.compile_commands, placeholderText="None")
        self.keep_ptx, self.keep_cubin = QCheckBox("Keep .ptx"), QCheckBox("Keep .cubin")
        self.run_after_build = QCheckBox("Run after build, and record a session with counters")
        for box, is_on in (
            (self.keep_ptx, plan.keep_ptx),
            (self.keep_cubin, plan.keep_cubin),
            (self.run_after_build, plan.run_after_build),
        ):
            box.setChecked(is_on)
        self.folder, self._where = QLineEdit(plan.folder, placeholderText=USUAL_FOLDER), theme.label(muted=True)
        self.arguments = QLineEdit(plan.arguments, placeholderText="Quoted as in a shell")
        self.command = QLineEdit(plan.command, placeholderText="None: nvcc builds this file by itself")
        self.errors = Banners()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._finish)
        buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for part in (*self._groups(), self.errors, buttons):
            layout.addWidget(part)
        self.setMinimumWidth(640)
        for field in (self.folder, self.command):
            field.textChanged.connect(self._on_change)
        self._on_change()

    def _groups(self) -> list[QWidget]:
        start = str(self._source.parent)
        database = with_browse(
            self.compile_commands, lambda: QFileDialog.getOpenFileName(self, "Open", start, "*.json")[0]
        )
        folder = with_browse(self.folder, lambda: QFileDialog.getExistingDirectory(self, "Folder", start))
        return [
            group(
                "Compile",
                ("Architectures", self.archs, "Such as sm_80, sm_90. Each gets its own lines."),
                ("Includes", self.includes, "Relative ones count from the source's folder."),
                ("Defines", self.defines, "Macros, as after -D."),
                ("Flags", self.flags, "For nvcc. Those that choose the phase or the output are left out."),
                ("compile_commands.json", database, "The file's flags are taken from it, and those above are added."),
            ),
            group(
                "Keep",
                ("", side_by_side(self.keep_ptx, self.keep_cubin), "If a file cannot be written, the build goes on."),
                ("Folder", folder, "For the kept files, and the program."),
                ("", self._where, ""),
            ),
            group(
                "Run",
                ("", self.run_after_build, "After each save. The new session fills the runtime lines."),
                ("Arguments", self.arguments, "For the program that nvcc builds."),
                ("Build command", self.command, "Such as make. The program of the session settings is then recorded."),
            ),
        ]

    def _read(self) -> BuildPlan:
        return BuildPlan(
            archs=self.archs.text(),
            includes=self.includes.toPlainText(),
            defines=self.defines.toPlainText(),
            flags=self.flags.text(),
            compile_commands=self.compile_commands.text().strip(),
            keep_ptx=self.keep_ptx.isChecked(),
            keep_cubin=self.keep_cubin.isChecked(),
            folder=self.folder.text().strip(),
            run_after_build=self.run_after_build.isChecked(),
            arguments=self.arguments.text(),
            command=self.command.text().strip(),
        )

    def _on_change(self) -> None:
        self._where.setText(f"They go to {self._read().output_folder(self._source)}.")
        self.arguments.setEnabled(not self.command.text().strip())

    def _finish(self) -> None:
        self.errors.clear()
        try:
            (plan := self._read()).settings(self._source).invocation(self._source)
            split_words(plan.arguments, "arguments")
            split_words(plan.command, "build command")
        except (CudaprofError, OSError) as error:
            self.errors.add(explain(error), Severity.ERROR)
            return
        self.plan = plan
        self.accept()
