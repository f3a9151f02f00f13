"""Finds the forward operator that made each *node* of PyTorch's autograd graph.

Each thread counts the nodes that it makes. An operator notes the count when it starts, and a node notes its own number
when it runs. So of the operators that note a node's number, the last to start has made it.
"""

import re
from dataclasses import dataclass

import numpy as np

from cudaprof.readers.scopes.nesting import FORWARD_THREAD, NONE, SEQUENCE, Scopes
from cudaprof.trace.arrays import Indices, Integers, Mask, gather, groups, stable_order
from cudaprof.trace.stacks import Frame, FrameKind

# From PyTorch 1.10 on, a scope with this prefix holds a node, its hooks, and the summing of its results.
EVALUATION = "autograd::engine::evaluate_function: "
# The node that adds a gradient to its parameter. No operator makes it, and it has no number.
_ACCUMULATION = "torch::autograd::AccumulateGrad"
# This node runs the node of an operator that has changed a view in place.
_WRAPPER = "torch::autograd::CopySlices"
# An operator that changes a view in place makes these after its own node, so it has noted a lower number.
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
    """Finds the nodes and their forward operators. It takes the columns that tell those out of the scopes."""
    numbers = scopes.take_column(SEQUENCE)
    forward_threads = scopes.take_column(FORWARD_THREAD)
    is_node = scopes.of_kind(FrameKind.BACKWARD)
    is_repetition = _repeats_its_parent(scopes, is_node)
    if not is_node.any():
        is_node = _nodes_without_evaluations(scopes, forward_threads)

    # In NVTX ranges, an evaluation lacks its node's number.
    evaluations = scopes.parents[is_repetition]
    numbers[evaluations] = np.maximum(numbers[evaluations], numbers[is_repetition])
    has_number = numbers >= 0
    is_wrapped_node = _has_parent_among(scopes, _is_named(scopes, _WRAPPER))
    nodes = np.flatnonzero(has_number & is_node)
    operators = np.flatnonzero(has_number & ~is_node & ~is_repetition & ~is_wrapped_node)
    if not len(nodes) or not len(operators):
        return BackwardPass(is_node, is_repetition, scopes.parents)

    making_threads = _making_threads(scopes, numbers, nodes, operators, forward_threads[nodes])
    makers = _makers(scopes, numbers, nodes, operators, making_threads)
    parents = scopes.parents.copy()
    _place_beneath(parents, nodes, makers)
    # An accumulation runs as soon as the node that gives it its gradient has run, so it joins that node.
    accumulations = np.flatnonzero(is_node & _is_named(scopes, _ACCUMULATION))
    last_nodes = _last_up_to(scopes.threads(nodes), nodes, scopes.threads(accumulations), accumulations)
    _place_beneath(parents, accumulations, _at(makers, last_nodes))
    return BackwardPass(is_node, is_repetition, parents)


def _is_named(scopes: Scopes, *names: str) -> Mask:
    return scopes.whose_frame(lambda frame: frame.name in names)


def _has_parent_among(scopes: Scopes, is_wanted: Mask) -> Mask:
    return np.asarray(gather(is_wanted, scopes.parents) & (scopes.parents != NONE))


def _place_beneath(parents: Indices, nodes: Integers, operators: Integers) -> None:
    """Makes each operator the parent of its node. A node whose operator is `NONE` stays where it is."""
    is_known = operators != NONE
    parents[nodes[is_known]] = operators[is_known]


def _repeats_its_parent(scopes: Scopes, is_evaluation: Mask) -> Mask:
    """Tells which scopes lie directly in an evaluation that has their name."""
    names = _numbered([frame.name for frame in scopes.frames])
    inner = np.flatnonzero(_has_parent_among(scopes, is_evaluation) & ~is_evaluation)
    own_names = names[scopes.frame_numbers[inner]]
    parent_names = names[scopes.frame_numbers[scopes.parents[inner]]]
    repeats = np.zeros(len(scopes), bool)
    repeats[inner] = own_names == parent_names
    return repeats


def _nodes_without_evaluations(scopes: Scopes, forward_threads: Integers) -> Mask:
    """Tells the nodes in an old file. If that does not name their forward threads, only their names tell."""
    has_forward_thread: Mask = forward_threads > 0
    if has_forward_thread.any():
        return has_forward_thread

    def is_named_like_node(frame: Frame) -> bool:
        return frame.kind is FrameKind.OPERATOR and bool(frame.name == _ACCUMULATION or _NODE_SUFFIX.search(frame.name))

    return scopes.whose_frame(is_named_like_node)


def _makers(
    scopes: Scopes, numbers: Integers, nodes: Integers, operators: Integers, making_threads: Integers
) -> Integers:
    """Returns the operator that made each node, or `NONE` if the file lacks it."""
    places = _last_up_to(scopes.threads(operators), numbers[operators], making_threads, numbers[nodes])
    candidates = _at(operators, places)
    has_same_number = numbers[candidates] == numbers[nodes]
    may_have_higher_number = _is_named(scopes, *_FURTHER_NODES)[nodes]
    starts_earlier = scopes.starts[candidates] < scopes.starts[nodes]
    return np.where((has_same_number | may_have_higher_number) & starts_earlier, candidates, NONE)


def _making_threads(
    scopes: Scopes, numbers: Integers, nodes: Integers, operators: Integers, forward_threads: Integers
) -> Integers:
    """Returns the thread that made each node. Several threads have operators if activations are checkpointed.

    `forward_threads` has PyTorch's own number for that thread, but no file says which thread has which number, and
    NVTX ranges lack them. So each node votes for the thread of the latest operator with its number and a like name.
    """
    operator_threads = scopes.threads(operators)
    if operator_threads[0] == operator_threads[-1]:  # They are sorted, so there is only one.
        return np.full(len(nodes), operator_threads[0])
    stems = _numbered([_stem(frame.name) for frame in scopes.frames])

    def number_and_stem(chosen: Integers) -> Integers:
        return np.asarray(numbers[chosen] * len(stems) + stems[scopes.frame_numbers[chosen]])

    namesakes = _last_up_to(
        number_and_stem(operators), scopes.starts[operators], number_and_stem(nodes), scopes.starts[nodes]
    )
    return _elected(_at(operator_threads, namesakes), forward_threads)


def _elected(votes: Integers, forward_threads: Integers) -> Integers:
    """Gives the nodes of each forward thread the thread that most of them voted for. A vote may be `NONE`."""
    threads = votes.copy()
    for forward_thread, voters in groups(forward_threads):
        has_voted = votes[voters] != NONE
        if not has_voted.any():
            continue
        candidates, counts = np.unique(votes[voters[has_voted]], return_counts=True)
        winner = candidates[counts.argmax()]
        if forward_thread > 0:
            threads[voters] = winner
        else:  # Nodes without a forward thread may come from several, so each of them keeps its own vote.
            threads[voters[~has_voted]] = winner
    return threads


def _stem(name: str) -> str:
    """Returns what the names of an operator and its node share, as in aten::native_dropout, NativeDropoutBackward0."""
    return _NODE_SUFFIX.sub("", name).rpartition("::")[2].replace("_", "").lower()


def _numbered(texts: list[str]) -> Integers:
    """Returns a number for each text, which equal texts share."""
    numbers = {text: number for number, text in enumerate(texts)}
    return np.array([numbers[text] for text in texts], np.int64)


def _at(values: Integers, indices: Integers) -> Integers:
    """Returns the values at these indices, and `NONE` for the index `NONE`."""
    return np.where(indices == NONE, NONE, values[indices])


def _last_up_to(keys: Integers, values: Integers, wanted_keys: Integers, limits: Integers) -> Integers:
    """Looks up entries, each of which has a key and a value. A question is a wanted key with a limit.

    Returns for each question the index of the entry that has its key and the highest value up to its limit, or `NONE`.
    Of equal entries the last is taken.
    """
    # Entries and questions are sorted together, by key and then value. The last entry before a question answers it.
    by_value = stable_order(np.concatenate([values, limits]))
    order = by_value[stable_order(np.concatenate([keys, wanted_keys])[by_value])]
    is_entry = order < len(keys)
    place_of_last_entry = np.maximum.accumulate(np.where(is_entry, np.arange(len(order)), NONE))
    questions = order[~is_entry] - len(keys)
    answers = np.empty(len(wanted_keys), np.int64)
    answers[questions] = _at(order, place_of_last_entry[~is_entry])
    return np.where(keys[answers] == wanted_keys, answers, NONE)
