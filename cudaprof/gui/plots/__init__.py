"""Plots and the timeline. A figure paints itself, alike in the window and into a file."""
