"""What the Session menu does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from cudaprof.gui.dialogs import questions
from cudaprof.gui.dialogs.consent import obtain_consent
from cudaprof.gui.dialogs.properties import PropertiesDialog
from cudaprof.gui.project.commands import ABANDON
from cudaprof.gui.session.view import SessionView
from cudaprof.gui.state.actions import Action
from cudaprof.gui.state.workspace import Entry
from cudaprof.project.deleting import delete_session, left_behind
from cudaprof.project.editing import edit_session
from cudaprof.reports.properties import session_section, stored_device_sections
from cudaprof.sessions.recording.remote import fetch_request

if TYPE_CHECKING:
    from cudaprof.gui.shell.window import Window

_STOP_AND_FETCH = "Stop and Fetch"


class SessionCommands:
    def __init__(self, window: "Window") -> None:
        self._window = window

    def actions(self) -> Iterator[Action]:
        window = self._window
        yield Action("rename", "&Rename…", self.rename, "F2", why_not=self._why_not_own)
        yield Action("annotate", "&Annotate…", self.annotate, "Shift+F2", why_not=self._why_not_own)
        yield Action("delete-session", "&Delete Session…", self.delete, why_not=self._why_not_own)
        yield Action("close-file", "Close &File", self.close_file, why_not=self._why_no_file)
        yield Action(
            "rerun",
            "Run A&gain",
            self.rerun,
            "Ctrl+R",
            why_not=lambda: self._why_no_settings() or window.profile.why_not_recorded(self._entry.session.settings),
        )
        yield Action("fetch", "Fetch from Its &Host", self.fetch, why_not=self._why_no_fetch)
        yield Action("copy-settings", "&Copy Settings to Current", self.copy_settings, why_not=self._why_no_settings)
        yield Action(
            "beside",
            "Open to the &Side",
            lambda: window.views.show_beside(self._entry),
            "Ctrl+\\",
            why_not=self._why_none,
        )
        yield Action(
            "close-beside",
            "Close the Side &View",
            lambda: window.views.show_beside(None),
            why_not=lambda: "" if window.views.beside else "No session is open to the side.",
        )
        yield Action("compare", "Compare with This as &Base", self.compare, why_not=self._why_no_base)
        yield Action("properties", "Session &Properties", self.show_properties, "Alt+Return", why_not=self._why_none)

    @property
    def _entry(self) -> Entry:
        assert self._window.pointed_at
        return self._window.pointed_at

    def _why_none(self) -> str:
        if self._window.profile.recorder.running:
            return "A recording is running."
        return "" if self._window.pointed_at else "No session is open."

    def _why_not_own(self) -> str:
        foreign = not self._why_none() and self._entry.file != self._window.workspace.file
        return "This file is not part of a project. Import it first." if foreign else self._why_none()

    def _why_no_file(self) -> str:
        own = not self._why_none() and self._entry.file == self._window.workspace.file
        return "This session is part of the project." if own else self._why_none()

    def _why_no_settings(self) -> str:
        return self._why_none() or ("" if self._entry.session.settings else "An imported session has no settings.")

    def _why_no_fetch(self) -> str:
        if why_not := self._why_not_own() or self._window.profile.why_busy:
            return why_not
        return "" if self._entry.session.host and self._entry.session.pending else "No part of it is on another host."

    def fetch(self) -> None:
        self._fetch(self._entry, stop=False)

    def _fetch(self, entry: Entry, stop: bool) -> None:
        if obtain_consent(self._window, "Connect to this host to fetch the session?", fetch_request(entry.session)):
            self._window.profile.recorder.fetch(entry.file, entry.session)
            if stop:
                self._window.profile.recorder.stop()

    def _why_no_base(self) -> str:
        return self._why_none() or ("" if self._new else "Right-click another session, or open one to the side.")

    @property
    def _new(self) -> SessionView | None:
        """The view of another session than the one pointed at."""
        views = filter(None, (self._window.view, self._window.views.main, self._window.views.beside))
        return next((view for view in views if view.entry.session_key != self._entry.session_key), None)

    def compare(self) -> None:
        assert self._new
        self._new.compare_with(self._entry)

    def rename(self) -> None:
        session = self._entry.session
        if (name := questions.ask_text(self._window, "Rename Session", "Name", session.name)) is not None:
            self._window.commands.edit("Renaming", lambda file: edit_session(file, session.id, name=name))

    def annotate(self) -> None:
        session = self._entry.session
        if (note := questions.ask_text(self._window, "Annotate Session", "Note", session.note, lines=True)) is not None:
            self._window.commands.edit("Saving the note", lambda file: edit_session(file, session.id, note=note))

    def delete(self) -> None:
        entry = self._entry
        session = entry.session
        unfetched = left_behind([session])
        choices = [_STOP_AND_FETCH, ABANDON] if unfetched else ["Delete"]
        detail = f"Its data is removed for good.{unfetched}"
        choice = questions.choose(self._window, f'Delete "{session.name}"?', detail, *choices)
        if choice == _STOP_AND_FETCH:
            self._fetch(entry, stop=True)
        elif choice:
            self._window.commands.edit("Deleting", lambda file: delete_session(file, session.id, choice == ABANDON))

    def close_file(self) -> None:
        workspace, closed = self._window.workspace, self._entry
        workspace.set_files([entry for entry in workspace.files if entry.file != closed.file])

    def rerun(self) -> None:
        session = self._entry.session
        self._window.profile.record(session.settings, self._window.workspace.project.name_of_rerun(session))

    def copy_settings(self) -> None:
        session = self._entry.session
        self._window.workspace.take_stored_settings(session.settings and replace(session.settings, frame=None))
        self._window.tasks.said.emit(f'The next recording has the settings of "{session.name}".')

    def show_properties(self) -> None:
        session = self._entry.session
        dialog = PropertiesDialog(self._window, "Session Properties")
        dialog.show_sections([session_section(session), *stored_device_sections(session)])
        dialog.show()
