"""What all plots are built from, and what shows them in the window or writes them to a file."""
