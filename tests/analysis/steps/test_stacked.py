"""Where kernels alone leave the step in doubt, the stacks and their lines settle it."""

import pytest
from scripted import trace_of_script

from cudaprof.analysis.compare.comparability import Side
from cudaprof.analysis.compare.criteria import Criteria
from cudaprof.analysis.compare.judging import compare
from cudaprof.analysis.compare.measurement import measure
from cudaprof.analysis.steps.phases import find_phases
from cudaprof.results.name_styles import NameStyle
from cudaprof.system.progress import Progress
from cudaprof.trace.filter import Filter

# Each of these programs has 60 steps, and its kernels alone suggest another number.
MISLEADING = {
    "identical halves": """
        for step in range(60):
            launch("jacobi")
            launch("jacobi")
        """,
    "halves with a comment between them": """
        def half():
            launch("sweep", "scale", "add")
            gpu.wait()
        for step in range(60):
            half()
            # And back again.
            half()
        """,
    "halves with a check now and then": """
        for step in range(60):
            launch("sweep", "scale", "add")
            launch("sweep", "scale", "add")
            if step % 10 == 9:
                launch("residual")
                gpu.read_back()
        """,
    "halves after a warm-up from other lines": """
        def advance():
            launch("jacobi")
            launch("jacobi")
        advance()
        for step in range(4):
            advance()
        for step in range(55):
            advance()
        """,
    "six stages that are all alike": """
        def stage():
            launch("halo", "flux", "advance")
        for step in range(60):
            stage()
            stage()
            stage()
            stage()
            stage()
            stage()
        """,
    "nothing but identical layers": """
        def model():
            for layer in range(12):
                beneath(module(f"blocks.{layer}"), launch, GEMM, "relu", GEMM, "add")
        for batch in range(60):
            beneath(module("Net"), model)
        """,
    "a recurrent cell that reads a result": """
        def model():
            launch("pack")
            for time in range(30):
                beneath(module("cell"), launch, GEMM, "gate", "stop")
                gpu.read_back()
        for batch in range(60):
            beneath(module("Net"), model)
        """,
    "a rebuild in every third step": """
        for step in range(60):
            if step % 3 == 0:
                launch("cells", "neighbours")
            launch("force", "kick", "drift")
        """,
    "a rebuild that a function decides on": """
        def rebuild(step):
            if step % 2 == 0: launch("cells", "neighbours")
        def advance():
            launch("force", "kick", "drift")
        for step in range(60):
            rebuild(step)
            advance()
        """,
    "ten sweeps and a check": """
        def smooth():
            for sweep in range(10):
                launch("roll", "add", "scale")
        for step in range(60):
            smooth()
            launch("residual")
            gpu.read_back()
        """,
    "three stages and a download": """
        for step in range(60):
            for stage in range(3):
                launch("halo", "flux", "advance")
            gpu.read_back()
        """,
    "a small denoiser without noise": """
        for image in range(3):
            launch("fill")
            for time in range(20):
                beneath(module("Denoiser"), launch, GEMM, "silu", GEMM)
                launch("scale", "subtract")
            launch("clamp")
            gpu.read_back()
        """,
    "a small model whose every tenth result is read": """
        for step in range(60):
            launch("loop_convert_fusion", GEMM, "loop_multiply_fusion", GEMM, "loop_add_fusion")
            if step % 10 == 9:
                gpu.read_back()
        """,
    "a compiled step that nobody waits for": """
        for step in range(60):
            launch("loop_convert_fusion", GEMM, "loop_multiply_fusion", GEMM, "loop_add_fusion")
            gpu.queue_callback(awaited=False)
            if step % 3 == 2:
                gpu.fetch()
        """,
    "layers and a check in every tenth step": """
        def model():
            for layer in range(8):
                launch(NORM, GEMM, "add")
        for batch in range(60):
            launch("patches")
            model()
            if batch % 10 == 9:
                gpu.read_back()
        """,
    "a set-up that ends as a step does": """
        launch("noise")
        for step in range(60):
            launch(*["drift", "scale"] * 2, "noise")
        """,
    "an optimiser within a nameless backward pass": """
        def backward():
            launch(GEMM, GEMM)
            launch("adam")
        for step in range(60):
            for layer in range(6):
                launch(GEMM)
            for layer in range(6):
                beneath(BACKWARD, backward)
        """,
}

# Each of these has 60 steps too. Its kernels show that, and its stacks must not mislead.
PLAIN = {
    "branches that take turns": """
        for step in range(60):
            if step % 2:
                launch("jacobi")
            else:
                launch("jacobi")
        """,
    "branches on neighbouring lines": """
        for step in range(60):
            if step % 2: launch("jacobi")
            else: launch("jacobi")
        """,
    "branches in a function": """
        def advance(step):
            if step % 2:
                launch("sweep", "scale")
            else:
                launch("sweep", "scale")
        for step in range(60):
            advance(step)
        """,
    "a branch that is left for another": """
        for step in range(60):
            if step < 25:
                launch("sweep", "scale", "add")
            else:
                launch("sweep", "scale", "add")
        """,
    "a check in every tenth step": """
        for step in range(60):
            launch("roll", "add", "scale")
            if step % 10 == 9:
                launch("residual")
                gpu.read_back()
        """,
    "stages after a preparation": """
        for step in range(60):
            launch("limit", "save")
            for stage in range(3):
                launch("halo", "flux", "advance")
        """,
    "a loop of calls of step() between outputs": """
        def step():
            launch("force", "kick", "drift")
        for output in range(12):
            for _ in range(5):
                step()
            launch("energy")
            gpu.read_back()
        """,
    "a few long epochs": """
        for epoch in range(4):
            for batch in range(15):
                launch("gather", "score", "sum")
            launch("mean")
            gpu.read_back()
        """,
    "gradients that are gathered for a nameless update": """
        for batch in range(240):
            launch(GEMM, "loop_select_fusion", GEMM, GEMM, "loop_add_fusion")
            if batch % 4 == 3:
                launch("loop_subtract_fusion")
        """,
    "a recurrent cell between an encoder and a head": """
        for batch in range(60):
            beneath(module("Linear"), launch, GEMM)
            for time in range(40):
                beneath(module("Cell"), launch, GEMM, "gate")
                launch("add")
            gpu.read_back()
        """,
    "layers within one compiled function": """
        for batch in range(60):
            launch(*[GEMM, "loop_add_fusion"] * 8)
            gpu.queue_callback(awaited=False)
            gpu.fetch()
        """,
    "a warm-up on another line": """
        launch("sweep", "scale", "add")
        gpu.wait()
        for step in range(59):
            launch("sweep", "scale", "add")
        """,
    "a simulation within a module": """
        def simulate():
            for step in range(60):
                launch("force", "kick", "drift")
                if step % 10 == 9:
                    launch("energy")
        beneath(module("Simulation"), simulate)
        """,
    "steps that are written out": "launch('force', 'kick', 'drift')\n" * 60,
}


def steps_of_loops(text):
    return [len(loop) for loop in find_phases(trace_of_script(text), None, Progress()).loops]


@pytest.mark.parametrize("name", MISLEADING | PLAIN)
def test_a_program_has_one_loop_with_the_steps_that_its_author_counts(name):
    assert steps_of_loops((MISLEADING | PLAIN)[name]) == [60]


def test_an_optimiser_is_known_by_its_frames_whatever_its_kernels_are_called():
    text = """
        for batch in range(60):
            launch(GEMM, "act")
            beneath(BACKWARD, launch, GEMM, GEMM)
            if batch % 6 == 5:
                beneath(SGD, launch, "descend")
        """
    assert steps_of_loops(text) == [10]


def test_the_layers_of_a_single_pass_are_no_steps():
    text = """
        def model():
            for layer in range(12):
                beneath(module(f"blocks.{layer}"), launch, GEMM, "relu", GEMM, "add")
        beneath(module("Net"), model)
        """
    assert steps_of_loops(text) == []


def test_a_long_evaluation_of_a_compiled_model_is_not_taken_for_its_training():
    text = """
        forward = ("gemm_fusion_dot", "loop_add_fusion") * 2
        for epoch in range(4):
            for step in range(15):
                gpu.upload()
                launch(*forward, "loop_select_fusion", GEMM, GEMM, "input_reduce_fusion", "loop_subtract_fusion")
            for batch in range(70):
                gpu.upload()
                launch(*forward, "input_reduce_fusion")
                gpu.read_back()
        """
    assert steps_of_loops(text) == [60, 70]  # The last evaluation follows the training, and so is a loop of its own.


def side(text, **options):
    trace = trace_of_script(text, **options)
    return Side("run", [measure(trace, Filter(), NameStyle.FULL, None, Progress())], offers=trace.offers)


@pytest.mark.parametrize("name", ["identical halves", "a rebuild in every third step"])
@pytest.mark.parametrize(("kernel_us", "verdicts"), [(20, ("same", "inconclusive")), (40, ("slower",))])
def test_a_run_with_stacks_is_judged_rightly_against_one_whose_kernels_suggest_other_steps(name, kernel_us, verdicts):
    text = MISLEADING[name]
    comparison = compare(side(text, has_stacks=False), side(text, kernel_us=kernel_us), Criteria())
    assert comparison.verdict in verdicts
    assert comparison.judged.percent == pytest.approx(100 * (kernel_us / 20 - 1), abs=2)


def test_steps_still_pair_after_their_lines_have_moved():
    text = MISLEADING["halves with a check now and then"]
    comparison = compare(side(text), side("\n" * 7 + text), Criteria())
    assert comparison.scope.is_per_step
    assert comparison.verdict == "same"
