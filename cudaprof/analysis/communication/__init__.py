"""What NCCL's collectives moved, how fast, and whom they waited for. Start at `table` and `overview`.

A *party* is one process on one GPU, which is what NCCL calls a rank. A *call* is one of NCCL's kernels on one party,
and runs one or more *operations*: collectives, sends or receives. A *round* is one operation on all its parties.

`reading` takes each rank's operations from its files, `matching` finds their rounds, and `calls` works out how long
each call waited. `lateness` tells which rank the others of its team wait for.
"""
