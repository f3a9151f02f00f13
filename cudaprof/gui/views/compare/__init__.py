"""The views that set sessions side by side."""
