"""The dialog for one source's advanced build settings."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QDialog, QDialogButtonBox, QFileDialog, QLineEdit, QVBoxLayout, QWidget

from cudaprof.compiler.build_settings import split_words
from cudaprof.errors import CudaprofError, explain
from cudaprof.gui.dialogs.forms import align_labels, group, lines, side_by_side, with_browse
from cudaprof.gui.editor.build_plan import USUAL_FOLDER, BuildPlan
from cudaprof.gui.look import theme
from cudaprof.gui.panes.banners import Banners, Severity

_LEAST_WIDTH_PX = 640
_LINES_IN_VIEW = 2


class BuildSettingsDialog(QDialog):
    """Edits a source's `BuildPlan`. Once the dialog is accepted, `plan` holds the edited plan."""

    def __init__(self, parent: QWidget, source: Path, plan: BuildPlan) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Advanced Build Settings – {source.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(_LEAST_WIDTH_PX)
        self.plan = plan
        self._source = source
        self.errors = Banners()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel)
        buttons.accepted.connect(self._finish)
        buttons.rejected.connect(self.reject)

        layout = QVBoxLayout(self)
        layout.addWidget(self._compile_group(plan))
        layout.addWidget(self._keep_group(plan))
        layout.addWidget(self._run_group(plan))
        layout.addWidget(self.errors)
        layout.addWidget(buttons)
        align_labels(self)

        self.folder.textChanged.connect(self._on_change)
        self.command.textChanged.connect(self._on_change)
        self._on_change()

    def _compile_group(self, plan: BuildPlan) -> QWidget:
        self.archs = QLineEdit(plan.archs, placeholderText="The session's GPU, or this machine's")
        self.includes = lines("One folder on each line", _LINES_IN_VIEW)
        self.includes.setPlainText(plan.includes)
        self.defines = lines("NAME=VALUE, one on each line", _LINES_IN_VIEW)
        self.defines.setPlainText(plan.defines)
        self.flags = QLineEdit(plan.flags, placeholderText="Such as -std=c++20 --use_fast_math")
        self.compile_commands = QLineEdit(plan.compile_commands, placeholderText="None")
        compile_commands_row = with_browse(self.compile_commands, self._ask_for_compile_commands)
        # Each row of a group is a label, a widget and an explanation.
        return group(
            "Compile",
            ("Architectures", self.archs, "Such as sm_80, sm_90. Each gets its own lines."),
            ("Includes", self.includes, "Relative ones count from the source's folder."),
            ("Defines", self.defines, "Macros, as after -D."),
            ("Flags", self.flags, "For nvcc. Those that choose the phase or the output are left out."),
            (
                "compile_commands.json",
                compile_commands_row,
                "The file's flags are taken from it, and those above are added.",
            ),
        )

    def _keep_group(self, plan: BuildPlan) -> QWidget:
        self.keep_ptx = QCheckBox("Keep .ptx")
        self.keep_ptx.setChecked(plan.keep_ptx)
        self.keep_cubin = QCheckBox("Keep .cubin")
        self.keep_cubin.setChecked(plan.keep_cubin)
        self.folder = QLineEdit(plan.folder, placeholderText=USUAL_FOLDER)
        self._destination = theme.label(muted=True)
        return group(
            "Keep",
            ("", side_by_side(self.keep_ptx, self.keep_cubin), "If a file cannot be written, the build goes on."),
            ("Folder", with_browse(self.folder, self._ask_for_folder), "For the kept files, and the program."),
            ("", self._destination, ""),
        )

    def _run_group(self, plan: BuildPlan) -> QWidget:
        self.run_after_build = QCheckBox("Run after build, and record a session with counters")
        self.run_after_build.setChecked(plan.run_after_build)
        self.arguments = QLineEdit(plan.arguments, placeholderText="Quoted as in a shell")
        self.command = QLineEdit(plan.command, placeholderText="None: nvcc builds this file by itself")
        return group(
            "Run",
            ("", self.run_after_build, "After each save. The new session fills the runtime lines."),
            ("Arguments", self.arguments, "For the program that nvcc builds."),
            ("Build command", self.command, "Such as make. The program of the session settings is then recorded."),
        )

    def _ask_for_compile_commands(self) -> str:
        path, _ = QFileDialog.getOpenFileName(self, "Open", str(self._source.parent), "*.json")
        return path

    def _ask_for_folder(self) -> str:
        return QFileDialog.getExistingDirectory(self, "Folder", str(self._source.parent))

    def _entered_plan(self) -> BuildPlan:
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
        plan = self._entered_plan()
        self._destination.setText(f"They go to {plan.output_folder(self._source)}.")
        self.arguments.setEnabled(not plan.command)

    def _finish(self) -> None:
        """Accepts the dialog if every field can be understood, and otherwise says which cannot."""
        self.errors.clear()
        plan = self._entered_plan()
        try:  # These calls are made only for the errors that they raise.
            plan.settings(self._source).invocation(self._source)
            if plan.command:  # The arguments are then unused, and their field is disabled.
                split_words(plan.command, "build command")
            else:
                split_words(plan.arguments, "arguments")
        except (CudaprofError, OSError) as error:
            self.errors.add(explain(error), Severity.ERROR)
            return
        self.plan = plan
        self.accept()
