"""The fixture is three steps of a real trace of JAX on a GPU."""

import gzip
import json
from collections import Counter

from logs import written
from reading import stored
from support import FIXTURES

import cudaprof

TRACE = FIXTURES / "jax.trace.json.gz"


def test_its_work_is_linked_to_its_calls():
    result = stored(TRACE)
    assert (len(result.durations), result.kernel_ns, result.codes) == (39, 292_126, set())
    assert Counter(result.rows("memcopies", "direction", "bytes", "source_memory")) == {
        ("HtoD", 4 << 20, "pinned"): 3,
        ("DtoH", 4, "device"): 3,
    }
    assert all(row["launch_start_ns"] < row["start_ns"] for row in result.rows("kernels") + result.rows("memcopies"))
    assert ("loop_multiply_fusion", 31, 2048, 128) in result.rows("kernels", "name", "registers", "grid_x", "block_x")


def test_its_annotations_are_the_steps():
    steps = cudaprof.open(TRACE).steps()
    assert (steps.range, steps.count) == ("train", 3)


def test_the_folder_that_jax_was_given_opens_and_its_copy_counts_once(tmp_path):
    run = tmp_path / "trace/plugins/profile/2026_01_01_00_00_00"
    run.mkdir(parents=True)
    for name in ("host.trace.json.gz", "perfetto_trace.json.gz"):
        written(TRACE.read_bytes(), run / name)
    written(b"\n\0\1", run / "host.xplane.pb")
    result = stored(tmp_path / "trace")
    assert (result.kernel_ns, result.codes) == (292_126, set())


def test_xla_s_own_summaries_on_a_gpu_are_no_work():
    trace = json.loads(gzip.decompress(TRACE.read_bytes()))
    trace["traceEvents"].append({"ph": "X", "pid": 1, "tid": 99, "ts": 18_000, "dur": 5000, "name": "jit_step"})
    assert stored(json.dumps(trace)).kernel_ns == 292_126
