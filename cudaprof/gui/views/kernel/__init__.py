"""One screen for one kernel. `figure.py` lays out its cards, and `pane.py` chooses the kernel and follows links."""
