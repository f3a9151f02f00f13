"""From GPU work to the code that caused it. `charges.py` is where to start."""
