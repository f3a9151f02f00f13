"""Infers what PyTorch's tensors are for, from the stacks that allocated them and from how long they lived.

A *backward pass* is a run of allocations that autograd makes, with no other allocation between them. It lasts
until autograd's thread has freed what it no longer needs.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, IntEnum, auto
from functools import cached_property

import numpy as np

from cudaprof.analysis.memory.blocks import NO_STACK_NUMBER, Blocks
from cudaprof.analysis.memory.curve import NEVER, Sizes
from cudaprof.analysis.memory.heaps import Heap
from cudaprof.system.progress import Progress
from cudaprof.trace.arrays import Integers, Mask, Times, distinct, gather
from cudaprof.trace.memory import HEAP_KEY_SQL
from cudaprof.trace.ownership import Owner
from cudaprof.trace.remembering import remembered
from cudaprof.trace.schema import AUTOGRAD_THREAD, FREE_THREAD
from cudaprof.trace.stacks import Frame, FrameKind
from cudaprof.trace.trace import Trace

# PyTorch does not split off a remainder of up to this size, so equal tensors' blocks may differ by that much.
_UNSPLIT_BYTES = 1 << 20
# Each pattern is for the "file:function" of a frame.
_OPTIMIZING = re.compile(r"/optim(izers?)?/|/optimization\.py:|:Optimizer\.step")
_MAKING_STATE = re.compile(r"[:.](_init_group|init_state|load_state_dict|__init__)$")
_MAKING_BUCKETS = re.compile(r"(^|/)torch/nn/parallel/distributed\.py:.*(__init__|_ddp_init_helper|_pre_forward)$")
_MAKING_PARAMETERS = re.compile(
    r"(^|/)torch/nn/(modules/module\.py:(.*\.)?(_apply|load_state_dict)$|parameter\.py:)|from_pretrained$"
    r"|:(?!.*(Data|Loader|Cache|Buffer)).*__init__$"
)
_FORWARD = re.compile(r"[:.](forward|_call_impl)$")
# A loss is mostly computed outside any module, and beam search reorders the KV cache there.
_BESIDE_MODEL = re.compile(r":aten::\w+_loss|/transformers/cache_utils\.py:")
# What an optimiser makes with these operators is its state, and all else is a temporary.
_STATE_OPERATORS = frozenset(("aten::zeros_like", "aten::zeros", "aten::full_like", "aten::clone"))


class Category(IntEnum):
    PARAMETERS = 0
    GRADIENTS = 1
    OPTIMISER_STATE = 2
    # The results of the forward pass, and their gradients, which last only for a part of the backward pass.
    ACTIVATIONS = 3
    REST = 4

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class _Doing(Enum):
    """What a stack was doing, as far as its frames tell."""

    MAKING_PARAMETERS = auto()
    MAKING_STATE = auto()
    MAKING_BUCKETS = auto()
    OPTIMIZING = auto()
    FORWARD = auto()
    BACKWARD = auto()
    OTHER = auto()


class Categoriser:
    """Puts the tensors of one heap into categories. `autograd_frees` has batches of the times of autograd's frees."""

    def __init__(self, heap: Heap, autograd_frees: Iterable[Times]) -> None:
        self._tensors = heap.allocated
        self._before_ns = heap.before_ns
        self._doings = np.full(len(heap.stack_ids), _Doing.OTHER.value, np.int8)
        used = np.zeros(len(heap.stack_ids), bool)
        used[self._tensors.stacks] = True
        for number in np.flatnonzero(used).tolist():
            self._doings[number] = _doing(heap.stacks.frames(heap.stack_ids[number])).value
        # PyTorch's snapshots have only Python's frames, and autograd's threads have none.
        if self.knows_any and _Doing.BACKWARD.value not in self._doings:
            self._doings[NO_STACK_NUMBER] = _Doing.BACKWARD.value
        self._backward_passes = self._find_backward_passes(autograd_frees)

    @property
    def knows_any(self) -> bool:
        """Whether any stack tells what its tensors are for."""
        return bool(np.any(self._doings != _Doing.OTHER.value))

    def categories(self, tensors: Blocks) -> Integers:
        """Returns the `Category` of each of these tensors of the heap."""
        is_backward = self._are_backward(tensors)
        outlives_update = tensors.ends > self._first_from(self._backward_passes[0], tensors.starts)
        is_state = self._are(_Doing.MAKING_STATE, tensors) | (self._are(_Doing.OPTIMIZING, tensors) & outlives_update)
        conditions = {
            Category.PARAMETERS: self._are(_Doing.MAKING_PARAMETERS, tensors),
            Category.OPTIMISER_STATE: is_state,
            Category.GRADIENTS: self._are(_Doing.MAKING_BUCKETS, tensors) | (is_backward & self._are_kept(tensors)),
            Category.ACTIVATIONS: is_backward | self._are(_Doing.FORWARD, tensors) | self._end_in_backward(tensors),
        }
        return np.select(list(conditions.values()), list(conditions), Category.REST)

    def _are(self, doing: _Doing, tensors: Blocks) -> Mask:
        return gather(self._doings == doing.value, tensors.stacks)

    def _are_backward(self, tensors: Blocks) -> Mask:
        return self._are(_Doing.BACKWARD, tensors) & (tensors.starts > self._before_ns)

    def _find_backward_passes(self, autograd_frees: Iterable[Times]) -> tuple[Times, Times]:
        """Returns when each pass begins, and when each ends."""
        starts = self._tensors.starts
        changes = np.flatnonzero(np.diff(self._are_backward(self._tensors), prepend=False, append=False))
        firsts = starts[changes[::2]]
        lasts = starts[changes[1::2] - 1]
        if not len(firsts):
            return firsts, lasts
        following = changes[1::2]
        next_starts = np.where(following < len(starts), starts.take(following, mode="clip"), NEVER)
        for frees in autograd_frees:
            passes = np.searchsorted(firsts, frees, "right") - 1
            is_within = (passes >= 0) & (frees < next_starts[passes])
            np.maximum.at(lasts, passes[is_within], frees[is_within])
        return firsts, lasts

    @staticmethod
    def _first_from(values: Times, least: Times) -> Times:
        """Returns for each of `least` the first of the rising values that is no smaller, or else `NEVER`."""
        return np.asarray(np.append(values, NEVER)[np.searchsorted(values, least)])

    def _are_kept(self, tensors: Blocks) -> Mask:
        """Marks the tensors that outlast their backward pass, and are as large as some parameter."""
        outlast = tensors.ends > self._first_from(self._backward_passes[1], tensors.starts)
        if not len(self._parameter_sizes):
            return outlast
        slack = np.where(tensors.sizes > _UNSPLIT_BYTES, _UNSPLIT_BYTES, 0)
        return outlast & (self._first_from(self._parameter_sizes, tensors.sizes - slack) <= tensors.sizes + slack)

    @cached_property
    def _parameter_sizes(self) -> Sizes:
        return distinct(self._tensors.sizes[self._are(_Doing.MAKING_PARAMETERS, self._tensors)])

    def _end_in_backward(self, tensors: Blocks) -> Mask:
        """Marks the tensors that a backward pass frees. Those were saved for it, such as the inputs of a loss."""
        firsts, lasts = self._backward_passes
        passes_begun = np.searchsorted(firsts, tensors.ends)
        return np.asarray(passes_begun > np.searchsorted(lasts, tensors.ends))


@remembered
def _categoriser(trace: Trace, heap: Heap, progress: Progress) -> Categoriser:
    return Categoriser(heap, _autograd_frees(trace, heap, progress))


def _autograd_frees(trace: Trace, heap: Heap, progress: Progress) -> Iterator[Times]:
    """Gives batches of the times at which autograd's threads freed a block of the heap."""
    if not trace.has(FREE_THREAD.name):
        return
    threads = f"SELECT thread FROM threads WHERE process = {heap.process:d} AND starts_with(name, '{AUTOGRAD_THREAD}')"
    sql = f"SELECT end_ns FROM allocations WHERE {HEAP_KEY_SQL} = {heap.key:d} AND free_thread IN ({threads})"
    for batch in trace.batches(sql, progress):
        yield np.asarray(batch["end_ns"])


def categories_of(trace: Trace, heap: Heap, tensors: Blocks, progress: Progress) -> Integers | None:
    """Returns the `Category` of each of these blocks, or None unless they are tensors whose stacks tell some."""
    if not heap.counts_tensors:
        return None
    categoriser = _categoriser(trace.whole, heap, progress)
    return categoriser.categories(tensors) if categoriser.knows_any else None


def _doing(frames: list[Frame]) -> _Doing:
    if updating := _frames_of_update(frames):
        makes_state = _any_matches(_MAKING_STATE, updating) or any(frame.name in _STATE_OPERATORS for frame in updating)
        return _Doing.MAKING_STATE if makes_state else _Doing.OPTIMIZING
    if any(frame.kind is FrameKind.BACKWARD for frame in frames):
        return _Doing.BACKWARD
    if _any_matches(_MAKING_BUCKETS, frames):
        return _Doing.MAKING_BUCKETS
    if _calls_model(frames) or _any_matches(_BESIDE_MODEL, frames):
        return _Doing.FORWARD
    if _any_matches(_MAKING_PARAMETERS, frames):
        return _Doing.MAKING_PARAMETERS
    return _Doing.OTHER


def _frames_of_update(frames: list[Frame]) -> list[Frame]:
    """Returns the frames from an optimiser's on. There are none if it only runs a closure with the model's passes."""
    for depth, frame in enumerate(frames):
        if frame.owner is not Owner.USER and _any_matches(_OPTIMIZING, [frame]):
            beneath = frames[depth:]
            runs_closure = _calls_model(beneath) or any(frame.kind is FrameKind.BACKWARD for frame in beneath)
            return [] if runs_closure else beneath
    return []


def _calls_model(frames: list[Frame]) -> bool:
    return any(frame.kind is FrameKind.MODULE for frame in frames) or _any_matches(_FORWARD, frames)


def _any_matches(pattern: re.Pattern[str], frames: list[Frame]) -> bool:
    return any(pattern.search(f"{frame.file}:{frame.name}") for frame in frames)
