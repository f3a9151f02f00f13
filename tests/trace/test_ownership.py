import pytest

from cudaprof.trace.ownership import Owner, python_owner
from cudaprof.trace.stacks import Frame, FrameKind, StackWriter

HASH = "xk" + "a2b3c4d" * 7
PATHS = {
    Owner.USER: [
        "/home/ada/train.py",
        "/home/ada/torch_models/net.py",
        "/home/ada/torch/train.py",
        "/home/ada/project/jax/model.py",
        "/home/ada/project/jax/experimental/model.py",
        "/home/ada/project/triton/matmul.py",
        "/home/ada/pytorch/examples/mnist.py",
        "/home/ada/transformers/src/transformers/trainer.py",
        "/home/ada/python/lib/net.py",
        "/home/ada/project/bin/train",
        "/home/ada/rl_env/bin/train.py",
        "/tmp/ipykernel_4100/2870417.py",
        r"C:\Users\ada\project\Lib\net.py",
        "<string>",
        "<stdin>",
        "<python-input-3>",
        "<ipython-input-7-0a1b2c>",
        # As PyTorch's profiler cuts them.
        "train.py",
        "test.py",
        "profile.py",
        "jax.py",
        "torch_train.py",
        "./random.py",
        "jax/model.py",
        "cuda/kernels.py",
        "datasets/coco.py",
        "torch_models/net.py",
        "code/train.py",
    ],
    Owner.PACKAGE: [
        "/home/ada/.venv/lib/python3.12/site-packages/transformers/trainer.py",
        "/opt/conda/envs/ml/lib/python3.10/site-packages/torchvision/models/resnet.py",
        "/usr/local/lib/python3.11/dist-packages/horovod/torch/optim/sgd.py",
        "/usr/lib/python3/dist-packages/six.py",
        r"C:\Users\ada\venv\Lib\site-packages\timm\layers\mlp.py",
        "transformers/models/llama/modeling_llama.py",
        "tqdm/std.py",
        "sympy/core/expr.py",
    ],
    Owner.PLATFORM: [
        "/home/ada/.venv/lib/python3.12/site-packages/torch/nn/modules/linear.py",
        "/usr/lib/python3/dist-packages/torch/distributed/run.py",
        "/opt/conda/lib/python3.10/site-packages/triton-3.1.0-py3.10.egg/triton/runtime/jit.py",
        "/opt/conda/lib/python3.10/site-packages/IPython/core/interactiveshell.py",
        "/opt/conda/lib/python3.10/site-packages/ipykernel_launcher.py",
        r"C:\Users\ada\venv\Lib\site-packages\torch\_tensor.py",
        "/usr/lib/python3.12/multiprocessing/spawn.py",
        "/usr/lib64/python3.11/threading.py",
        "/home/ada/.pyenv/versions/3.10.14/lib/python3.10/runpy.py",
        "/home/ada/.local/share/uv/python/cpython-3.14.0-linux-x86_64-gnu/lib/python3.14t/queue.py",
        r"C:\Program Files\Python312\Lib\threading.py",
        r"C:\Users\ada\miniconda3\envs\ml\Lib\threading.py",
        "/home/ada/.venv/bin/fairseq-train",
        "/opt/conda/envs/ml/bin/llamafactory-cli",
        "/scratch/ml/bin/torchrun",
        r"C:\Users\ada\venv\Scripts\torchrun.exe\__main__.py",
        "/home/ada/pytorch/torch/random.py",
        "/src/fork/torch/nn/modules/module.py",
        "/src/fork/torch/_tensor.py",
        "/src/triton/python/triton/runtime/jit.py",
        "/src/jax/jax/_src/pjit.py",
        "/tmp/torchinductor_ada/ab/module.py",
        f"/cache/vllm/inductor_cache/xk/c{HASH}.py",
        "/home/ada/.triton/cache/KX2/launcher.py",
        "<frozen runpy>",
        "<eval_with_key>.12",
        "<@beartype(net.forward) at 0x7f00>",
        # As PyTorch's profiler cuts them.
        "torch/nn/modules/module.py",
        "torch/random.py",
        "triton/runtime/jit.py",
        "threading.py",
        "runpy.py",
        "typing_extensions.py",
        "multiprocessing/process.py",
        "torchrun",
    ],
}


@pytest.mark.parametrize("owner", Owner)
def test_a_path_tells_its_owner(owner):
    assert [path for path in PATHS[owner] if python_owner(path) is not owner] == []


@pytest.mark.parametrize(
    ("calls", "named"),
    [
        (["train.py main", "torch/_inductor/runtime.py run", "<string> launcher"], "main"),
        (["train.py main", "<string> __init__"], "main"),
        (["<string> <module>", "torch/nn/modules/module.py _call_impl", "<string> forward"], "forward"),
        (["<string> <module>", "<string> __create_fn__.<locals>.__init__"], "<module>"),
        (["<string> <module>", "torch/_inductor/runtime.py run", "<string> launcher"], "<module>"),
        (["<string> <module>", "multiprocessing/spawn.py spawn_main", "vllm/worker.py step", "<string> run"], "step"),
    ],
)
def test_code_without_a_file_is_the_user_s_only_in_a_program_that_the_user_gave_with_c(calls, named):
    writer = StackWriter()
    files_and_functions = [call.split() for call in calls]
    writer.add(Frame(FrameKind.PYTHON, name, file, owner=python_owner(file)) for file, name in files_and_functions)
    assert writer.rows()[-1]["user_function"] == named
