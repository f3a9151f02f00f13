"""The words for the things in a trace, which differ between a CUDA program and a graphics frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Terms:
    """What a trace's parts are called. Each word is singular, and is written as in the middle of a sentence."""

    # One piece of GPU work.
    work: str
    # A class of such work.
    family: str
    # A named stretch of the host's time.
    range: str
    # The timeline's lane that holds the ranges.
    ranges_lane: str
    # All that was recorded.
    whole: str


CUDA_TERMS = Terms(work="kernel", family="family", range="NVTX range", ranges_lane="NVTX", whole="run")
FRAME_TERMS = Terms(work="draw", family="kind", range="marker", ranges_lane="markers", whole="frame")
