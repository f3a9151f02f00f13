"""Finds an interpreter of each CPython version whose stacks are tested. Run as a script, it installs those it can."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

READABLE = ("3.10", "3.11", "3.12", "3.13", "3.14")
UNREADABLE = "3.9"
_INSTALLED = Path(__file__).resolve().parent.parent / ".venv/pythons"
_WITH_PYTORCH = _INSTALLED.with_name("pytorch")


def interpreters():
    """Returns the path of an interpreter for each version that has one."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    # pyenv's shims on PATH run only the version that is switched on.
    on_path = [Path(folder) for folder in os.get_exec_path() if Path(folder).name != "shims"]
    folders = [Path(sys.executable).parent, *_INSTALLED.glob("*/bin"), *on_path, *sorted(pyenv.glob("versions/3*/bin"))]
    search_path = os.pathsep.join(map(str, folders))
    paths = {version: shutil.which(f"python{version}", path=search_path) for version in (UNREADABLE, *READABLE)}
    return {version: path for version, path in paths.items() if path}


def with_pytorch():
    """Returns an interpreter that has PyTorch for the CPU, if there is one. TORCH_PYTHON chooses another version."""
    return shutil.which(os.environ.get("TORCH_PYTHON") or _WITH_PYTORCH / "bin/python")


def _install(folder, *packages):
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder]
        subprocess.run([*create, "--channel", "conda-forge", *packages], check=False)


def _install_missing():
    if not with_pytorch():
        _install(_WITH_PYTORCH, "python=3.12", "pytorch=2.10.*=cpu_generic*")
    for version in (UNREADABLE, *READABLE):
        if version not in interpreters():
            _install(_INSTALLED / version, f"python={version}")
        print(f"Python {version}: {interpreters().get(version, 'not installed, so its stacks are not tested')}")


if __name__ == "__main__":
    _install_missing()
