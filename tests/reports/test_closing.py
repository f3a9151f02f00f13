from lined import in_steps
from traces import event, trace_of

from cudaprof.reports import closing
from cudaprof.system.progress import Progress


def step(program, number):
    with program.at(11):
        program.host(6000)
    with program.at(12):
        for name in "abcd" * 25:
            program.launch(name, 20)


def test_it_tells_the_step_the_first_finding_and_the_top_line():
    lines = closing.closing_text(in_steps(step).trace({12: "y = model(x)"}), 100, Progress()).splitlines()
    assert lines[0] == "A steady step takes 8.01 ms: long host gaps 75%, compute 25%."
    assert lines[1].startswith("1. The GPU waits for the CPU")
    assert lines[2].split()[0] == "train.py:11"
    assert lines[-1].endswith("100.0%  train.py:12  y = model(x)")


def test_a_large_run_is_judged_by_its_middle(monkeypatch):
    monkeypatch.setattr(closing, "MOST_CALLS", 2000)
    lines = closing.closing_text(in_steps(step, count=100).trace(), 100, Progress()).splitlines()
    assert "--span" in lines[0]
    assert "long host gaps 75%" in lines[2]
    kernel_ms = float(lines[-1].split()[0])
    assert 20 < kernel_ms < 80, "The whole run has 200 ms."


def test_it_is_silent_about_a_run_with_nothing_to_tell():
    assert closing.closing_text(trace_of(kernels=[event("add", 0, 10)]), 100, Progress()) == ""


def test_it_names_the_largest_lines_where_none_holds_much():
    def scattered(program, number):
        for line in range(1, 6):
            with program.at(line):
                program.host(3000)
                program.launch(f"kernel{line}", 20)

    text = " ".join(closing.closing_text(in_steps(scattered).trace(), 100, Progress()).split())
    assert "The largest shares: train.py:" in text
    assert text.count("(20%)") == 3
