"""Projects the forward and backward passes, and the modules within them.

A stack tells which modules a launch came from, but not when their calls began and ended. So a module's call is taken
to be a run of consecutive launches from within it. A *scope* is a pass together with the modules down to some depth.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cudaprof.analysis.ranges.attribution import owner_sql
from cudaprof.analysis.timeline.projection.excerpt import Launched, Projected
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import AUTOGRAD_THREAD
from cudaprof.trace.stacks import FrameKind
from cudaprof.trace.trace import Trace

NO_SCOPE = 0
FORWARD = 1
BACKWARD = 2


@dataclass(frozen=True)
class Scope:
    """A pass, or a module within one. `path` has the numbers of the scopes from the pass down to this one."""

    path: tuple[int, ...]
    name: str
    # The name without what the enclosing module's already says.
    short_name: str
    class_name: str | None = None
    # A stack that ends in a call of the module.
    stack_id: int | None = None

    @property
    def is_backward(self) -> bool:
        return self.path[:1] == (BACKWARD,)


class Scopes:
    """The scopes of a run's stacks. `listed` has each at its number."""

    def __init__(self, trace: Trace, progress: Progress) -> None:
        self.listed = [
            Scope((), "", ""),
            Scope((FORWARD,), "forward", "forward"),
            Scope((BACKWARD,), "backward", "backward"),
        ]
        self._numbers: dict[tuple[int, str], int] = {}
        self._of_stack: dict[int | None, int] = {}
        stacks = trace.query("SELECT stack_id, parent_id, kind, name, detail FROM stacks", progress).to_pydict()
        self._frames = {stack_id: frame for stack_id, *frame in zip(*stacks.values(), strict=True)}
        for stack_id in list(self._frames):
            self._resolve(stack_id)
        autograd_sql = f"SELECT {owner_sql('thread')} FROM threads WHERE starts_with(name, '{AUTOGRAD_THREAD}')"
        self._autograd_owners = trace.query(autograd_sql)[0].to_numpy()

    @property
    def are_known(self) -> bool:
        """Whether the run says anything of passes or modules."""
        return any(self._of_stack.values()) or len(self._autograd_owners) > 0

    @property
    def has_modules(self) -> bool:
        return bool(self._numbers)

    def of_work(self, work: Launched) -> Integers:
        """Returns each piece's innermost scope. Where stacks tell none, autograd's thread still shows the pass."""
        stack_ids, stack_of_work = np.unique(work.stack_ids, return_inverse=True)
        of_stacks = np.array([self._of_stack.get(stack_id, NO_SCOPE) for stack_id in stack_ids.tolist()])
        scopes = of_stacks[stack_of_work]
        return np.where((scopes == NO_SCOPE) & np.isin(work.owners, self._autograd_owners), BACKWARD, scopes)

    def paths(self) -> Integers:
        """Returns a row for each scope with its `path`, which is filled up with `NO_SCOPE`."""
        paths = np.full((len(self.listed), max(len(scope.path) for scope in self.listed)), NO_SCOPE)
        for number, scope in enumerate(self.listed):
            paths[number, : len(scope.path)] = scope.path
        return paths

    def _resolve(self, stack_id: int) -> None:
        """Finds the scope of a stack and of those above it. Each frame is taken out, so even a damaged tree ends."""
        pending = []
        while stack_id in self._frames:
            parent_id, *frame = self._frames.pop(stack_id)
            pending.append((stack_id, *frame))
            stack_id = parent_id
        number = self._of_stack.get(stack_id, NO_SCOPE)
        for stack_id, kind, name, class_name in reversed(pending):
            if kind == FrameKind.MODULE:
                number = self._within(number or FORWARD, name or "", class_name, stack_id)
            elif kind == FrameKind.BACKWARD:
                number = self._backward_of(number)
            self._of_stack[stack_id] = number

    def _backward_of(self, number: int) -> int:
        twin = BACKWARD
        for module in (self.listed[step] for step in self.listed[number].path[1:]):
            twin = self._within(twin, module.name, module.class_name, module.stack_id)
        return twin

    def _within(self, parent: int, name: str, class_name: str | None, stack_id: int | None) -> int:
        """Returns the scope of a module that is called within another scope."""
        outer = self.listed[parent]
        # Checkpointing calls a module again within its own backward pass.
        for number in outer.path[1:]:
            if self.listed[number].name == name:
                return number
        if (parent, name) not in self._numbers:
            number = len(self.listed)
            self._numbers[parent, name] = number
            short_name = name.removeprefix(f"{outer.name}.")
            if short_name.isdecimal() and class_name:
                short_name = f"{short_name} ({class_name})"
            self.listed.append(Scope((*outer.path, number), name, short_name, class_name, stack_id))
        return self._numbers[parent, name]


@remembered
def scopes_of(trace: Trace, progress: Progress) -> Scopes:
    return Scopes(trace, progress)


def project_modules(scopes: Scopes, work: Launched, is_whole: bool) -> Projected | None:
    """Returns the passes and modules that launched this work, or None if there are none."""
    scope_of_work = scopes.of_work(work)
    paths = scopes.paths()
    pass_of_work = paths[scope_of_work, 0]
    parts = []
    for members, is_own in _sequences(work.owners, pass_of_work):
        own_scopes = np.where(is_own, scope_of_work[members], NO_SCOPE)
        parts.append(_runs(work, members, paths[own_scopes, 0], is_whole))
        # Autograd accumulates gradients and reduces them between a module's launches, but in no module's name.
        in_module_or_outside = own_scopes != BACKWARD
        members = members[in_module_or_outside]
        own_scopes = own_scopes[in_module_or_outside]
        for depth in range(1, paths.shape[1]):
            parts.append(_runs(work, members, paths[own_scopes, depth], is_whole))
    return Projected.joined(parts) if parts else None


def _sequences(owners: Integers, pass_of_work: Integers) -> Iterator[tuple[Integers, Mask]]:
    """Yields for each thread with a pass the work that can end its runs, and which of that work is its own.

    Threads that work side by side, such as one that copies the next batch, must not cut each other's runs. But
    autograd's thread takes turns with those that call it, and only their launches tell one backward pass from the next.
    """
    is_backward = pass_of_work == BACKWARD
    callers = np.unique(owners[pass_of_work == FORWARD])
    others, counts = np.unique(owners[~is_backward], return_counts=True)
    if len(others):
        callers = np.append(callers, others[counts.argmax()])
    is_callers = np.isin(owners, callers) & ~is_backward
    for owner in np.unique(owners[pass_of_work != NO_SCOPE]):
        is_own = owners == owner
        takes_turns = is_callers if is_backward[is_own].any() else is_backward
        members = np.flatnonzero(is_own | takes_turns)
        yield members, is_own[members]


def _runs(work: Launched, members: Integers, scopes: Integers, is_whole: bool) -> Projected:
    """Returns a span for each run of consecutive members that have one scope."""
    firsts = np.flatnonzero(np.diff(scopes, prepend=-1))
    counts = np.diff(firsts, append=len(scopes))
    starts = work.starts[members]
    ends = work.ends[members]
    is_at_edge = (firsts == 0) | (firsts + counts == len(scopes))
    projected = Projected(
        starts=np.minimum.reduceat(starts, firsts),
        ends=np.maximum.reduceat(ends, firsts),
        ids=scopes[firsts],
        work_counts=counts,
        work_ns=np.add.reduceat(ends - starts, firsts),
        is_cut=is_at_edge & (not is_whole),
    )
    return projected.taken(projected.ids != NO_SCOPE)
