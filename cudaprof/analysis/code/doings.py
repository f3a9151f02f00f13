"""Words what a stack was doing beneath, or around, the user's line."""

import re
from collections.abc import Sequence

from cudaprof.trace.ownership import Owner
from cudaprof.trace.stacks import Frame, FrameKind

_DATA_LOADER = "a DataLoader"
# Well-known work of libraries, each with a pattern for the "file:function" of a frame. The outermost frame decides.
_LIBRARY_WORK = {
    _DATA_LOADER: re.compile(r"/torch/utils/data/dataloader\.py:"),
    "torch.save": re.compile(r"/torch/serialization\.py:save$"),
    "torch.load": re.compile(r"/torch/serialization\.py:load$"),
    "torch.compile's compiler": re.compile(r"/torch/_dynamo/convert_frame\.py:|/torch/_inductor/compile_fx\.py:"),
    "Triton's compiler": re.compile(r"/triton/compiler/"),
    "Numba's compiler": re.compile(r"/numba/.*/compiler\w*\.py:"),
    "CuPy's compiler": re.compile(r"/cupy/cuda/compiler\.py:"),
    "XLA's compiler": re.compile(r"/jax/_src/compiler\.py:"),
    "backward()": re.compile(r"/torch/autograd/graph\.py:_engine_run_backward$"),
    "an import": re.compile(r"^<frozen importlib\._bootstrap>:"),
}
# How users write the operators that read a value back.
_SPELLINGS = {"aten::item": ".item()", "aten::_local_scalar_dense": ".item()", "aten::is_nonzero": "bool(tensor)"}


def library_work(frames: Sequence[Frame]) -> str | None:
    """Returns the well-known work that the stack is in, such as a DataLoader.

    A DataLoader calls the user's code, and counts above the user's line too. All other work counts only beneath it,
    since a whole program may run within an import.
    """
    if any(_work_of(frame) == _DATA_LOADER for frame in frames):
        return _DATA_LOADER
    for frame in _beneath_users_line(frames):
        if work := _work_of(frame):
            return work
    return None


def _work_of(frame: Frame) -> str | None:
    for words, pattern in _LIBRARY_WORK.items():
        if pattern.search(f"{frame.file}:{frame.name}"):
            return words
    return None


def called_operator(frames: Sequence[Frame]) -> str | None:
    """Returns the operator that Python called, such as aten::linear, and not those that it calls in turn."""
    operator = None
    for frame in frames:
        if frame.kind is FrameKind.BACKWARD:
            break  # Autograd called what follows, and not Python.
        if frame.kind is FrameKind.PYTHON:
            operator = None  # An operator may call back into Python, and then the inner call counts.
        elif frame.kind is FrameKind.OPERATOR and operator is None:
            operator = _SPELLINGS.get(frame.name, frame.name)
    return operator


def _beneath_users_line(frames: Sequence[Frame]) -> Sequence[Frame]:
    users = [depth for depth, frame in enumerate(frames) if frame.owner is Owner.USER]
    return frames[users[-1] + 1 :] if users else frames
