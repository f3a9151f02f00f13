"""Tells whose code a frame is, so that the user's own lines come first and the rest can fold away."""

import re
from enum import StrEnum


class Owner(StrEnum):
    USER = "user"
    # An installed package, such as transformers. Its lines are named only where a stack has none of the user's.
    PACKAGE = "package"
    # Python, CUDA, a framework such as PyTorch, or code that one of them generated. Its lines are never named.
    PLATFORM = "platform"


_PACKAGE_FOLDER = re.compile(r"/(site|dist)-packages/")
_FRAMEWORK = re.compile(r"/(site|dist)-packages/(torch|triton|jax|jaxlib|cupy|cupyx|cupy_backends|numba|numba_cuda)/")
_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python3\.\d+t?/")
_GENERATED = re.compile(r"^<(frozen |eval_with_key>)|/torchinductor_[^/]*/")


def python_owner(file: str) -> Owner:
    """Tells the owner of a Python file by its path."""
    if _FRAMEWORK.search(file) or _GENERATED.search(file):
        return Owner.PLATFORM
    if _PACKAGE_FOLDER.search(file):
        return Owner.PACKAGE
    if _STANDARD_LIBRARY.search(file):
        return Owner.PLATFORM
    return Owner.USER
