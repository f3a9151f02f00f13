"""Writes the stub from which type checkers and editors learn the keywords of `cudaprof.record`.

They cannot read the declared options, so run this as a script after changing one.
"""

import inspect
import subprocess
import sys
from pathlib import Path

from cudaprof import api

STUB = Path(api.__file__).with_suffix(".pyi")
_TEMPLATE = '''\
# Written by `python tests/api_stub.py`, from __init__.py and the declared recording options. Do not edit.

import os
from collections.abc import Mapping, Sequence

{package}

def record{signature}:
    """{docstring}"""
'''


def stub_text():
    """Returns the package's own text, with a definition of `record` in place of its import."""
    package = inspect.getsource(api).removeprefix(f'"""{api.__doc__}"""').replace("import record, ", "import ")
    signature = str(inspect.signature(api.record))
    for module in ("collections.abc", api.Profile.__module__):
        signature = signature.replace(f"{module}.", "")
    return _TEMPLATE.format(package=package, signature=signature, docstring=api.record.__doc__)


if __name__ == "__main__":
    STUB.write_text(stub_text())
    subprocess.run([sys.executable, "-m", "ruff", "format", STUB], check=True)
