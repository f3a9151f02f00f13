"""What the File menu does, and its list of recent projects and traces."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QMenu, QWidget

from cudaprof.gui.dialogs import files
from cudaprof.gui.project.commands import ProjectCommands
from cudaprof.gui.recording.recorder import Recorder
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.menus.front import NO_SESSION, Front
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.preferences import Preferences
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Workspace
from cudaprof.reports.export import export
from cudaprof.system.progress import Progress
from cudaprof.trace.needs import Need, first_unmet


class _EventFormat(NamedTuple):
    """A kind of file that Export Events offers for a trace that meets its `needs`."""

    title: str
    suffix: str
    needs: tuple[Need, ...] = ()


# The dialog suggests the first of these that the trace can be exported as.
_EVENT_FORMATS = (
    _EventFormat("Chrome trace, for Perfetto", ".json", needs=(Need.TIMESTAMPS,)),
    _EventFormat("GPU work as CSV", ".csv"),
    _EventFormat("GPU work as Parquet", ".parquet"),
)


def project_actions(
    projects: ProjectCommands, workspace: Workspace, sessions: SessionViews, recorder: Recorder
) -> Iterator[Action]:
    # Each of these three returns why an action is disabled, or "" if it is enabled.
    def why_busy_recording() -> str:
        return recorder.why_busy

    def why_nothing_to_act_on() -> str:
        if not (workspace.file or workspace.files or workspace.settings):
            return recorder.why_busy or "Nothing is open."
        return recorder.why_busy

    def why_no_project() -> str:
        if not workspace.file:
            return recorder.why_busy or "No project is open."
        return recorder.why_busy

    def save_as() -> None:
        projects.save_as(sessions.active.entry.session.name if sessions.active else None)

    yield Action("new", "&New Project…", projects.new, "Ctrl+N", icon="new", why_not=why_busy_recording)
    yield Action("open", "&Open…", projects.open, "Ctrl+O", icon="open", why_not=why_busy_recording)
    yield Action("open-folder", "Open &Folder of Ranks…", projects.open_folder, why_not=why_busy_recording)
    yield Action("open-remote", "Open on a &Host…", projects.open_on_host, why_not=why_busy_recording)
    yield Action("sample", "Open Sa&mple Project", projects.open_sample, icon="session", why_not=why_busy_recording)
    yield Action("save", "&Save", projects.save, "Ctrl+S", icon="save", why_not=why_nothing_to_act_on)
    yield Action("save-as", "Save &As…", save_as, "Ctrl+Shift+S", why_not=why_nothing_to_act_on)
    yield Action("pack", "Pac&k into One File…", projects.pack, why_not=why_no_project)
    yield Action(
        "import", "&Import into Project…", projects.import_files, "Ctrl+I", icon="import", why_not=why_busy_recording
    )
    yield Action("close", "&Close Project", projects.close, "Ctrl+W", why_not=why_nothing_to_act_on)
    yield Action("delete", "&Delete Project…", projects.delete, why_not=why_no_project)


def export_actions(front: Front, tasks: Tasks) -> Iterator[Action]:
    # `.action(…)` is called with the pane or view in front, and is disabled while the condition of `.where(…)` fails.
    with_content = front.pane.where(lambda pane: pane.has_content, front.pane.why_absent)
    yield with_content.action("export", "&Export…", lambda pane: pane.export(), "Ctrl+Shift+E", icon="export")
    opened = front.view.where(lambda view: view.subject, NO_SESSION)
    yield opened.action("export-events", "Export E&vents…", partial(_export_events, tasks))
    yield opened.action("session-report", "Save Re&port…", partial(_save_report, tasks))


def _save_report(tasks: Tasks, view: SessionView) -> None:
    """Asks for a file, and writes into it the one-page report on what the filter keeps."""
    from cudaprof.reports.report import write_report  # Only now, so that the first screen need not wait for it.

    assert view.subject
    opened = view.subject.opened
    path = files.ask_to_save(view, "Save Report", Path("report.html"), files.REPORTS)
    if not path:
        return

    def write(progress: Progress) -> None:
        write_report(opened, path, format=None, inputs=(), progress=progress)

    tasks.start_job("Writing the report", write, f"Wrote {path}.")


def _export_events(tasks: Tasks, view: SessionView) -> None:
    """Asks for a file, and writes the events that the filter keeps into it."""
    assert view.subject
    trace = view.subject.trace
    offered = [kind for kind in _EVENT_FORMATS if not first_unmet(trace, kind.needs)]
    kinds = ";;".join(f"{kind.title} (*{kind.suffix})" for kind in offered)
    path = files.ask_to_save(view, "Export Events", Path(f"events{offered[0].suffix}"), kinds)
    if path:
        access = view.entry.file.session_access(view.entry.session.id)

        def work(progress: Progress) -> None:
            export(trace, path, table=None, format=None, inputs=(), progress=progress, access=access)

        tasks.start_job("Exporting", work, f"Exported the events to {path}.")


class RecentMenu(QMenu):
    """The submenu Open Recent, which is filled anew whenever it opens."""

    def __init__(
        self, parent: QWidget, projects: ProjectCommands, preferences: Preferences, recorder: Recorder
    ) -> None:
        super().__init__("Open &Recent", parent)
        self._projects = projects
        self._preferences = preferences
        self._recorder = recorder
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        self.clear()
        for source in self._preferences.recent_sources:
            self._add_source(source)
        if self.isEmpty():
            self.addAction("Nothing has been opened yet").setEnabled(False)

    def _add_source(self, source: str) -> None:
        # Qt would take a single ampersand for the mark of a shortcut.
        item = self.addAction(source.replace("&", "&&"))
        item.triggered.connect(lambda: self._projects.open_recent(source))
        item.setEnabled(not self._recorder.running)
