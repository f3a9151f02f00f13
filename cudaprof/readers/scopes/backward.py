"""Finds the forward operator that made each *node* of PyTorch's autograd graph.

Each thread counts the nodes that it makes. An operator notes the count when it starts, and a node notes its own number
when it runs. So of the operators that note a node's number, the last to start has made it.
"""

import re
from dataclasses import dataclass

import numpy as np

from cudaprof.readers.scopes.nesting import FORWARD_THREAD, NONE, SEQUENCE, Scopes
from cudaprof.trace.arrays import Indices, Integers, Mask, groups, stable_order
from cudaprof.trace.stacks import Frame, FrameKind

# From PyTorch 1.10 on, a scope with this prefix holds a node, its hooks, and the summing of its results.
EVALUATION = "autograd::engine::evaluate_function: "
# The node that adds a gradient to its parameter. No operator makes it, and it has no number.
_ACCUMULATION = "torch::autograd::AccumulateGrad"
# This node runs the node of an operator that has changed a view in place.
_WRAPPER = "torch::autograd::CopySlices"
# Such an operator makes these after its own node. So it has noted a lower number than theirs.
_FURTHER_NODES = (_WRAPPER, "AsStridedBackward0")
_NODE_SUFFIX = re.compile(r"Backward\d*$")


def operator_frame(name: str) -> Frame:
    """Returns the frame of a scope that PyTorch calls an operator, as far as its name tells."""
    if name.startswith(EVALUATION):
        return Frame(FrameKind.BACKWARD, name.removeprefix(EVALUATION))
    return Frame(FrameKind.OPERATOR, name)


def operator_name(frame: Frame) -> str:
    """Returns the name from which `operator_frame` made this frame."""
    return EVALUATION + frame.name if frame.kind is FrameKind.BACKWARD else frame.name


@dataclass(frozen=True, eq=False)
class BackwardPass:
    """The nodes among some scopes."""

    # For each scope, whether it is a node.
    is_node: Mask
    # For each scope, whether it only repeats the node whose evaluation encloses it.
    is_repetition: Mask
    # For each scope, the one beneath which it stands in a stack. That is a node's forward operator, if it is known.
    parents: Indices


def backward_pass(scopes: Scopes) -> BackwardPass:
    is_node = scopes.of_kind(FrameKind.BACKWARD)
    is_repetition = _repeats_its_parent(scopes, is_node)
    if not is_node.any():
        is_node = _nodes_without_evaluations(scopes)

    numbers = scopes.column(SEQUENCE).copy()
    # In NVTX ranges, an evaluation lacks its node's number.
    evaluations = scopes.parents[is_repetition]
    numbers[evaluations] = np.maximum(numbers[evaluations], numbers[is_repetition])
    is_wrapped_node = scopes.whose_frame(lambda frame: frame.name == _WRAPPER)[scopes.parents] & (
        scopes.parents != NONE
    )
    nodes = np.flatnonzero((numbers >= 0) & is_node)
    operators = np.flatnonzero((numbers >= 0) & ~is_node & ~is_repetition & ~is_wrapped_node)
    parents = scopes.parents.copy()
    if len(nodes) and len(operators):
        makers = _makers(scopes, numbers, nodes, operators)
        accumulations = np.flatnonzero(is_node & scopes.whose_frame(lambda frame: frame.name == _ACCUMULATION))
        # An accumulation runs as soon as the node that gives it its gradient has run.
        before = _last_up_to(scopes.threads(nodes), nodes, scopes.threads(accumulations), accumulations)
        for linked, found in ((nodes, makers), (accumulations, _at(makers, before))):
            parents[linked[found != NONE]] = found[found != NONE]
    return BackwardPass(is_node, is_repetition, parents)


def _repeats_its_parent(scopes: Scopes, is_evaluation: Mask) -> Mask:
    names = _numbered([frame.name for frame in scopes.frames])
    inner = np.flatnonzero(is_evaluation[scopes.parents] & (scopes.parents != NONE) & ~is_evaluation)
    repeats = np.zeros(len(scopes), bool)
    repeats[inner] = names[scopes.frame_numbers[inner]] == names[scopes.frame_numbers[scopes.parents[inner]]]
    return repeats


def _nodes_without_evaluations(scopes: Scopes) -> Mask:
    """Tells the nodes in an old file. If that does not name their forward threads, only their names tell."""
    has_forward_thread: Mask = scopes.column(FORWARD_THREAD) > 0
    if has_forward_thread.any():
        return has_forward_thread

    def is_named_like_node(frame: Frame) -> bool:
        return frame.kind is FrameKind.OPERATOR and bool(frame.name == _ACCUMULATION or _NODE_SUFFIX.search(frame.name))

    return scopes.whose_frame(is_named_like_node)


def _makers(scopes: Scopes, numbers: Integers, nodes: Integers, operators: Integers) -> Integers:
    """Returns the operator that made each node, or `NONE` if the file lacks it."""
    operator_threads = scopes.threads(operators)
    node_threads = np.full(len(nodes), operator_threads[0])
    if operator_threads[0] != operator_threads[-1]:
        node_threads = _making_threads(scopes, numbers, nodes, operators)
    makers = _at(operators, _last_up_to(operator_threads, numbers[operators], node_threads, numbers[nodes]))
    has_own_number = numbers[makers] == numbers[nodes]
    is_further_node = scopes.whose_frame(lambda frame: frame.name in _FURTHER_NODES)[nodes]
    is_maker = (has_own_number | is_further_node) & (scopes.starts[makers] < scopes.starts[nodes])
    return np.where(is_maker, makers, NONE)


def _making_threads(scopes: Scopes, numbers: Integers, nodes: Integers, operators: Integers) -> Integers:
    """Returns the thread that made each node, where several have operators, as with activation checkpoints.

    A file does not say which thread has PyTorch's number for a forward thread, and NVTX ranges lack even that number.
    So each node votes for the thread of the latest operator that has its number and a like name.
    """
    stems = _numbered([_stem(frame.name) for frame in scopes.frames])

    def keys(some: Integers) -> Integers:
        return np.asarray(numbers[some] * len(stems) + stems[scopes.frame_numbers[some]])

    namesakes = _last_up_to(keys(operators), scopes.starts[operators], keys(nodes), scopes.starts[nodes])
    votes = _at(scopes.threads(operators), namesakes)
    threads = votes.copy()
    for forward_thread, voters in groups(scopes.column(FORWARD_THREAD, nodes)):
        cast = votes[voters][votes[voters] != NONE]
        if not len(cast):
            continue
        # Nodes without a forward thread may come from several, so each of them keeps its own vote.
        overruled = voters if forward_thread > 0 else voters[votes[voters] == NONE]
        candidates, counts = np.unique(cast, return_counts=True)
        threads[overruled] = candidates[counts.argmax()]
    return threads


def _stem(name: str) -> str:
    """Returns what the names of an operator and its node share, as in aten::native_dropout, NativeDropoutBackward0."""
    return _NODE_SUFFIX.sub("", name).rpartition("::")[2].replace("_", "").lower()


def _numbered(texts: list[str]) -> Integers:
    """Returns a number for each text, which equal texts share."""
    numbers = {text: number for number, text in enumerate(texts)}
    return np.array([numbers[text] for text in texts], np.int64)


def _at(values: Integers, indices: Integers) -> Integers:
    return np.where(indices == NONE, NONE, values[indices])


def _last_up_to(keys: Integers, values: Integers, wanted_keys: Integers, limits: Integers) -> Integers:
    """Returns for each wanted key the index of the entry with that key and the highest value up to its limit.

    Of equal entries the last is taken. The index is `NONE` where there is no such entry.
    """
    # Entries and questions are sorted together. A question is then answered by the last entry before it.
    order = stable_order(np.concatenate([values, limits]))
    order = order[stable_order(np.concatenate([keys, wanted_keys])[order])]
    is_entry = order < len(keys)
    last_places = np.maximum.accumulate(np.where(is_entry, np.arange(len(order)), NONE))
    found = np.empty(len(wanted_keys), np.int64)
    found[order[~is_entry] - len(keys)] = _at(order, last_places[~is_entry])
    return np.where(keys[found] == wanted_keys, found, NONE)
