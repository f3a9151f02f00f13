from pathlib import Path

import pytest

from cudaprof.compiler.disassembly import SassInstruction
from cudaprof.compiler.ptx import Place
from cudaprof.readers.spool.python_kernels import PythonProgram
from cudaprof.symbols.shell import Shell
from cudaprof.system.progress import Progress

KERNEL = "@triton.jit\ndef scale(x):\n    tl.store(x, 1)\n"


@pytest.mark.parametrize(
    ("compiled_as", "files", "expected"),
    [
        ("new/first.py", {"new/main.py": KERNEL}, "new/main.py"),
        ("new/first.py", {"new/main.py": "\n\n" + KERNEL}, "new/first.py"),
        ("old/ops.py", {"new/main.py": "", "new/lib/ops.py": KERNEL, "new/other.py": KERNEL}, "new/lib/ops.py"),
        ("new/ops.py", {"new/main.py": "", "new/backup/ops.py": KERNEL}, "new/ops.py"),
        ("old/ops.py", {"new/main.py": "", "new/a/ops.py": KERNEL, "new/b/ops.py": KERNEL}, "old/ops.py"),
    ],
    ids=["a copied script", "another kernel", "a second checkout", "a backup", "two that fit"],
)
def test_a_kernel_from_tritons_cache_gets_the_file_that_ran(tmp_path, compiled_as, files, expected):
    for name, text in {compiled_as: KERNEL, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    program = PythonProgram(tmp_path / "new/main.py", (tmp_path / "new",))
    named = [str(tmp_path / compiled_as)]
    further = program.further_files(named, named, Shell(None, Progress()))
    sources = {file: Path(file).read_text().split("\n") for file in (*named, *further)}
    code = [SassInstruction("scale", 0, "EXIT", None, (Place(tmp_path / compiled_as, 2),))]
    assert program.at_home(code, sources)[0].places == (Place(tmp_path / expected, 2),)
