"""Tells whose a binary, a source file or a function of native code is.

It is the *platform's* if it comes with the system, the compiler or CUDA, a *package's* if it was installed or vendored,
and otherwise the *user's*.
"""

import re
from collections.abc import Iterable

from cudaprof.symbols.binutils import Place
from cudaprof.trace.names import base_name, demangle
from cudaprof.trace.ownership import Owner

_RECORDER = re.compile(r"/lib(cupti|cudaprof)[^/]*$")
_PLATFORM_BINARY = re.compile(
    r"""^(/usr)?/lib(64)?/ | ^/usr/local/cuda | /(site|dist)-packages/ | /lib-dynload/ | /python[\d.t]*$
    | /( ld-linux[^/]* | lib( c | m | dl | pthread | stdc\+\+ | c\+\+ | gcc_s | ffi | [gi]?omp5? | mpi | python[\d.t]+
                            | cuda | cudart | cu(blas|dnn|fft|rand|solver|sparse|tensor|file)\w* | nccl | npp\w*
                            | nv(idia|infer|rtc|JitLink|jpeg|shmem|onnx)[\w-]* | torch\w* | c10\w* )
       ) ([-.][\w.]*)? \.so [\d.]* $""",
    re.VERBOSE,
)
_PLATFORM_FILE = re.compile(
    r"""^/usr/(include|lib)/ | /include/c\+\+/ | /lib/(gcc|clang)/ | /sysroot/ | /sysdeps/ | ^/rustc/
    | ^/(usr|opt)/.*cuda[-/\d.]*/include/ | /(targets/[\w-]+-linux | nvidia/\w+ | (lib)?torch)/include/
    | /include/(crt|cccl)/ | /cuda_runtime\.h$ | /(thrust|cub)/.*\.(h|cuh|inl)$ | /libcudacxx/
    | \.cudafe1\.(stub\.c|cpp)$""",
    re.VERBOSE,
)
_PACKAGE_FILE = re.compile(r"^/usr/local/include/|/(site-packages|dist-packages|_deps|third_party|include/cutlass)/")
# For functions without a file. A C++ symbol begins with _Z, and each of its names with that name's length.
_PLATFORM_SYMBOL = re.compile(
    r"""_start$ | _*lib(c_|cudart|cublas) | __(cuda|nv|sti_) | cu(da|blas|dnn|fft|rand|solver|sparse)[A-Z] | nccl[A-Z]
    | _ZL\d+(__|cuda[A-Z]) | _Z\d+cuda[A-Z][A-Za-z]+I | _ZZ?N?K?(S[tas]|9__gnu_cxx|6thrust|3cub|4cuda|6cudart)""",
    re.VERBOSE,
)
# nvcc's function that launches a kernel is named after that kernel's symbol.
_DEVICE_STUB = re.compile(r"__device_stub_(?P<kernel>_Z\w+)?")


def is_recorder(binary: str) -> bool:
    """Says whether a binary is CUPTI or our collector, whose frames are not the program's."""
    return bool(_RECORDER.search(binary))


def is_platform(binary: str) -> bool:
    """Says whether a binary is the system's, CUDA's or a Python package's. Some are huge, so none is looked into."""
    return bool(_PLATFORM_BINARY.search(binary))


def native_owner(place: Place) -> Owner:
    """Tells the owner of a place by its file, or else by its function. `HostStubs` has the exceptions."""
    if _DEVICE_STUB.search(place.function):
        return Owner.PLATFORM
    if place.file is None:
        return Owner.PLATFORM if _PLATFORM_SYMBOL.match(place.function) else Owner.USER
    if _PLATFORM_FILE.search(place.file):
        return Owner.PLATFORM
    return Owner.PACKAGE if _PACKAGE_FILE.search(place.file) else Owner.USER


def function_name(symbol: str) -> str:
    """Returns a function's C++ name. Parts and variants that the compiler split off get the function's own name."""
    if not symbol.startswith("_Z"):
        return symbol
    return demangle(symbol.partition(".")[0]) or symbol


class HostStubs:
    """Recognises the function on the host that nvcc writes for each kernel, and to which it gives the kernel's name.

    Its debug information points to the kernel's definition. The user's line is its caller's, with `<<<…>>>`.
    """

    def __init__(self, kernel_symbols: Iterable[str], places: Iterable[Place]) -> None:
        """Takes the kernels that ran, and places whose functions may name further kernels."""
        names = set(map(function_name, kernel_symbols))
        for place in places:
            stub = _DEVICE_STUB.search(function_name(place.function))
            if stub and stub["kernel"]:
                names.add(function_name(stub["kernel"]))
        self._signatures = set(map(_before_template_arguments, names))
        self._plain_names = set(map(base_name, names))

    def may_be_stub(self, place: Place) -> bool:
        """Tells whether the place's function is named like a kernel. An inlined one may have only a plain name."""
        if place.function.startswith("_Z"):
            return _before_template_arguments(function_name(place.function)) in self._signatures
        return _before_template_arguments(place.function) in self._plain_names


def _before_template_arguments(name: str) -> str:
    """Cuts a name at its first `<`, since the host and the device have different types for one lambda."""
    return name.partition("<")[0]
