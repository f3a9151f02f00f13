"""The words for the things in a trace, which differ between a CUDA program and a graphics frame."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Terms:
    """Each word is singular, and is written as in the middle of a sentence."""

    work: str
    family: str
    range: str
    ranges_lane: str
    whole: str


CUDA_TERMS = Terms(work="kernel", family="family", range="NVTX range", ranges_lane="NVTX", whole="run")
FRAME_TERMS = Terms(work="draw", family="kind", range="marker", ranges_lane="markers", whole="frame")
