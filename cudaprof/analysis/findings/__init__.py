"""Where the time of the steady state goes, and what to fix first. Start at `ranking.findings`.

`sample` takes the calls of a loop's steady steps, `gaps` explains the idle time between them, and `budget` sums that up
by cause. The rules in `host`, `transfers`, `communication`, `kernels` and `counters` make suggestions, and `replay`
tells what each would save. `suspects` finds the stacks behind a suggestion, `culprits` their lines, and `accusations`
words those. `memory` has the findings that are weighed in bytes.
"""
