"""A loop on the CUDA double that runs until it is told to stop. A file of an order's name gives it that order.

Each kernel's line ends in a comment with its name. The file `ready-RANK` gets its pid after the first steps.
"""

import ctypes
import itertools
import os
import sys
import time
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
rank = os.environ.get("RANK", "0")
HOUR_NS = ctypes.c_uint64(3600 * 10**9)


def is_ordered(order):
    path = Path(f"{order}-{rank}")
    if not path.exists():
        return False
    path.unlink()
    return True


def follow_orders():
    if is_ordered("stall"):
        time.sleep(1.5)  # stall
    if is_ordered("grind"):
        cuda.double_launch(b"grind", 1_500_000_000)  # grind
    if is_ordered("hang"):
        cuda.double_launch(b"stuck", HOUR_NS)  # stuck
        cuda.double_launch(b"behind", 1000)  # behind
    if is_ordered("sleep"):
        time.sleep(3600)  # sleep
    if is_ordered("fill"):
        cuda.double_allocate(b"device", 0, 1 << 30)  # fill
    if is_ordered("storm"):
        for _ in range(3000):
            cuda.double_launch_graph(b"storm", 100)
            time.sleep(0.0005)
    if is_ordered("exec"):
        os.execv(sys.executable, [sys.executable, __file__])
    if is_ordered("crash"):
        os.abort()


cuda.cuInit(0)
cuda.double_allocate(b"device", 4096, 1 << 20)  # weights
cuda.double_capture(b"captured")  # captured
for step in itertools.takewhile(lambda _: not is_ordered("stop"), itertools.count()):
    cuda.double_allocate(b"device", 8192, 512)  # scratch
    cuda.double_launch(b"forward", 6_000_000)  # forward
    cuda.double_launch_graph(b"captured", 1)
    cuda.double_launch(b"update", 4_000_000)  # update
    follow_orders()
    cuda.cuCtxSynchronize()
    cuda.double_free(8192)
    if step == 3:
        Path(f"pid-{rank}").write_text(str(os.getpid()))
        Path(f"pid-{rank}").rename(f"ready-{rank}")
