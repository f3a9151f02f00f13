"""The draws of a graphics frame."""
