"""The recording options. Each is declared once, in `catalogue`."""
