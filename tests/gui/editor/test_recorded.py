"""The source lens with an H200's samples."""

import subprocess
import sys
from pathlib import Path

from sampled import written_source
from support import act, column_texts, edit, needs_nvcc, notes, settle, show

import cudaprof
from cudaprof.analysis.stalls.results import SourceLine
from cudaprof.analysis.stalls.sampled import sampled_kernels
from cudaprof.gui.editor.kernel_search import KernelSearch
from cudaprof.system.progress import Progress


def open_kernel(qtbot, window, word):
    """Goes from the kernel table to a kernel's source, as a user does."""
    pane = show(qtbot, window, "kernels")
    row = next(row for row, name in enumerate(column_texts(pane, "name")) if word in name)
    pane.view.setCurrentIndex(pane.view.model().index(row, 0))
    act(qtbot, window, "to-source")
    return window.sources.current


def notable_heat(margin):
    return {row: (round(heat.share_percent), heat.reason) for row, heat in margin.heats.items() if heat.is_notable}


def follow(page, line, beginning):
    next(note for note in page.editor.notes[line].notes if note.text.startswith(beginning)).follow()


def test_a_triton_kernel_has_its_two_lines_its_variants_and_samples_that_follow_edits(qtbot, open_window, sampled):
    window = open_window(str(sampled("slow")), str(written_source("autotuned.py")))
    page = window.sources.current
    assert notes(page, 3) == [
        "Variant 1 of 2: 256 threads, 24 registers",
        "Show the next: 256 threads, 30 registers · 520 µs × 320",
        "○ Runtime 402 µs × 48 after start-up · no counters were read",
        "✔ Static 24 registers · 0 B shared · max. occupancy 100% at 256 threads",
        "Stalls 49,055 samples · mostly waits for memory · 90% on line 10",
    ]
    cost, remedy = notes(page, 10)
    assert cost == "▲ 90% Line 10 waits for memory · wasted sectors: 88% of 67,108,864"
    assert "make that tensor contiguous" in remedy
    assert notes(page, 11) == ["Warps wait here in 89% of the samples, for the load on line 10"]
    assert notable_heat(page.editor.margin)[10] == (90, "memory")
    assert not window.actions_by_id["build"].isEnabled()

    sass = page.recorded_pane.sass
    follow(page, 11, "Warps wait")
    assert page.editor.line == 10
    assert all("LDG" in sass.rows[cause].text for cause in sass.links.values())
    assert sass.links

    edit(page, "import sys", "# A new line\nimport sys")
    assert notable_heat(page.editor.margin)[11] == (90, "memory")
    edit(page, "c * gs1", "c")
    assert notable_heat(page.editor.margin)[11] == (90, "edited")
    assert [note[:34] for note in notes(page, 11)] == ["○ 90% before this line was edited:"]

    follow(page, 4, "Show the next")
    assert notes(page, 4)[0] == "Variant 2 of 2: 256 threads, 30 registers"
    assert sass.stalls.kernel.registers == 30
    page.editor.document().setModified(False)


def test_the_change_since_the_session_before_has_time_registers_lines_and_sass(qtbot, open_window, sampled):
    window = open_window(str(sampled("slow+fixed")), str(written_source("autotuned.py")))
    page = window.sources.current
    change = 'since "slow": 402 µs → 185 µs (-54%) · 24 → 40 registers · 192 → 263 instructions'
    assert notes(page, 3)[-1] == f"Change {change}"
    assert notes(page, 10) == ["44% Line 10 waits for memory · 361 µs → 81.5 µs"]
    follow(page, 3, "since")
    changes = page.recorded_pane.changes
    assert changes.isVisible()
    texts = [row.text for row in changes.rows]
    assert "361 µs → 81.5 µs  autotuned.py:10" in texts
    assert any(text.startswith("+ LDG.E.128") for text in texts)


def test_a_source_that_is_gone_is_shown_as_the_session_kept_it(qtbot, open_window, sampled):
    window = open_window(str(sampled("stalls")))
    page = open_kernel(qtbot, window, "conflicts")
    assert (page.editor.line, page.editor.isReadOnly()) == (10, True)
    assert "bank conflicts: 97% of 134,217,728 wavefronts" in notes(page, 17)[0]
    assert page.recorded.chosen.name == "conflicts(float*)"
    page.editor.go_to(27)
    assert page.recorded.chosen.name == "unbalanced(float*)"
    assert not window.actions_by_id["build-run"].isEnabled()


def test_a_link_leads_to_a_line_of_a_variant_that_lost_the_autotuning(qtbot, open_window, sampled):
    window = open_window(str(sampled("slow")))
    assert open_kernel(qtbot, window, "scale_rows").editor.line == 5
    loser = sampled_kernels(window.view.subject.trace, Progress())[-1]
    search = KernelSearch(window, window.sources, window.views, window.tasks, window.workspace)
    search.show_line("scale_rows", loser.code, SourceLine("/src/app/autotuned.py", 11))
    settle(qtbot, window)
    page = window.sources.current
    assert (page.editor.line, page.recorded.chosen.words) == (11, "256 threads, 30 registers")


@needs_nvcc
def test_the_link_to_the_hottest_line_leads_into_a_header_that_has_moved(qtbot, open_window, scripted):
    sources = {
        Path("twice.cuh"): "\n__device__ void twice(float* x) { x[threadIdx.x] *= 2; }\n",
        Path("scale.cu"): '#include "twice.cuh"\n\nextern "C" __global__ void scale(float* x) {\n  twice(x);\n}\n',
    }
    for path, text in sources.items():
        path.write_text(text)
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-cubin", "scale.cu"], check=True)
    steps = ["init", f"module:{Path('scale.cubin').absolute()}", "launch:scale:2:70", "sync"]
    cudaprof.record([scripted, *steps], counters="stalls")
    Path("moved").mkdir()
    for path in sources:
        path.rename("moved" / path)
    window = open_window("cudaprof.cpj")
    page = open_kernel(qtbot, window, "scale")
    next(note for note in page.editor.notes[3].notes if note.text.endswith("75% on twice.cuh:2")).follow()
    settle(qtbot, window)
    assert window.sources.current.path == Path("moved/twice.cuh").resolve()
    assert window.sources.current.editor.line == 2


def test_without_line_information_the_sass_has_the_samples_and_the_flag_is_named(qtbot, open_window, sampled):
    page = open_kernel(qtbot, open_window(str(sampled("bare"))), "strided")
    assert "-lineinfo" in notes(page, 1)[-1]
    sass = page.recorded_pane.sass
    (hottest,) = (row for row, (percent, _) in notable_heat(sass.margin).items() if percent > 50)
    assert "LDG.E" in sass.rows[hottest].text


@needs_nvcc
def test_a_cuda_source_switches_between_the_code_that_ran_and_a_fresh_compile(qtbot, open_window, sampled):
    window = open_window(str(sampled("kernels")), str(written_source("kernels.cu")))
    page = window.sources.current
    assert [note.split()[1] for note in notes(page, 8)[:2]] == ["Runtime", "Static"]
    assert notes(page, 8)[2].endswith("93% on line 10")
    assert (page.recorded_pane.isVisible(), page.code.holders["sass"].isVisible()) == (True, False)
    act(qtbot, window, "show-recorded")
    assert (page.recorded_pane.isVisible(), page.code.holders["sass"].isVisible()) == (False, True)


def test_save_and_run_repeats_the_sessions_command_and_shows_the_change(qtbot, open_window, scripted):
    Path("app.py").write_text(
        "import os, sys\n"
        "if False:\n"
        "    @triton.jit\n"
        "    def scale(x): ...\n"
        "os.execv(sys.argv[1], ['app', 'init', 'module:app.py', 'launch:scale:2:70', 'sync'])\n"
    )
    window = open_window("app.py")
    page = window.sources.current
    assert notes(page, 3) == ["○ Runtime not measured: no session is chosen"]
    assert "No session tells how" in window.actions_by_id["build-run"].statusTip()
    window.close()

    cudaprof.record([sys.executable, "app.py", scripted], project="p.cpj", counters="stalls")
    window = open_window("p.cpj", "app.py")
    page = window.sources.current
    edit(page, ":70", ":30")
    assert notes(page, 3)[0].startswith("○ Runtime older than the source: 70.0 µs × 2")
    act(qtbot, window, "build-run")
    qtbot.waitUntil(lambda: 'Change since "' in notes(page, 3)[-1], timeout=60_000)
    assert notes(page, 3)[0].startswith("○ Runtime 30.0 µs")
    assert "70.0 µs → 30.0 µs (-57%)" in notes(page, 3)[-1]
    assert window.sources.current is page
