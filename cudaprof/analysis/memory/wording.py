"""The sentences that findings and reports on memory have in common."""

from collections.abc import Mapping, Sequence
from itertools import islice

from cudaprof.analysis.memory.callers import calling_line
from cudaprof.analysis.memory.groupings import MemoryGrouping
from cudaprof.analysis.memory.growth import Growth
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.analysis.memory.holdings import HeldByLine, Holdings, largest_first, total_bytes
from cudaprof.analysis.memory.labels import label_of
from cudaprof.analysis.memory.out_of_memory import OutOfMemory
from cudaprof.analysis.memory.room import RunningOut
from cudaprof.analysis.memory.usage import Usage
from cudaprof.results.units import size

_MOST_LINES = 3
# A smaller share of the bytes is not worth naming.
_LEAST_SHARE = 0.01


def listed(lines: Sequence[HeldByLine]) -> str:
    """Words the largest lines, as in "train.py:8 (448 MiB) and train.py:6 (64.0 MiB)"."""
    return _listed({line.name: line.bytes for line in lines})


def _listed(bytes_of: Mapping[str, int]) -> str:
    least_bytes = min(_LEAST_SHARE * sum(bytes_of.values()), max(bytes_of.values()))
    largest = islice(bytes_of.items(), _MOST_LINES)
    *others, last = [f"{name} ({size(held)})" for name, held in largest if held >= least_bytes]
    return f"{', '.join(others)} and {last}" if others else last


def growth_text(growth: Growth, running_out: RunningOut | None) -> str:
    """Says how fast memory grows, and in which step it runs out."""
    step = "step (inferred from the allocations)" if growth.turns.is_inferred else "step"
    average = "" if growth.is_even else ", on average"
    text = f"Each {step} keeps {size(growth.bytes_per_step)} more than the last{average}."
    if not running_out:
        return text
    if not running_out.limit:
        return f"{text} Memory ran out in step {running_out.step:,}."
    limit = size(running_out.limit.bytes)
    if running_out.limit.is_imposed:
        return f"{text} The process is limited to less than {limit}, which it will reach by step {running_out.step:,}."
    return f"{text} At that rate it will reach the {limit} that it can have in step {running_out.step:,}."


def kept_text(heap: Heap, growth: Growth) -> str:
    """Says which lines allocate what is kept or, if the source tells no lines, which functions and operators."""
    sentences = []
    if any(line.is_users for line in growth.lines):
        sentences.append(f"What is kept was allocated at {listed(growth.lines)}.")
    first = growth.lines[0]
    if caller := calling_line(heap, first.stack_id, growth.turns.span):
        sentences.append(f"{first.name} is reached from {heap.stacks.place(caller.file, caller.line)}.")
    has_operators = any(heap.stacks.site(part.stack_id).operator for part in growth.parts)
    if has_operators and not any(line.line for line in growth.lines):
        by_operator = largest_first(
            growth.parts, lambda part: label_of(heap.stacks, part.stack_id, MemoryGrouping.OPERATOR)
        )
        operators = _listed({name: total_bytes(parts) for name, parts in by_operator.items()})
        sentences.append(f"The growth comes from {operators}. This source tells no lines, but `cudaprof record` does.")
    return " ".join(sentences)


def request_text(error: OutOfMemory) -> str:
    """Says what was asked for, and where."""
    requested = error.failure.requested_bytes
    text = "A request" if requested is None else f"A request for {size(requested)}"
    if error.asker.is_users:
        text += f" at {error.asker.name}"
    text += " failed"
    if error.count > 1:
        text += f", as the last of {error.count:,}"
    return f"{text}, and the program went on." if error.is_caught else f"{text}."


def usage_text(usage: Usage) -> str:
    """Words the known figures, as in "2.00 GiB allocated, 2.50 GiB reserved"."""
    figures = {"allocated": usage.allocated_bytes, "reserved": usage.reserved_bytes, **_outside(usage)}
    return ", ".join(f"{size(figure)} {words}" for words, figure in figures.items() if figure is not None)


def _outside(usage: Usage) -> dict[str, int | None]:
    figures = {
        "in the rest of the process": usage.rest_of_process_bytes,
        "in other processes": usage.other_processes_bytes,
    }
    if usage.other_processes_bytes is None:
        figures["in the rest of the process and in others"] = usage.outside_bytes
    return figures


def state_parts(error: OutOfMemory) -> dict[str, int]:
    """Divides the device's memory at a failure into parts that do not overlap, and gives the bytes by their words."""
    usage = error.usage
    unused = None if usage.reserved_bytes is None else usage.reserved_bytes - usage.allocated_bytes
    free = "free, so a limit on the process refused the request" if error.is_limited else "free"
    figures = {
        "allocated": usage.allocated_bytes,
        "reserved, but unused": unused,
        **_outside(usage),
        free: error.free_bytes,
    }
    return {words: figure for words, figure in figures.items() if figure is not None}


def state_text(error: OutOfMemory) -> str:
    """Says how the device's memory was used when the request failed."""
    text = f"There was {usage_text(error.usage)}"
    if error.free_bytes is not None:
        text += f", and {size(error.free_bytes)} free"
    if error.is_limited:
        return f"{text}, so a limit on the process refused it."
    return f"{text}."


def holders_text(holdings: Holdings) -> str:
    """Says which lines hold most, or is empty if none is known."""
    lines = holdings.by_line
    if not any(line.is_users for line in lines):
        return ""
    return f"Most was held by {listed(lines)}."


def categories_text(holdings: Holdings) -> str:
    """Says what the tensors seem to be for, or is empty if that is not known."""
    parts = [f"{category.label} {size(held)}" for category, held in holdings.by_category.items()]
    return f"Inferred: {', '.join(parts)}." if parts else ""
