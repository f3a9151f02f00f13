"""Tables in the window."""
