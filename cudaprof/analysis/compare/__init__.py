"""Whether one session is faster than another, and why. docs/comparing.md has the method.

Start at `judging.compare`. Each session is a *side*, the *base* or the *new* one, and may have several runs.
`measurement` reduces each run to its totals, `basis` chooses what of them is compared, `elapsed` and `kernel_time`
judge that against the `noise`, `changes` makes the tables, and `headline` words the result.

A *block* is a stretch of neighbouring steady steps; how the blocks differ shows a run's own noise. A *floor* is noise
between runs that no single run can show. A *clock* is a run's elapsed time, split into kernels, copies and idle time.
A *deviation* is a standard deviation.
"""
