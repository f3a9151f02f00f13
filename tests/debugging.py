"""Drives the window's debugger as a user does, and reads what it shows."""

import os
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication
from support import settle

from cudaprof.collector.settings import Settings
from cudaprof.debugger.plan import Breakpoint
from cudaprof.gui.debug.debugging import State
from cudaprof.gui.debug.launching import Target
from cudaprof.project.consent import Request


class User:
    def __init__(self, qtbot, window):
        self.qtbot, self.window, self.debugging = qtbot, window, window.debug.debugging
        self.said = []
        window.tasks.said.connect(self.said.append)
        window.activateWindow()

    def start(self, *command, at=(), folder=Path(), waits=True, kernel=None):
        for place in at:
            new = Breakpoint.parse(place, folder)
            self.debugging.keeper.edit(lambda plan, new=new: plan.with_breakpoint(new))
        settings = Settings(str(command[0]), tuple(map(str, command[1:])))
        Request(settings).agree()
        self.window.debug.debug(Target(settings), kernel)
        self.settle() if waits else settle(self.qtbot, self.window)
        return self

    def settle(self):
        for _ in range(2):
            self.qtbot.wait(1)
            self.qtbot.waitUntil(lambda: self.debugging.idle and self.window.tasks.idle, timeout=20_000)

    def act(self, *actions):
        for key in actions:
            assert self.window.actions_by_id[key].isEnabled(), (key, self.window.actions_by_id[key].statusTip())
            self.window.actions_by_id[key].trigger()
            self.settle()

    def press(self, action):
        """Its key, in whichever widget has the keyboard."""
        self.qtbot.keySequence(QApplication.focusWidget() or self.window, self.window.actions_by_id[action].shortcut())
        self.settle()

    def enter(self, field, text):
        field.setText(text)
        field.textEdited.emit(text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.settle()

    def pane(self, key):
        self.act(f"pane.{key}")
        return getattr(self.window.debug.panes, key)

    def watch(self, *expressions):
        for expression in expressions:
            self.enter(self.pane("values").new_watch, expression)

    def turn(self, coordinates):
        self.enter(self.window.debug.panes.toolbar.coordinates, coordinates)

    def item(self, *path):
        items = self.window.debug.panes.values.tree.items_by_path
        return items.get(("Watches", *path)) or items["Locals", *path]

    def value(self, *path):
        return self.item(*path).text(1)

    def expand(self, *path):
        self.item(*path).setExpanded(True)
        self.settle()

    def info(self, page, filter=""):
        """As dicts of what the cells say."""
        pane = self.pane("info")
        pane.show_page(page)
        self.settle()
        self.enter(pane.filter, filter)
        keys = [column.key for column in pane.page.columns]
        return [dict(zip(keys, row, strict=True)) for row in rows(pane.grid)]

    def memory(self, expression, space="any space", type="int"):
        pane = self.pane("memory")
        self.enter(pane.address, "")
        pane.space.setCurrentText(space)
        pane.type.setCurrentText(type)
        self.enter(pane.address, expression)
        return [text for row in rows(pane.grid) for text in row if text] or pane.grid.when_empty

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.window.grab().save(f"{folder}/{name}.png")

    @property
    def line(self):
        return self.debugging.place.line

    @property
    def focus(self):
        return self.debugging.position.focus

    @property
    def has_ended(self):
        return self.debugging.state is State.OFF

    @property
    def banners(self):
        return self.window.banners.texts


def rows(grid):
    return [grid.texts(row) for row in range(grid.model().rowCount())]
