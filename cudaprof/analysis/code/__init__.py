"""From GPU work to the code that caused it. `stacks.py` is where to start."""
