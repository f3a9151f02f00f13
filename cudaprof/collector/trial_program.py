"""The smallest CUDA program, for `cudaprof doctor` to record. Runs as a script."""

import ctypes
import sys


def main() -> None:
    cuda = ctypes.CDLL("libcuda.so.1")

    def call(function: str, *arguments: object) -> None:
        code = getattr(cuda, function)(*arguments)
        if code:
            name = ctypes.c_char_p(b"an unknown error")
            cuda.cuGetErrorName(code, ctypes.byref(name))
            error = (name.value or b"").decode()
            sys.exit(f"{function} failed with {error} ({code}). Check that nvidia-smi shows a GPU.")

    context = ctypes.c_void_p()
    memory = ctypes.c_uint64()
    size = ctypes.c_size_t(4096)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(memory), size)
    call("cuMemsetD8_v2", memory, 0, size)
    call("cuCtxSynchronize")


if __name__ == "__main__":
    main()
