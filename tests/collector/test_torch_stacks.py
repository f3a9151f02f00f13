"""The collector names a real PyTorch's modules, operators and backward work, on the CUDA double."""

import json
from collections import Counter

import pytest
import pythons
from support import PROGRAMS, query

import cudaprof

PROGRAM = PROGRAMS / "torch_stacks.py"
SITES = "SELECT user_line, module, operator, is_backward FROM kernels LEFT JOIN stacks USING (stack_id)"


def line(mark):
    lines = PROGRAM.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {mark}"))


def sites(*, is_backward, model="Net"):
    return [
        (line("up"), "layers.0.mlp.up", "aten::neg", is_backward),
        (line("up"), "layers.1.mlp.up", "aten::neg", is_backward),
        (line("net"), model, "aten::neg", is_backward),
    ]


@pytest.fixture
def record(scripted):
    interpreter = pythons.with_pytorch()
    if not interpreter:
        pytest.skip("needs PyTorch for the CPU, which `python tests/pythons.py` installs")

    def record(scene):
        profile = cudaprof.record([interpreter, PROGRAM, scene])
        assert (profile.exit_status, profile.warnings) == (0, [])
        return profile

    return record


@pytest.mark.parametrize("scene", ["training", "late_import", "own_profiler"])
def test_backward_work_has_the_line_and_module_of_its_forward(record, scene):
    profile = record(scene)
    assert Counter(query(profile, SITES)) == Counter(sites(is_backward=False) + sites(is_backward=True))

    arguments = "SELECT shapes, types FROM operator_calls JOIN names USING (name_id) WHERE name = 'aten::neg'"
    described = {json.dumps([json.loads(text) for text in row]) for row in query(profile, arguments)}
    assert described == {'[[[3, 4]], ["bfloat16"]]'}


def test_a_checkpointed_block_keeps_its_path_when_it_runs_again(record):
    run_again = sites(is_backward=True)[:2]
    expected = sites(is_backward=False) + sites(is_backward=True) + run_again
    assert Counter(query(record("checkpointing"), SITES)) == Counter(expected)


def test_two_models_of_one_class_are_told_apart(record):
    expected = sites(is_backward=False) + sites(is_backward=False, model="Net#2")
    assert Counter(query(record("two_models"), SITES)) == Counter(expected)


def test_forked_workers_run_on(record):
    assert query(record("workers"), SITES) == 8 * [(line("loop"), None, "aten::neg", False)]
