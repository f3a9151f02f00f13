"""All that a session knows of one kernel: its launches, its callers, what bounds it, its traffic and its stalls.

Start with `page.kernel_page`. Its result is in `results.py`, and the numbers that it may hold are in `figures.py`.
"""
