"""The kinds of NCCL's operations, and how the names of functions and kernels tell them."""

import re
from collections.abc import Iterable
from enum import StrEnum


class CollectiveKind(StrEnum):
    ALL_REDUCE = "all-reduce"
    ALL_GATHER = "all-gather"
    REDUCE_SCATTER = "reduce-scatter"
    ALL_TO_ALL = "all-to-all"
    BROADCAST = "broadcast"
    REDUCE = "reduce"
    GATHER = "gather"
    SCATTER = "scatter"
    SEND = "send"
    RECEIVE = "receive"
    # The next two describe a whole launch, and no single operation.
    SEND_RECEIVE = "send/receive"
    MIXED = "mixed"


# These involve two ranks, and not a whole communicator.
POINT_TO_POINT = (CollectiveKind.SEND, CollectiveKind.RECEIVE, CollectiveKind.SEND_RECEIVE)
# No rank can end one of these before all have begun it, and all end it at nearly the same moment.
ENDING_TOGETHER = (CollectiveKind.ALL_REDUCE, CollectiveKind.ALL_GATHER, CollectiveKind.REDUCE_SCATTER)
# NCCL runs these as sends and receives, and their ranks need not send equally much.
MADE_OF_SENDS = (CollectiveKind.ALL_TO_ALL, CollectiveKind.GATHER, CollectiveKind.SCATTER)
# The names of NCCL's kernels hold this, as do those of AMD's port.
NCCL_KERNEL = "^(void )?[nr]ccl"
# The name of the kernel that runs sends and receives holds this.
SENDING_KERNEL = "SendRecv"

_KIND_OF_WORD = {
    "allreduce": CollectiveKind.ALL_REDUCE,
    "barrier": CollectiveKind.ALL_REDUCE,  # PyTorch runs a barrier as one.
    "allgather": CollectiveKind.ALL_GATHER,
    "reducescatter": CollectiveKind.REDUCE_SCATTER,
    "alltoall": CollectiveKind.ALL_TO_ALL,
    "broadcast": CollectiveKind.BROADCAST,
    "bcast": CollectiveKind.BROADCAST,
    "reduce": CollectiveKind.REDUCE,
    "gather": CollectiveKind.GATHER,
    "scatter": CollectiveKind.SCATTER,
    "send": CollectiveKind.SEND,
    "recv": CollectiveKind.RECEIVE,
    "sendrecv": CollectiveKind.SEND_RECEIVE,
}
_LONGEST_WORD = re.compile("|".join(sorted(_KIND_OF_WORD, key=len, reverse=True)))


def kind_named(name: str) -> CollectiveKind | None:
    """Returns the kind that a name of NCCL's or PyTorch's holds, such as ncclAllReduce or _allgather_base."""
    word = _LONGEST_WORD.search(name.lower().replace("_", ""))
    return _KIND_OF_WORD[word[0]] if word else None


def sql_list(kinds: Iterable[CollectiveKind]) -> str:
    """Returns the kinds as what follows IN."""
    listed = ", ".join(f"'{kind}'" for kind in kinds)
    return f"({listed})"
