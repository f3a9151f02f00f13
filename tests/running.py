"""A made-up program on a made-up GPU, for tests that need the traces of whole loops. Times are in microseconds."""

import itertools
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace

from traces import HOPPER, event, process, trace_of

US = 1000
LAUNCH_US = 4
GEMM = "nvjet_sm90_tst_128x256_64x4_2x1_v_bz_coopA_TNN"
FP32_GEMM = "ampere_sgemm_128x64_nn"
ATTENTION = "void pytorch_flash::flash_fwd_kernel<Traits>(Params)"
NORM = "void at::native::vectorized_layer_norm_kernel<float>(int)"
ADD = "void at::native::vectorized_elementwise_kernel<4, CUDAFunctor_add<float>>(int)"
EMBEDDING = "void at::native::indexSelectLargeIndex<float>(int)"
LOSS = "void at::native::nll_loss_forward_reduce_cuda_kernel_2d<float>(int)"
NORM_BACKWARD = "void at::native::layer_norm_grad_input_kernel<float>(int)"
ADAM = "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float>>(int)"
ARGMAX = "void at::native::reduce_kernel<512, 1, ArgMaxOps<float>>(int)"
ZERO_INTEGERS = "void at::native::vectorized_elementwise_kernel<4, FillFunctor<int>>(int)"


class Program:
    """The host launches ahead of the GPU, which runs each stream in order."""

    def __init__(self, origin_ns=0, launch_us=LAUNCH_US):
        self.origin_ns = origin_ns
        self.launch_ns = round(US * launch_us)
        self.now_ns = US
        self.free_ns = defaultdict(int)
        self.tables = defaultdict(list)
        self.numbers = itertools.count(1)
        self.thread = 1

    def _call(self, function, until_ns, **fields):
        self.tables["api_calls"].append(event(function, self.now_ns, until_ns, thread=self.thread, **fields))
        self.now_ns = until_ns

    def _enqueue(self, table, function, name, us, stream, blocks=False, delay_us=0, **fields):
        number = next(self.numbers)
        start_ns = max(self.now_ns + self.launch_ns, self.free_ns[stream]) + round(US * delay_us)
        end_ns = self.free_ns[stream] = start_ns + round(US * us)
        self.tables[table].append(event(name, start_ns, end_ns, correlation=number, stream=stream, **fields))
        self._call(function, end_ns if blocks else self.now_ns + self.launch_ns, correlation=number)

    def launch(self, name, us=100, *, blocks=1000, threads=256, stream=7, **fields):
        shape = dict.fromkeys(("grid_y", "grid_z", "block_y", "block_z"), 1)
        shape |= {"grid_x": blocks, "block_x": threads, "registers": 32}
        shape |= {"static_shared_bytes": 0, "dynamic_shared_bytes": 0}
        self._enqueue("kernels", "cudaLaunchKernel", name, us, stream, **shape | fields)

    def upload(self, us=10, size=1 << 20, memory="pinned", stream=7):
        sides = {"bytes": size, "source_memory": memory, "target_memory": "device"}
        self._enqueue("memcopies", "cudaMemcpyAsync", "HtoD", us, stream, blocks=memory == "pageable", **sides)

    def read_back(self):
        """As `.item()` does."""
        sides = {"bytes": 4, "source_memory": "device", "target_memory": "pageable"}
        self._enqueue("memcopies", "cudaMemcpy", "DtoH", 2, 7, blocks=True, **sides)

    def wait(self):
        self._call("cudaDeviceSynchronize", max(self.now_ns, *self.free_ns.values(), 0) + US)

    def queue_callback(self, *, awaited):
        """As JAX does after all its work. `block_until_ready()` then waits for it without a call of CUDA."""
        self._call("cuLaunchHostFunc", self.now_ns + US)
        if awaited:
            self.now_ns = max(self.now_ns, *self.free_ns.values()) + US

    def allocate(self, us):
        self._call("cudaMalloc", self.now_ns + US * us)

    def host(self, us):
        self.now_ns += round(US * us)

    @contextmanager
    def range(self, name):
        start_ns = self.now_ns
        yield
        self.tables["ranges"].append(event(name, start_ns, self.now_ns))

    @contextmanager
    def on_thread(self, thread):
        """Another thread launches while the first waits for it, as in PyTorch's backward pass."""
        first = self.thread
        self.thread = thread
        yield
        self.thread = first

    def forward(self, layers=4, size=1.0):
        self.launch(EMBEDDING, 10)
        for _ in range(layers):
            for name in (NORM, GEMM, ATTENTION, GEMM, ADD, NORM, GEMM, GEMM, ADD):
                self.launch(name, 50 * size, blocks=round(1000 * size))
        self.launch(GEMM, 100 * size)

    def backward(self, layers=4, size=1.0):
        self.launch(LOSS, 10)
        for _ in range(layers):
            for name in (GEMM, GEMM, NORM_BACKWARD, GEMM, ADD):
                self.launch(name, 100 * size, blocks=round(1000 * size))

    def update(self, blocks=320):
        for _ in range(3):
            self.launch(ADAM, 30, blocks=blocks)

    def trace(self):
        devices = [replace(HOPPER, multiprocessors=132)]
        return trace_of(process(origin_ns=self.origin_ns, devices=devices, **self.tables))


def repeated(step, count=30, **options):
    """Gives a program that calls `step` with itself and the step's number."""
    program = Program(**options)
    for number in range(count):
        step(program, number)
    return program
