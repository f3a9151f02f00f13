"""The *family* of a kernel: what kind of work its name suggests, such as GEMM or elementwise."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cudaprof.analysis.events.labels import labels
from cudaprof.results.name_styles import NameStyle
from cudaprof.trace.arrays import Mask
from cudaprof.trace.names import split_signature
from cudaprof.trace.trace import Trace

OTHER = "other"
COPY = "copy"
COLLECTIVE = "collective"
GEMM = "GEMM"
MATRIX_FAMILIES = (GEMM, "attention", "convolution")
# Libraries choose among the kernels of these families by the size and type of the data.
SWAPPED_BY_LIBRARIES = (*MATRIX_FAMILIES, COLLECTIVE, "FFT")

# The first pattern that matches wins, since the names of attention and convolution kernels may also hold "gemm".
_FAMILIES = {
    COLLECTIVE: r"nccl|rccl|nvshmem|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce",
    "attention": r"fmha|flash|attention|attn|sdpa|mha_|compute_dot_do_o|convert_dq_to",
    "convolution": r"conv([^e]|e[^r]|$)|implicit_gemm|fprop|dgrad|wgrad|winograd",
    GEMM: r"gemm|gemv|matmul|nvjet|cutlass|cublas|xmma|(^|[^a-z])b?mm([^a-z]|$)|triton_tem",
    "FFT": r"fft",
    "sort and scan": r"sort|scan|topk|cumsum",
    "normalization": r"(layer|batch|group|rms|instance)_?norm|bn_(fw|bw)|GammaBeta|softmax",
    "optimizer": r"adam|sgd|lamb_|multi_tensor_apply",
    "indexing": r"index|gather|scatter|embedding|CatArray|transpose",
    "reduction": r"reduc|triton_(red|per)_|argm(ax|in)|(^|[^a-z])sum([^a-z]|$)",
    "elementwise": r"elementwise|pointwise|triton_poi|dropout|distribution|for_each|transform|axpy|fill|loop_\w*fusion",
}
# These libraries call their kernels "dispatch" or "combine", so only the namespace shows that they communicate.
_COMMUNICATION_LIBRARY = r"^(void )?(deep_ep|quickreduce|mscclpp|pplx)::"
_TUNED = r"cutlass|cublas|cudnn|xmma|nvjet|nccl|fmha|flash|triton_|cub::|_fft|(sm\d+|ampere|volta|turing)_"
# Further kernels that come with a framework or library, and that the user did not write.
_FRAMEWORK = r"at::native|at::cuda|^cupy_|^(loop|input|gemm|wrapped)_\w*fusion|thrust::|gemv|splitKreduce"


def named_like(names: pa.Array, pattern: str) -> Mask:
    """Tells which names hold the regular expression, in any case."""
    return np.array(pc.match_substring_regex(names, pattern, ignore_case=True), bool)


def families(names: Sequence[str]) -> list[str]:
    """Returns the family of each name.

    The function's own name decides. If no pattern matches it, the function's scopes and template arguments decide.
    """
    functions = []
    surroundings = []
    for name in names:
        function, arguments = split_signature(name) or (name, "")
        functions.append(function)
        scopes = name[: max(name.find(function), 0)]
        surroundings.append(scopes + arguments)

    whole_names = pa.array(names, pa.string())
    family_of_name = np.full(len(names), OTHER, object)
    # Communication libraries also have kernels that only work out a layout, and send nothing.
    decided = named_like(whole_names, _COMMUNICATION_LIBRARY) & ~named_like(whole_names, "layout")
    family_of_name[decided] = COLLECTIVE
    for texts in (pa.array(functions, pa.string()), pa.array(surroundings, pa.string())):
        for family, pattern in _FAMILIES.items():
            matches = named_like(texts, pattern) & ~decided
            family_of_name[matches] = family
            decided |= matches
    return list(family_of_name)


def families_of_labels(trace: Trace) -> pa.Array:
    """Returns the family of each label of the trace. A label is the number that `labels` gives a full name."""

    def work_out() -> pa.Array:
        return pa.array(families(labels(trace, NameStyle.FULL).texts.to_pylist()), pa.string())

    return trace.whole.results.recall(families_of_labels, work_out)


def is_in(families_of_names: pa.Array, wanted: Sequence[str]) -> Mask:
    """Tells which names are of one of the wanted families."""
    return np.array(pc.is_in(families_of_names, pa.array(wanted)), bool)


def is_tuned(names: pa.Array) -> Mask:
    """Tells which kernels come from a library that has already tuned their code and launch configuration."""
    return named_like(names, _TUNED)


def is_users(names: pa.Array) -> Mask:
    """Tells which kernels have code that the user can change, as far as their names show."""
    return ~is_tuned(names) & ~named_like(names, _FRAMEWORK)
