"""Capturing and replaying a graphics frame, with RenderDoc in a helper process."""
