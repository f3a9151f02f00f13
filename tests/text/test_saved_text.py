"""Every text reader, on files in other encodings and behind the prefixes of launchers and CI logs."""

import gzip
import json
from itertools import chain

import logs
import pytest
from logs import written
from reading import stored
from support import FIXTURES, cudaprof

KERNEL = {"ph": "X", "cat": "kernel", "name": "step", "pid": 0, "tid": 7, "ts": 1, "dur": 2, "args": {"device": 0}}
DETAILS = gzip.decompress((FIXTURES / "ncu-details.csv.gz").read_bytes()).decode()
TEXTS = {
    "driver": logs.DRIVER_CSV,
    "nvprof csv": logs.NVPROF_TRACE_CSV,
    "nvprof text": logs.NVPROF_SUMMARY,
    "ncu csv": "".join(DETAILS.splitlines(True)[:12]),
    "ncu text": logs.NCU_TEXT,
    "nsys stats": logs.NSYS_STATS,
    "json": json.dumps({"traceEvents": [KERNEL, KERNEL | {"ts": 5}]}, indent=1) + "\n",
}
PREFIXES = [
    " 7: ",
    "[1,7]<stdout>:",
    "[7] ",
    "[default0]:",
    "2026-03-01T10:00:00.1234567Z ",
    "2026-03-01T10:00:00.123456Z 00O ",
    "[2026-03-01T10:00:00.123Z] ",
    "test\tRun the profiler\t2026-03-01T10:00:00.1234567Z ",
    "[10:00:00] :\t [Step 1/2] ",
    "\x1b_bk;t=1772359200123\x07",
    "10:00:00 0: ",
    "#12 3.456 ",
    "\x1b[0;32m",
]


def prefixed(text, prefix):
    return [prefix + line for line in text.splitlines(True)]


@pytest.mark.parametrize("tool", TEXTS)
def test_prefixes_make_no_difference(tool):
    clean = stored(TEXTS[tool])
    assert clean.kernel_ns > 0
    for prefix in PREFIXES:
        assert stored("".join(prefixed(TEXTS[tool], prefix))) == clean, prefix


@pytest.mark.parametrize("tool", TEXTS)
def test_encodings_make_no_difference(tool):
    text = TEXTS[tool].replace("_Z4stepPfi", "step").replace("\n", "\r\n")
    for name in ("step", "scale", "add", "blend"):
        text = text.replace(name, f"{name}_größe")
    clean = stored(text)
    assert any("größe" in row["name"] for row in clean.rows("kernels") + clean.rows("totals"))
    for content in (text.encode("utf-16"), ("\ufeff" + text).encode("utf-16-be"), text.encode("cp1252")):
        assert stored(content) == clean
        assert stored(gzip.compress(content)) == clean


@pytest.mark.parametrize("name", ["é", "µ", "Åsa", "a – b", "€"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_one_letter_in_a_short_file_is_read_right(name, encoding):
    (kernel,) = stored(f"method,gputime\n{name},4\n".encode(encoding)).rows("kernels")
    assert kernel["name"] == name


@pytest.mark.parametrize("tool", ["nvprof csv", "nvprof text", "ncu csv", "ncu text", "nsys stats"])
def test_ranks_that_print_in_turns_stay_apart(tool):
    in_turns = chain(*zip(prefixed(TEXTS[tool], "0: "), prefixed(TEXTS[tool], "1: "), strict=True))
    both = stored("".join(in_turns))
    assert (len(both.manifest.processes), both.kernel_ns) == (2, 2 * stored(TEXTS[tool]).kernel_ns)


def test_a_job_s_log_beside_its_report_is_passed_over():
    written(logs.NSYS_STATS, "job/slurm.out")
    written(gzip.decompress((FIXTURES / "mixed.sqlite.gz").read_bytes()), "job/report.sqlite")
    assert stored(written("", "job/empty").parent).manifest.tool == "nsys"


@pytest.mark.parametrize("command", ["summary", "analyze"])
def test_an_empty_file_gets_one_message(command):
    (message,) = cudaprof(command, written("")).stderr.splitlines()
    assert message.startswith("cudaprof: error: ")
