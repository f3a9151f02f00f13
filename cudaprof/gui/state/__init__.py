"""What the window holds besides widgets: open files, preferences, histories and running tasks."""
