"""The sample shows a new user their way from a finding to a line."""

from pathlib import Path

from support import cudaprof as run

import cudaprof
from cudaprof.sessions.sample import sample_project


def test_the_findings_name_the_two_faults_of_the_training_program():
    project = sample_project(Path("copy"))
    lines = Path("copy/train.py").read_text().splitlines()
    findings = cudaprof.open(project.path).findings().to_pylist()
    assert [finding["file"] for finding in findings] == ["train.py", "train.py"]
    noise, counting = (lines[finding["line"] - 1] for finding in findings)
    assert "standard_normal" in noise
    assert ".item()" in counting


def test_a_source_is_found_beside_its_project():
    project = sample_project(Path("copy"))
    assert "import numpy as np" in run("code", project.path, "--file", "train.py").stdout
