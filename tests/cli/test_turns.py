"""`compare --commands`, on the CUDA double."""

import json
from pathlib import Path

import pytest
from support import cudaprof as run
from support import cudaprof_json

import cudaprof


def command(scripted, kernel_us):
    return f"{scripted} init say:hello" + f" push:step launch:work:1:{kernel_us} sync pop" * 6


def test_both_are_recorded_in_turns_until_the_verdict_is_clear(scripted):
    arguments = [command(scripted, 2000), command(scripted, 20_000), "--metric", "kernels", "--fail-above", "3%"]
    done = run("compare", "--commands", *arguments, "--format", "json")
    printed = json.loads(done.stdout)
    assert (done.returncode, printed["verdict"], printed["base"]["runs"]) == (1, "slower", 2)
    assert "Turn 2: +900" in done.stderr
    sessions = cudaprof_json("sessions")["sessions"]
    assert [(row["name"], row["runs"], row["warnings"]) for row in sessions] == [("base", 2, []), ("new", 2, [])]


def test_the_stored_turns_give_the_same_verdict_again(scripted):
    same = command(scripted, 2000)
    compared = cudaprof.compare_commands(same, same, project="turns.cpj", metric="kernels", turns=4)
    again = cudaprof_json("compare", "turns.cpj::base", "turns.cpj::new", "--metric", "kernels")
    assert (again["in_turns"], again["base"]["runs"], again["headline"]) == (True, 4, compared.headline)


def test_each_command_has_its_folder_and_variables(scripted):
    for name in ("old", "young"):
        Path(name).mkdir()
    script = f"sh -c 'echo $SIDE > side; exec {command(scripted, 100)}'"
    run("compare", "--commands", f"SIDE=a {script}", f"SIDE=b {script}", "--cwd", "old", "--cwd", "young", "--turns", 1)
    assert (Path("old/side").read_text(), Path("young/side").read_text()) == ("a\n", "b\n")


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        ("{} init launch:work exit:3", "failed (exit code 3) in turn 1"),
        ("true", "did no CUDA work in turn 1"),
        ("make && {}", "Write: sh -c"),
        ("'{}", "cannot be split into words"),
        ("", "A command is empty"),
        ("no-such-program", "no-such-program"),
    ],
)
def test_a_command_that_cannot_be_measured_ends_it_with_the_cause(scripted, new, cause):
    done = run("compare", "--commands", command(scripted, 100), new.format(scripted))
    assert (done.returncode, cause in done.stderr, done.stdout) == (2, True, ""), done.stderr
