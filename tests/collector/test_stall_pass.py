"""The stall pass, on the double. A launch has 4 samples in each microsecond, at its first two instructions."""

import os
import subprocess
import threading
from pathlib import Path

import pytest
from support import calls_by_name, needs_nvcc, problem_codes, query
from support import cudaprof as run

import cudaprof
from cudaprof.collector.counting import Counting
from cudaprof.collector.passes import COUNTERS, STALLS, wanted_passes
from cudaprof.collector.settings import Settings
from cudaprof.compiler.disassembly import disassemble
from cudaprof.readers.spool import early_sass
from cudaprof.sessions.recording import local

SOURCE = 'extern "C" __global__ void scale(float* x) { x[threadIdx.x] *= 2; }'


def record(program, steps, **options):
    return cudaprof.record([program, "init", *steps.split(), "sync"], **{"counters": "stalls"} | options)


@pytest.fixture
def cubin():
    Path("it's.cu").write_text(SOURCE)
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-cubin", "it's.cu", "-o", "scale.cubin"], check=True)
    return Path("scale.cubin").absolute()


@pytest.mark.parametrize(
    ("counters", "passes"),
    [("stalls", [STALLS]), ("full", [COUNTERS, STALLS]), ("basic stalls", [COUNTERS, STALLS]), ("memory", [COUNTERS])],
)
def test_each_set_has_its_passes(counters, passes):
    assert wanted_passes(Settings("app", counting=Counting(tuple(counters.split())))) == passes


@needs_nvcc
@pytest.mark.parametrize("where", ["here", "on a host"])
def test_the_session_keeps_samples_code_and_source_after_the_files_have_gone(request, cubin, where):
    steps = f"module:{cubin} launch:scale:6:20"
    if where == "here":
        profile = record(request.getfixturevalue("scripted"), steps)
    else:
        profile = record("./scripted", steps, host=request.getfixturevalue("server").name)
    assert query(profile, "SELECT content FROM cubins") == [(cubin.read_bytes(),)]
    cubin.unlink()
    Path("it's.cu").unlink()
    assert profile.warnings == []
    (line,) = profile.stalls().to_pylist()
    assert (line["line"], line["text"], line["reason"]) == (1, SOURCE, "long_scoreboard")
    assert (line["raw_samples"], line["wasted_sectors"]) == (3 * 20 * 4, 28)


@needs_nvcc
def test_counts_that_the_gpu_cannot_give_are_absent_and_not_zero(scripted, cubin):
    profile = record(scripted, f"module:{cubin} launch:scale:6:20", env={"DOUBLE_NO_SHARED_METRICS": "1"})
    (line,) = profile.stalls().to_pylist()
    assert (line["reason"], line["bank_conflicts"]) == ("long_scoreboard", None)
    (warning,) = profile.warnings
    assert "the GPU lacks" in warning


@needs_nvcc
def test_a_kernel_from_a_string_gets_the_line_of_the_python_file(scripted, cubin):
    Path("it's.cu").unlink()
    Path("my kernels").mkdir()
    script = Path("my kernels/raw.py").resolve()
    script.write_text(f'import cupy\nSOURCE = """\n{SOURCE}\n"""\n')
    Path("python3").symlink_to(scripted)
    (line,) = record("./python3", f"module:{cubin} launch:scale:1:20").stalls().to_pylist()
    assert (line["file"], line["line"], line["text"]) == (str(script), 3, SOURCE)


@needs_nvcc
def test_a_kernel_is_disassembled_once_while_the_pass_still_runs(scripted, cubin, monkeypatch):
    def noting(*arguments):
        threads.append(threading.current_thread().name)
        Path("disassembling").touch()
        return disassemble(*arguments)

    threads = []
    monkeypatch.setattr(local, "allowed_cores", lambda: 8)
    monkeypatch.setattr(early_sass, "disassemble", noting)
    script = f"""{scripted} init module:{cubin} launch:scale:1:20 sync
        while [ -n "$CUDAPROF_STALLS" ] && [ ! -e disassembling ]; do sleep 0.05; done"""
    (line,) = cudaprof.record(["sh", "-c", script], counters="stalls").stalls().to_pylist()
    assert (line["line"], threads, early_sass._begun) == (1, ["cudaprof-disassembling_0"], {})


@needs_nvcc
def test_a_file_that_was_edited_since_the_start_is_not_quoted(scripted, cubin):
    os.utime("it's.cu", (2**32, 2**32))
    (line,) = record(scripted, f"module:{cubin} launch:scale:1:20").stalls().to_pylist()
    assert (line["line"], line["text"]) == (1, None)


def test_kernels_are_weighed_by_the_timed_run_even_if_their_code_is_unreadable(scripted):
    Path("broken.cubin").write_text("no ELF file")
    profile = record(scripted, "module:broken.cubin launch:rare:1:100 launch:often:50:10")
    assert problem_codes(profile) == {"no_sass"}
    lines = profile.stalls(start_up=True).to_pylist()
    assert [(line["kernel"], line["samples"], line["raw_samples"]) for line in lines] == [
        ("often", 50_000, 120),
        ("rare", 10_000, 400),
    ]


@pytest.mark.parametrize("counters", ["stalls", "full"])
def test_without_permission_the_trace_is_kept_and_the_remedy_is_given_once(scripted, counters):
    profile = record(scripted, "launch:a:2", counters=counters, env={"DOUBLE_NO_PERMISSION": "1"})
    assert (calls_by_name(profile), profile.complete) == ({"a": 2}, True)
    (warning,) = profile.warnings
    assert "NVreg_RestrictProfilingToAdminUsers" in warning
    done = run("stalls", "cudaprof.cpj")
    assert done.returncode == 2
    assert "NVreg_RestrictProfilingToAdminUsers" in done.stderr
