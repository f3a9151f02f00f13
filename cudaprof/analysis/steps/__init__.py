"""The phases of a program, and the step that each of its loops repeats. Start at `phases.find_phases`.

`focus` picks one process and device, and `sequence` puts its work in the order of launch. `loops` then looks for steps
by their `annotations`, by an optimiser's updates (`training`), by `tokens`, or else by mere `repetition`. `steps` times
what was found. Where a run has stacks, its `origins` show which turns are mere `parts`, and the `layout` of its loops.

A *call* is one kernel, copy or memset, and its *place* is its index in the sequence. Its *label* is a number for its
name, and its *shape* a number for all about it but its times. A *turn* is one round of any loop, which may be a step,
a layer or an epoch. A *marker* is a call that occurs once in each turn. A *product* is a matrix kernel.
A call's *origin* is a number for its stack.
"""
