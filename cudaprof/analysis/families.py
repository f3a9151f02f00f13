"""What kind of work a kernel's name suggests."""

import re
from functools import lru_cache

from cudaprof.trace.names import split_signature

OTHER = "other"
COPY = "copy"
COLLECTIVE = "collective"
# The first that matches wins: an attention kernel's name also holds "gemm", and so does a convolution's.
_FAMILIES = {
    "collective": r"nccl|nvshmem|all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device_reduce",
    "attention": r"fmha|flash|attention|attn|sdpa|mha_|compute_dot_do_o|convert_dq_to",
    "convolution": r"conv(?!ert)|implicit_gemm|fprop|dgrad|wgrad|winograd",
    "GEMM": r"gemm|gemv|matmul|nvjet|cutlass|cublas|xmma|(?<![a-z])b?mm(?![a-z])|triton_tem",
    "FFT": r"fft",
    "sort and scan": r"sort|scan|topk|cumsum",
    "normalization": r"(layer|batch|group|rms|instance)_?norm|bn_(fw|bw)|GammaBeta|softmax",
    "optimizer": r"adam|sgd|lamb_|multi_tensor_apply",
    "indexing": r"index|gather|scatter|embedding|CatArray|transpose",
    "reduction": r"reduc|triton_(red|per)_|argm(ax|in)|(?<![a-z])sum(?![a-z])",
    "elementwise": r"elementwise|pointwise|triton_poi|dropout|distribution|for_each|transform|axpy|fill|loop_\w*fusion",
}
_PATTERNS = {family: re.compile(pattern, re.IGNORECASE) for family, pattern in _FAMILIES.items()}
_COMMUNICATION_LIBRARY = re.compile(r"deep_ep::|quickreduce::|mscclpp::|pplx")
_TUNED = re.compile(r"cutlass|cublas|cudnn|xmma|nvjet|nccl|fmha|flash|triton_|cub::|_fft|(sm\d+|ampere|volta|turing)_")
# Libraries choose among the kernels of these families by size and type.
SWAPPED_BY_LIBRARIES = ("GEMM", "attention", "convolution", "collective", "FFT")


@lru_cache(1 << 16)
def family(name: str) -> str:
    """The function's own name decides. Only if that says nothing do its scopes and template arguments."""
    signature = split_signature(name)
    own, arguments = signature or (name, "")
    if _COMMUNICATION_LIBRARY.search(name.partition(own)[0]) and "layout" not in own:
        return COLLECTIVE
    for text in (own, name.partition(own)[0] + arguments):
        for found, pattern in _PATTERNS.items():
            if pattern.search(text):
                return found
    return OTHER


def is_tuned(name: str) -> bool:
    """Such a library's kernels have their launch configuration on purpose, and it is not the user's to change."""
    return bool(_TUNED.search(name))
