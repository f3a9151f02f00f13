"""The main window, with its menus and their commands."""
