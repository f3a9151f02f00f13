"""One session in the window: its header, its filter and its tabs."""
