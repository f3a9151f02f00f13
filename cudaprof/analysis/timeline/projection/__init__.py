"""Ranges and modules as the GPU ran them: each from the first to the last piece of GPU work that it launched.

`excerpt.py` reads the work of a stretch of time, `ranges.py` and `modules.py` turn it into spans, and `tracks.py` puts
those on the timeline.
"""
