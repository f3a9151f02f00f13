import re
import shutil
from pathlib import Path

from support import PROGRAMS, needs_nvcc
from support import cudaprof as run

from cudaprof.compiler.build_settings import BuildSettings
from cudaprof.compiler.compiling import compile_source
from cudaprof.compiler.fates import Fate
from cudaprof.compiler.inspecting import inspect
from cudaprof.compiler.lens import Level, lenses
from cudaprof.compiler.listing import RowKind
from cudaprof.compiler.ptx import Place
from cudaprof.system.progress import Progress
from cudaprof.trace.names import base_name

pytestmark = needs_nvcc


def test_each_line_s_fate_is_told_and_its_code_is_linked_to_it():
    source = Path(shutil.copy(PROGRAMS / "fates.cu", "é ü.cu")).resolve()
    Path("blocked").touch()
    (build,) = compile_source(source, BuildSettings(("sm_90",), keep=Path("blocked/kept")), Progress())
    assert (build.kept, sum("was not kept" in each.message for each in build.diagnostics)) == ((), 2)
    found = inspect(build, Progress())
    lines = enumerate(source.read_text().split("\n"), 1)
    stated = {number: Fate[match[1]] for number, line in lines if (match := re.search(r"// ([A-Z]+)$", line))}
    assert {number: found.fates.lines.get(Place(source, number)) for number in stated} == stated

    assert [base_name(each.name) for each in build.kernels if each.optimised_away] == [
        "waiting",
        "guarded",
        "shuffling",
    ]
    partly, waiting, *_ = lenses(build.kernels, None, 0, found.fates.removed)
    assert (partly.kernel.optimised_away, partly.static.level, waiting.static.level) == (
        False,
        Level.WARNING,
        Level.BAD,
    )
    assert partly.advice[0].startswith("Lines 15, 18–20 were removed")
    square = Place(source, 4)
    assert [found.ptx.rows[at].kind for at in found.ptx.rows_of(square)] == [RowKind.SOURCE, RowKind.CODE]
    assert "return x * x + 3;" in found.ptx.rows[found.ptx.rows_of(square)[0]].text
    assert "table" in found.ptx.symbols
    assert found.sass.symbols.keys() == {kernel.name for kernel in build.kernels}
    store = next(row for row in found.sass.rows if "STG" in row.text and "partly" in row.function)
    assert store.places == (Place(source, 29),)


def test_the_unoptimised_build_has_the_work_that_was_removed():
    options = ("analyze", PROGRAMS / "kernels.cu", "--arch=sm_90", "--kernel=dead", "--show=sass")
    assert [bool(re.search("FFMA|FMUL", run(*options, *more).stdout)) for more in ([], ["--unoptimised"])] == [
        False,
        True,
    ]
