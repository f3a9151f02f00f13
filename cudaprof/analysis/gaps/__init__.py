"""The longest stretches in which the GPU was idle, with their causes and lines. Start at `table.longest_gaps`.

`search` finds them in the whole run, and `nearby` around one time. `explaining` gives them causes and lines, by the
code that `analysis.findings` uses too. `single` does so for one gap on the timeline.
"""
