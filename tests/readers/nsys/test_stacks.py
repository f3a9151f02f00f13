import json
import sqlite3
from contextlib import closing

import pytest
from imported import stack_texts, trace_of_file
from support import CORPUS, needs_corpus, rows_of, unpacked

import cudaprof

PROCESS = (1 << 48) + (9 << 24)
MAIN = 9
AUTOGRAD = 10
PUSH_POP = 59
EVALUATION = "autograd::engine::evaluate_function: "
TABLES = """
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
    CREATE TABLE NVTX_EVENTS (text, start, end, globalTid, eventType, textId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, callchainId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName, shortName, deviceId);
    CREATE TABLE CUDA_CALLCHAINS (id, stackDepth, symbol, module);
    CREATE TABLE ThreadNames (nameId, globalTid);"""


class Export:
    """An export of one process, which is written as a test goes."""

    def __init__(self, database):
        self._database = database
        database.executescript(TABLES)

    def string(self, text):
        return self._database.execute("INSERT INTO StringIds (value) VALUES (?)", [text]).lastrowid

    def insert(self, table, *values):
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join(['?'] * len(values))})", values)

    def range(self, text, start, end, thread=MAIN, event_type=PUSH_POP):
        self.insert("NVTX_EVENTS", text, start, end, PROCESS + thread, event_type, None)

    def launch(self, start, thread=MAIN, chain=()):
        """Launches the kernel `scale`. `chain` has a symbol and a binary for each frame, the outermost first."""
        for depth, (symbol, binary) in enumerate(reversed(chain)):
            self.insert("CUDA_CALLCHAINS", start, depth, self.string(symbol), self.string(binary))
        call = self.string("cudaLaunchKernel")
        self.insert("CUPTI_ACTIVITY_KIND_RUNTIME", start, start + 1, PROCESS + thread, start, call, start)
        kernel = self.string("scale")
        self.insert("CUPTI_ACTIVITY_KIND_KERNEL", start + 1, start + 2, PROCESS, start, kernel, kernel, 0)

    def read(self):
        self._database.commit()
        return trace_of_file("export.sqlite")


@pytest.fixture
def export():
    with closing(sqlite3.connect("export.sqlite")) as database:
        yield Export(database)


def test_emitted_ranges_become_operators_with_their_shapes_and_backward_links(export):
    export.range("forward, op_id = 1", 1, 90)
    export.range("aten::linear, seq = 12, op_id = 2, sizes = [[8, 4], [2, 4]], input_op_ids = [(0,0), (0,0)]", 2, 50)
    export.range("aten::mm, seq = 12, op_id = 3, sizes = [[8, 4], [4, 2]], input_op_ids = [(0,0), (0,0)]", 3, 40)
    export.launch(10)
    export.launch(60)
    export.range(f"{EVALUATION}MmBackward0, op_id = 4", 100, 150, AUTOGRAD)
    export.range("MmBackward0, seq = 12, op_id = 5", 101, 140, AUTOGRAD)
    export.range("aten::mm, op_id = 6", 102, 130, AUTOGRAD)
    export.launch(110, AUTOGRAD)
    trace = export.read()
    assert stack_texts(trace) == ["aten::linear > aten::mm", "", "aten::linear > aten::mm > MmBackward0 > aten::mm"]
    calls = trace.query("SELECT * FROM operator_calls JOIN names USING (name_id) ORDER BY start_ns").to_pylist()
    assert [(call["name"], json.loads(call["shapes"]), call["types"]) for call in calls] == [
        ("aten::linear", [[8, 4], [2, 4]], None),
        ("aten::mm", [[8, 4], [4, 2]], None),
    ]
    operators = cudaprof.open("export.sqlite").sql("SELECT operator FROM kernels ORDER BY start_ns")
    assert operators[0].to_pylist() == ["aten::mm", None, "aten::mm"]


def test_every_backward_kernel_of_a_real_export_stands_beneath_its_forward_operator(tmp_path):
    # The file has the end of a forward pass, and the beginning of its backward pass.
    stacks = stack_texts(trace_of_file(unpacked("emit-nvtx.sqlite", tmp_path)))
    assert {stack.rpartition("Backward0")[0] for stack in stacks if "Backward0" in stack} == {
        "aten::mean > Mean",
        "aten::square > aten::pow > Pow",
        "aten::layer_norm > aten::native_layer_norm > NativeLayerNorm",
    }


def test_old_ranges_mark_nodes_as_stashed(export):
    export.range("aten::mul, seq=3", 1, 9)
    export.range("MulBackward0, stashed seq=3", 20, 30, AUTOGRAD)
    export.launch(22, AUTOGRAD)
    assert stack_texts(export.read()) == ["aten::mul > MulBackward0"]


def test_the_program_s_own_ranges_stay_annotations(export):
    named = {
        "Optimizer.step#SGD.step, op_id = 7": ("Optimizer.step#SGD.step", "push/pop"),
        "FSDP::root_pre_forward, op_id = 8": ("FSDP::root_pre_forward", "push/pop"),
        "decode, seq = 128": ("decode, seq = 128", "push/pop"),
        "solver::step": ("solver::step", "push/pop"),
        "ModelBackward": ("ModelBackward", "push/pop"),
        "c10d::allreduce_, op_id = 9": ("c10d::allreduce_", "operator"),
        "Attention, seq = 4, op_id = 10": ("Attention", "operator"),
        "aten::empty": ("aten::empty", "operator"),
    }
    for start, text in enumerate(named):
        export.range(text, start, start + 1)
    export.insert("NVTX_EVENTS", None, 50, None, PROCESS + MAIN, PUSH_POP, export.string("aten::cat, op_id = 11"))
    ranges = export.read().query("SELECT name, style FROM ranges JOIN names USING (name_id) ORDER BY start_ns")
    assert rows_of(ranges, "name", "style") == [*named.values(), ("aten::cat", "operator")]


@needs_corpus
def test_the_operators_of_a_real_export_merge():
    ranges = cudaprof.open(CORPUS / "nsys/2026.2-2gpu-nccl.sqlite").table("ranges").to_pylist()
    assert not [row for row in ranges if "op_id" in row["name"]]
    assert [row["calls"] for row in ranges if (row["name"], row["depth"]) == ("aten::linear", 0)] == [280]


def test_a_native_stack_leads_to_the_user_s_innermost_function(export):
    start = [("_start", "/home/ada/app"), ("__libc_start_main", "/usr/lib/libc.so.6"), ("main", "/home/ada/app")]
    launch = [
        ("scale(float*)", "/home/ada/app"),
        ("__device_stub__Z5scalePf(float*)", "/home/ada/app"),
        ("cudaError cudaLaunchKernel<char>(char const*, dim3)", "/home/ada/app"),
        ("0x7f0012", "/home/ada/app"),
        ("0x7f0034", "/opt/nsys/libToolsInjection64.so"),
    ]
    solve = ("std::vector<int, std::allocator<int> > solve<std::string>(std::string)", "/home/ada/app")
    fill = ("void thrust::fill<float*, float>(float*, float)", "/home/ada/app")
    export.launch(10, chain=[*start, *launch])
    export.launch(20, chain=[*start, solve, fill, *launch])
    export.launch(30)
    trace = export.read()
    sites = trace.query(
        "SELECT user_function, user_line FROM kernels LEFT JOIN stacks USING (stack_id) ORDER BY start_ns"
    )
    assert rows_of(sites, "user_function", "user_line") == [("main", None), (solve[0], None), (None, None)]
    assert stack_texts(trace)[0].endswith("dim3) > app")


def test_a_thread_has_its_last_name_unless_the_program_gave_it_one_through_nvtx(export):
    export.launch(10)
    for name, global_id in [("python", 9), ("python", 10), ("pt_autograd_0", 10), ("other program", 1 << 24)]:
        export.insert("ThreadNames", export.string(name), PROCESS + global_id)
    export.range("trainer", 0, None, event_type=39)
    threads = export.read().query("SELECT thread, name FROM threads ORDER BY ALL")
    assert rows_of(threads, "thread", "name") == [(MAIN, "trainer"), (AUTOGRAD, "pt_autograd_0")]
