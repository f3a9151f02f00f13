"""The longest stretches in which the GPU was idle, with their causes and lines. Start at `table.longest_gaps`.

`search` finds them in the whole run. Causes and lines then come from the code that `analysis.findings` uses too.
"""
