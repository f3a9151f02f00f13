"""What a kernel's name says about its place in a program. These are facts about libraries, gathered in one place."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cudaprof.analysis.events.families import MATRIX_FAMILIES, is_in, is_tuned, named_like
from cudaprof.analysis.events.labels import TRANSFER_NAMES
from cudaprof.trace.arrays import Mask

# The scaler of mixed precision belongs here, since it also runs in the steps whose update it skips.
_UPDATE = r"adam|sgd|rmsprop|optimizer|multi_tensor_apply|addcdiv|triton_for_fused|amp_update_scale"
# PyTorch copies, zeroes and measures lists of tensors with the same kernel that updates them. The first words tell so.
# The last ones only happen to hold an optimiser's name.
_NO_UPDATE = r"Copy|Zero|LpNorm|L2Norm|sgdgmm|hadamard|adams_?(bash|moul)"
_ADDITION = r"(^|[^a-z])add([^a-z]|$)|AddFunctor|subtract|axpy|update"
# cuDNN's "dgrad" is missing, since a transposed convolution runs it forward. PyTorch's ReLU is a clamp going forward,
# and a threshold of two inputs going backward.
_BACKWARD = r"backward|bwd|bprop|wgrad|grad_input|bn_bw|BinaryFunctor.*threshold_kernel"
_LAYER = r"forward|fwd|fprop|convolve|bn_fw|(layer|batch|group|rms)_?norm|clamp_scalar|relu|gelu|silu|tanh|sigmoid"
# Sampling ends in an argmax too. Only the multi-block top-k counts, which runs over a vocabulary:
# the top-k with which a router picks experts takes one block.
_SAMPLER = r"argmax|mbtopk::gatherTopK|SamplingFromProb|multinomial"
_LOOKUP = r"indexSelect|embedding|vectorized_gather"
_NOISE = r"normal_kernel|normal_and_transform|curand_?normal|gen_sequenced.*normal"
# Inductor names a fused kernel after the operators around it, so its name may suggest a matrix product that it is not.
_FUSED_AROUND = r"^triton_(poi|red|per)_"
# XLA fuses across passes, and names the result after any one of its operations.
_FUSED_BY_XLA = r"_fusion(_\d+)?$|^wrapped_"
# Triton and Inductor empty the cache before each trial by zeroing integers. XLA checks each trial's result.
_ONLY_IN_TRIAL = r"Redzone|DelayKernel|xla_\w+_comparison|buffer_comparator"
_TRIAL = rf"FillFunctor<int>|{_ONLY_IN_TRIAL}"
_INITIALISER = r"FillFunctor|distribution_|curand|gen_sequenced|generate_seed|cupy_(fill|random)|threefry|arange"
_COMPILED_AT_RUN_TIME = rf"^cupy_|{_FUSED_BY_XLA}|cudapy"


@dataclass(frozen=True, eq=False)
class Roles:
    """What GPU work does in a program. Each mask has an entry for each *label*, which is the number of a name."""

    kernel: Mask
    # Matrix products, attention and convolutions.
    matrix: Mask
    # An optimiser's kernels.
    update: Mask
    # Adds two arrays, which is all that plain gradient descent does to a parameter.
    addition: Mask
    # A layer of a network in its forward pass, and one that works out gradients. Most kernels' names tell neither.
    forward: Mask
    backward: Mask
    # Chooses a language model's next token.
    sampler: Mask
    # Reads embeddings, as a language model's pass does first.
    lookup: Mask
    # Runs beside the candidates of an autotuner, and runs nowhere else.
    trial: Mask
    only_in_trial: Mask
    # Fills memory with constants or random numbers.
    initialiser: Mask
    # The host may compile it, or load its library, before its first launch.
    built_on_demand: Mask
    upload: Mask
    # Draws normal random numbers, as a diffusion model's sampler does in each step.
    noise: Mask


def roles_of(names: pa.Array, families: pa.Array) -> Roles:
    kernel = np.arange(len(names)) >= len(TRANSFER_NAMES)  # Copies and memsets have the first labels.
    is_fused = named_like(names, f"{_FUSED_AROUND}|{_FUSED_BY_XLA}")
    backward = named_like(names, _BACKWARD) & ~is_fused
    return Roles(
        kernel=kernel,
        matrix=is_in(families, MATRIX_FAMILIES) & ~named_like(names, _FUSED_AROUND),
        update=named_like(names, _UPDATE) & ~named_like(names, _NO_UPDATE),
        addition=named_like(names, _ADDITION) & ~is_fused,
        forward=named_like(names, _LAYER) & ~named_like(names, "loss") & ~backward & ~is_fused,
        backward=backward,
        sampler=named_like(names, _SAMPLER),
        lookup=named_like(names, _LOOKUP),
        trial=named_like(names, _TRIAL),
        only_in_trial=named_like(names, _ONLY_IN_TRIAL),
        initialiser=named_like(names, _INITIALISER),
        built_on_demand=kernel & (is_tuned(names) | named_like(names, _COMPILED_AT_RUN_TIME)),
        upload=~kernel & named_like(names, "HtoD"),
        noise=named_like(names, _NOISE),
    )
