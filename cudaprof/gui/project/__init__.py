"""What the window does to projects: opening, saving, packing, deleting, and following their files."""
