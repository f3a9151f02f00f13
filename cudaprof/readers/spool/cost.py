"""Estimates how much recording slowed the host, for each CUDA call."""

from cudaprof.readers.spool.records import Notes

# What CUPTI's records of a launch cost, as measured on an H100.
CUPTI_NS_PER_CALL = 1400
# What PyTorch spends on telling its observers of an operator, beyond the time that the collector measures in its own.
DISPATCH_NS_PER_OPERATOR = 450


def recording_ns_per_call(notes: Notes) -> int:
    """Returns CUPTI's cost, plus that of taking stacks if the collector has noted it."""
    try:
        calls, operators, spent_ns = map(int, notes["stack_cost"][-1].split())
        return CUPTI_NS_PER_CALL + round((spent_ns + operators * DISPATCH_NS_PER_OPERATOR) / calls)
    except (IndexError, ValueError, ZeroDivisionError):
        return CUPTI_NS_PER_CALL
