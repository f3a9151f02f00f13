"""What the Session menu does."""

from collections.abc import Iterator
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.dialogs.properties import PropertiesDialog
from cudaprof.gui.project.commands import ABANDON, ProjectCommands
from cudaprof.gui.recording.commands import ProfileCommands
from cudaprof.gui.session.area import SessionViews
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.shell.menus.front import NO_SESSION
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.tasks import Tasks
from cudaprof.gui.state.workspace import Entry, Workspace
from cudaprof.project.deleting import delete_session, left_behind
from cudaprof.project.editing import edit_session
from cudaprof.reports.properties import session_section, stored_device_sections
from cudaprof.sessions.recording.remote import fetch_request

_STOP_AND_FETCH = "Stop and Fetch"


class SessionCommands:
    """Acts on the active session, or on the `clicked` one while its context menu is open.

    Each `_why_no_…` method returns why an action is disabled, or "" if it is enabled.
    """

    def __init__(
        self,
        parent: QWidget,
        *,
        views: SessionViews,
        workspace: Workspace,
        projects: ProjectCommands,
        profile: ProfileCommands,
        tasks: Tasks,
    ) -> None:
        self.clicked: Entry | None = None
        self._parent = parent
        self._views = views
        self._workspace = workspace
        self._projects = projects
        self._profile = profile
        self._tasks = tasks

    def actions(self) -> Iterator[Action]:
        yield Action("rename", "&Rename…", self._rename, "F2", why_not=self._why_no_change)
        yield Action("annotate", "&Annotate…", self._annotate, "Shift+F2", why_not=self._why_no_change)
        yield Action("fetch", "Fetch from Its &Host", lambda: self._fetch(self._entry), why_not=self._why_no_fetch)
        yield Action("rerun", "Run A&gain", self._rerun, "Ctrl+R", why_not=self._why_no_rerun)
        yield Action("copy-settings", "&Copy Settings to Current", self._copy_settings, why_not=self._why_no_settings)
        yield Action("compare", "Compare with This as &Base", self._compare, why_not=self._why_no_comparison)
        yield Action("beside", "Open to the &Side", self._open_beside, "Ctrl+\\", why_not=self._why_no_action)
        yield Action("close-beside", "Close the Side &View", self._close_beside, why_not=self._why_no_side_view)
        yield Action(
            "link",
            "&Link Both Sides",
            lambda: self._views.set_linked(not self._views.is_linked),
            "Ctrl+Shift+\\",
            why_not=self._why_no_side_view,
            checked=lambda: self._views.is_linked,
        )
        yield self._moving("move-up", "Move &Up", -1, "Ctrl+Shift+Up")
        yield self._moving("move-down", "Move Dow&n", 1, "Ctrl+Shift+Down")
        yield Action("close-file", "Close &File", self._close_file, why_not=self._why_no_closing)
        yield Action("delete-session", "&Delete Session…", self._delete, why_not=self._why_no_change)
        yield Action(
            "properties", "Session &Properties", self._show_properties, "Alt+Return", why_not=self._why_no_action
        )

    def _moving(self, action_id: str, title: str, by: int, shortcut: str) -> Action:
        """Declares an action that moves the session down its list by this many places, or up if that is negative."""

        def new_index() -> int:
            return self._workspace.index_of(self._entry) + by

        def why_not() -> str:
            if reason := self._why_no_action():
                return reason
            has_room = 0 <= new_index() < len(self._workspace.listed_with(self._entry))
            return "" if has_room else "It is at that end of the list."

        return Action(
            action_id, title, lambda: self._projects.move(self._entry, new_index()), shortcut, why_not=why_not
        )

    @property
    def _entry(self) -> Entry:
        """The session that is acted on. It exists unless `_why_no_action` gives a reason."""
        if self.clicked:
            return self.clicked
        assert self._views.active
        return self._views.active.entry

    @property
    def _other_view(self) -> SessionView | None:
        """An open view of a session other than the one that is acted on. The active view is preferred."""
        for view in (self._views.active, *self._views.open_views):
            if view and view.entry.session_key != self._entry.session_key:
                return view
        return None

    def _why_no_action(self) -> str:
        """Returns why no session can be acted on: a recording is running, or none is clicked or active."""
        if self._profile.recorder.hides_sessions:
            return self._profile.recorder.why_busy
        return "" if self.clicked or self._views.active else NO_SESSION

    def _why_no_change(self) -> str:
        if why_not := self._why_no_action():
            return why_not
        is_in_project = self._entry.file == self._workspace.file
        return "" if is_in_project else "This file is not part of a project. Import it first."

    def _why_no_closing(self) -> str:
        """Only a file that was opened apart from the project can be closed."""
        if why_not := self._why_no_action():
            return why_not
        is_in_project = self._entry.file == self._workspace.file
        return "This session is part of the project." if is_in_project else ""

    def _why_no_settings(self) -> str:
        if why_not := self._why_no_action():
            return why_not
        return "" if self._entry.session.settings else "An imported session has no settings."

    def _why_no_rerun(self) -> str:
        return self._why_no_settings() or self._profile.why_not_recorded(self._entry.session.settings)

    def _why_no_fetch(self) -> str:
        if why_not := self._why_no_change() or self._profile.why_busy:
            return why_not
        session = self._entry.session
        return "" if session.host and session.pending else "No part of it is on another host."

    def _why_no_comparison(self) -> str:
        if why_not := self._why_no_action():
            return why_not
        return "" if self._other_view else "Right-click another session, or open one to the side."

    def _why_no_side_view(self) -> str:
        return "" if self._views.beside else "No session is open to the side."

    def _rename(self) -> None:
        session = self._entry.session
        name = questions.ask_text(self._parent, "Rename Session", "Name", session.name)
        if name is not None:
            self._projects.edit("Renaming", lambda file: edit_session(file, session.id, name=name))

    def _annotate(self) -> None:
        session = self._entry.session
        note = questions.ask_text(self._parent, "Annotate Session", "Note", session.note, lines=True)
        if note is not None:
            self._projects.edit("Saving the note", lambda file: edit_session(file, session.id, note=note))

    def _fetch(self, entry: Entry, stop: bool = False) -> None:
        if obtain_consent(self._parent, "Connect to this host to fetch the session?", fetch_request(entry.session)):
            self._profile.recorder.fetch(entry.file, entry.session)
            if stop:
                self._profile.recorder.stop()

    def _rerun(self) -> None:
        session = self._entry.session
        self._profile.record(session.settings, self._workspace.project.name_of_rerun(session))

    def _copy_settings(self) -> None:
        session = self._entry.session
        assert session.settings
        # Without `frame`, the next recording is an ordinary run, even if this session captured a graphics frame.
        self._workspace.take_stored_settings(replace(session.settings, frame=None))
        self._tasks.said.emit(f'The next recording has the settings of "{session.name}".')

    def _compare(self) -> None:
        assert self._other_view
        self._other_view.compare_with(self._entry)

    def _open_beside(self) -> None:
        self._views.show_beside(self._entry)

    def _close_beside(self) -> None:
        self._views.show_beside(None)

    def _close_file(self) -> None:
        closed = self._entry.file
        self._workspace.set_files([entry for entry in self._workspace.files if entry.file != closed])

    def _delete(self) -> None:
        entry = self._entry
        session = entry.session
        unfetched_warning = left_behind([session])  # This is empty unless the recording is still on its host.
        choices = [_STOP_AND_FETCH, ABANDON] if unfetched_warning else ["Delete"]
        detail = f"Its data is removed for good.{unfetched_warning}"
        choice = questions.choose(self._parent, f'Delete "{session.name}"?', detail, *choices)
        if choice == _STOP_AND_FETCH:
            self._fetch(entry, stop=True)
        elif choice:
            abandon = choice == ABANDON
            self._projects.edit("Deleting", lambda file: delete_session(file, session.id, abandon))

    def _show_properties(self) -> None:
        session = self._entry.session
        dialog = PropertiesDialog(self._parent, "Session Properties")
        dialog.show_sections([session_section(session), *stored_device_sections(session)])
        dialog.show()
