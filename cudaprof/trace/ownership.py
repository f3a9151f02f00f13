"""Tells whose code a frame is, so that the user's own lines come first and the rest can fold away."""

import re
import sys
from enum import StrEnum


class Owner(StrEnum):
    USER = "user"
    # An installed package, such as transformers. Its lines are named only where a stack has none of the user's.
    PACKAGE = "package"
    # Python, CUDA, a framework such as PyTorch, or code that one of them generated. Its lines are never named.
    PLATFORM = "platform"


# Python's names for code without a file are in angle brackets. These are what a person typed; the rest is generated.
_TYPED = re.compile(r"<(string|stdin|console|input|(stdin|i?python-input|command)-.*|cell.*|timed .*|magic-timeit)>")
_STRING = "<string>"
_GENERATED_FUNCTION = re.compile(r"launcher|\w+_cache_on_self|__create_fn__\..+|__repr__|__eq__|__hash__")
_WORKER_START = re.compile(r"(^|[/\\])multiprocessing[/\\](spawn|forkserver)\.py$")
_GENERATED = re.compile(
    r"""(^|/)torchinductor(_[^/]*)?/
      | (^|/)(?P<pair>[a-z2-7]{2})/c(?P=pair)[a-z2-7]{49}\.py$  # Inductor's files, wherever its cache is.
      | /\.triton/cache/
      | (^|/)__autograph_generated_file\w*\.py$""",
    re.VERBOSE,
)
# The last such folder counts, since one installation may lie within another.
_INSTALLED = re.compile(r"(.*/)?(site|dist)-packages/([^/]+\.egg/)?(?P<package>[^/.]+).*")
# Frameworks, and packages that only start or carry a program.
_PLATFORM_PACKAGE = re.compile(
    r"""torch | functorch | triton | jax | jaxlib | jax_plugins | cupy | cupyx | cupy_backends | numba | numba_cuda
      | cuda | pycuda | nvtx | typing_extensions
      | IPython | ipykernel | ipykernel_launcher | traitlets | tornado | debugpy | pytest | _pytest | pluggy""",
    re.VERBOSE,
)
# A framework that runs from its source, as after `pip install -e`. The user may have a folder with a framework's name,
# so it is told by what it holds.
_FRAMEWORK_SOURCE = re.compile(
    r"""/pytorch/torch/
      | (^|/)torch/(amp|autograd|cuda|distributed|distributions|fx|jit|multiprocessing|optim|profiler)/
      | (^|/)torch/(_[a-z] | nn/(attention|modules|parallel|utils)/ | utils/(_[a-z]|data/))
      | (^|/)torch/(functional|overrides|serialization|nn/functional|nn/init|nn/parameter|utils/checkpoint)\.py$
      | (^|/)triton/(backends/|compiler/|language/|runtime/|testing\.py$)
      | (^|/)jax/_src/
      | (^|/)cupy/(_[a-z]|cuda/|fft/|linalg/|random/)
      | (^|/)numba/(core|cuda)/""",
    re.VERBOSE,
)
_STANDARD_LIBRARY = re.compile(
    r"""/lib(64)?/((python|pypy)3\.\d+t?|python3\d+t?\.zip)/
      | (?i:/(c?python|[a-z]*conda|miniforge|envs/|versions/)[^/]*)/Lib/  # On Windows.""",
    re.VERBOSE,
)
# What pip writes to start a package's command, such as torchrun.
_CONSOLE_SCRIPT = re.compile(
    r"""/(usr|usr/local|\.local|[^/]*(env|conda|forge)[^/]*|(envs|versions|\.virtualenvs|tools)/[^/]+)/bin/[^/.]+$
      | (^|/bin/)(torchrun|accelerate|deepspeed|vllm|pytest|ipython)$
      | /Scripts/[^/]+(\.exe/__main__|-script)\.py$""",
    re.VERBOSE,
)

# PyTorch's profiler cuts the folders of `sys.path` off its paths, so that only their first name tells anything.
_UNCUT = re.compile(r"/|[A-Za-z]:/|\.\.?/")
# These names are more likely the user's than those of the standard library or of a framework.
_LIKELY_SCRIPTS = frozenset(("code", "parser", "profile", "select", "statistics", "trace"))
_LIKELY_FOLDERS = frozenset(("cuda", "cupy", "jax", "numba", "triton"))
_STANDARD_FOLDER = re.compile(
    r"""asyncio | collections | concurrent | ctypes | email | encodings | html | http | importlib | json | logging
      | multiprocessing | pathlib | re | sqlite3 | string | sysconfig | tomllib | unittest | urllib | xml | zipfile""",
    re.VERBOSE,
)
_KNOWN_PACKAGE = re.compile(
    r"""PIL | accelerate | apex | bitsandbytes | cv2 | deepspeed | diffusers | einops | fairscale | flash_attn
      | flashinfer | flax | huggingface_hub | hydra | liger_kernel | lightning(_fabric|_utilities)? | mlflow | numpy
      | omegaconf | optax | pandas | peft | pytorch_lightning | ray | safetensors | scipy | sentence_transformers
      | sgl_kernel | sglang | sklearn | tensorboard | tensorrt(_llm)? | timm | tokenizers | torch_geometric
      | torch(ao|audio|data|metrics|rec|vision) | tqdm | transformer_engine | transformers | trl | vllm | wandb
      | xformers | filelock | jinja2 | mpmath | networkx | sympy""",
    re.VERBOSE,
)
# The headers of the toolkit and of the host's compiler, wherever they are installed.
_PLATFORM_HEADER = re.compile(
    r"""/targets/[^/]+/include/ | /cuda[-.\d]*/(bin/\.\./)?include/ | /nvidia/[^/]+/(bin/\.\./)?include/
      | ^/usr/include/ | /include/(c\+\+|cccl|crt|cub|cuda|thrust|cutlass|cute|cooperative_groups)/
      | (^|/)(sm_\d+_\w+|device_\w*functions|cuda_(fp\d+|bf16)|cooperative_groups|mma|__nv_nvrtc_\w+)\.h(pp)?$""",
    re.VERBOSE,
)


def python_owner(file: str) -> Owner:
    """Tells the owner of a Python file by its path alone, since the file may be on another machine."""
    path = file.replace("\\", "/")
    if path.startswith("<"):
        return Owner.USER if _TYPED.fullmatch(path) else Owner.PLATFORM
    if _GENERATED.search(path):
        return Owner.PLATFORM
    if installed := _INSTALLED.fullmatch(path):
        return Owner.PLATFORM if _PLATFORM_PACKAGE.fullmatch(installed["package"]) else Owner.PACKAGE
    if _STANDARD_LIBRARY.search(path) or _CONSOLE_SCRIPT.search(path) or _FRAMEWORK_SOURCE.search(path):
        return Owner.PLATFORM
    if _UNCUT.match(path):
        return Owner.USER
    if "/" in path:
        return _owner_of_folder(path.partition("/")[0])
    return _owner_of_module(path.removesuffix(".py"))


def is_generated(file: str) -> bool:
    """Says whether a framework wrote this file, as Inductor writes its kernels."""
    return bool(_GENERATED.search(file))


def is_library_source(file: str) -> bool:
    """Says whether GPU code comes from CUDA's headers or from a framework. Kernels that Inductor generates do not."""
    if _PLATFORM_HEADER.search(file):
        return True
    return python_owner(file) is Owner.PLATFORM and not is_generated(file)


def is_generated_text(file: str | None, function: str, outermost_file: str | None) -> bool:
    """Says whether a frame is of code that a library has made with `exec`, as those of dataclasses and Inductor are.

    Python calls the file of such code <string>, just as it does that of a program which was given with -c.
    """
    if file != _STRING:
        return False
    return outermost_file != _STRING or bool(_GENERATED_FUNCTION.fullmatch(function))


def starts_worker(file: str | None) -> bool:
    """Says whether a file is the one through which `multiprocessing` starts a process, by a -c of its own."""
    return bool(file and _WORKER_START.search(file))


def _owner_of_folder(name: str) -> Owner:
    """Tells the owner of a folder that lies in some folder of `sys.path`."""
    if name in _LIKELY_FOLDERS:
        return Owner.USER
    if _PLATFORM_PACKAGE.fullmatch(name) or _STANDARD_FOLDER.fullmatch(name):
        return Owner.PLATFORM
    return Owner.PACKAGE if _KNOWN_PACKAGE.fullmatch(name) else Owner.USER


def _owner_of_module(name: str) -> Owner:
    """Tells the owner of a file that lies in some folder of `sys.path`."""
    is_standard = name in sys.stdlib_module_names and name not in _LIKELY_SCRIPTS
    if is_standard or name in ("typing_extensions", "ipykernel_launcher"):
        return Owner.PLATFORM
    return Owner.USER
