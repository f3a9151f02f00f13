"""Looks at the stacks that a reader has stored."""

from cudaprof.analysis.code.stacks import stacks_of
from cudaprof.sessions.opening import open_source
from cudaprof.system.progress import Progress


def trace_of_file(path):
    return open_source(path, 1, Progress()).trace


def stack_texts(trace):
    """Returns the stack of each kernel, as the names of its frames."""
    stacks = stacks_of(trace, Progress())
    stack_ids = trace.query("SELECT stack_id FROM kernels ORDER BY start_ns")["stack_id"].to_pylist()
    return [" > ".join(frame.name for frame in stacks.frames(stack_id)) for stack_id in stack_ids]
