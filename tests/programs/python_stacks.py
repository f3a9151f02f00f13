"""Launches kernels on the CUDA double from all sorts of Python code, on any version from 3.9.

Each kernel has a name of its own. The file `expected` gets that name, and the stack that Python itself reports.
"""

import asyncio
import contextlib
import ctypes
import functools
import gc
import itertools
import json
import os
import signal
import struct
import sys
import threading
import time
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
numbers = itertools.count()
expected = os.open("expected", os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def named():
    """Notes the stack of its caller, which launches on the same line, and returns the name for that kernel."""
    frames = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    name = f"k{os.getpid()}_{next(numbers)}"
    os.write(expected, json.dumps([name, frames[::-1]]).encode() + b"\n")
    return name.encode()


def launch(*_, **__):
    cuda.double_launch(named(), 1)


def generator():
    yield launch()
    yield cuda.double_launch(named(), 1)


def delegating():
    try:
        yield from generator()
    finally:
        launch()


async def coroutine():
    launch()
    await asyncio.sleep(0)
    cuda.double_launch(named(), 1)


async def awaiting():
    await coroutine()
    await asyncio.gather(coroutine(), coroutine())


@contextlib.contextmanager
def managed():
    launch()
    yield
    launch()


class Layer:
    def __init__(self):
        launch()

    def __getitem__(self, _):
        launch()

    def __call__(self):
        launch()

    def __del__(self):
        launch()

    @property
    def weight(self):
        return launch()


def größe_層():
    launch()


def constructs():
    list(delegating())
    for _ in delegating():
        launch()
    abandoned = delegating()
    next(abandoned)
    abandoned.close()
    [cuda.double_launch(named(), 1) for _ in range(1)]
    {key: [launch() for _ in "a"] for key in "b"}
    any(launch() for _ in "c")
    sorted([1], key=lambda _: launch())
    functools.partial(launch, 1)(2)

    class Body:
        member = cuda.double_launch(named(), 1)

    launch(
        launch(),
        key=launch(
            1,
        ),
    )
    layer = Layer()
    layer[0]
    layer()
    launch(layer.weight)
    del layer
    with managed():
        try:
            raise KeyError
        except KeyError:
            launch()
    größe_層()


def recurse(depth):
    return recurse(depth - 1) if depth else launch()


def generated():
    """Runs code objects that are freed at once, so that the next takes the addresses of the last."""
    filler = "x = 1\n" * 40
    for number in range(60):
        exec(compile("\n" * number + "launch()", "<generated>", "exec"))
        # These differ only in the middle of their line tables, and in the middle of their files' names.
        before = number % 5 + 1
        exec(compile(filler + "\n" * before + "launch()" + "\n" * (7 - before) + filler, "<generated>", "exec"))
        exec(compile("launch()", f"/generated/{number % 7}/{'long' * 12}.py", "exec"))
        exec(compile("launch()", f"/generated/層/{number % 7}.py", "exec"))
    exec(compile("\n" * 70_000 + "launch()\n" + "\n" * 300 + "launch()", "/données/😀.py", "exec"))


def traced():
    def trace(*_):
        return trace

    for switch in (sys.settrace, sys.setprofile):
        switch(trace)
        constructs()
        switch(None)


def keep_busy(is_done):
    """Makes and frees frames, code and garbage meanwhile."""
    while not is_done.is_set():
        exec("sorted(range(50), key=lambda number: [-number])")
        gc.collect(0)


def forked(work):
    if not os.fork():
        work()
        os._exit(0)
    assert os.wait()[1] == 0


def in_child():
    cuda.cuInit(0)
    constructs()
    cuda.cuCtxSynchronize()


def everything():
    forked(in_child)
    cuda.cuInit(0)
    launch()
    forked(gc.collect)

    sys.setswitchinterval(1e-5)
    sys.setrecursionlimit(5000)
    is_done = threading.Event()
    threads = [threading.Thread(target=keep_busy, args=[is_done]), threading.Thread(target=constructs)]
    for thread in threads:
        thread.start()
    for _ in range(12):  # Python specialises the instructions of code that has run a few times.
        constructs()
    asyncio.run(awaiting())
    recurse(500)
    recurse(3000)
    traced()
    is_done.set()
    for thread in threads:
        thread.join()
    generated()
    time.sleep(0.3)  # The gap.
    launch()
    cuda.cuCtxSynchronize()


def killed():
    """Launches until the spool's header counts a few hundred kernels, and is then killed."""
    cuda.cuInit(0)
    (spool,) = Path(os.environ["CUDAPROF_SPOOL"]).glob("*.spool")
    while struct.unpack_from("<Q", spool.read_bytes(), 32)[0] < 300:
        constructs()
        time.sleep(0.02)
    os.kill(os.getpid(), signal.SIGKILL)


{"everything": everything, "killed": killed}[sys.argv[1]]()
