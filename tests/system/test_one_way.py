"""Only system/family.py, and its twin in the agent, send signals to other processes."""

import ast
import re
import sys

import pytest
from support import ROOT, wait_for

from cudaprof.system import processes
from cudaprof.system.family import Family

PACKAGE = ROOT / "cudaprof"
SIGNALLING = {"kill", "killpg", "terminate", "send_signal", "pidfd_send_signal", "pthread_kill"}
# Each of these is a Family, or an Engine, whose `kill` goes through family.py.
SAFE_OWNERS = {"family", "self._family", "self._process_family", "self._program_family", "self"}
SHELL_COMMAND = re.compile(r"(^|[;&|{(]\s*)(kill|pkill|killall)\s+[-$\d]", re.MULTILINE)
NATIVE_CALL = re.compile(r"\b(kill|killpg|sigqueue|tgkill)\((?!getpid\(\))|SYS_\w*kill, (?!getpid\(\))|PIDFD_SEND")


def signals_in(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and node.attr in SIGNALLING and ast.unparse(node.value) not in SAFE_OWNERS:
            yield ast.unparse(node)
        elif isinstance(node, ast.alias) and node.name in SIGNALLING:
            yield node.name
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and SHELL_COMMAND.search(node.value):
            yield node.value


def test_no_other_module_sends_a_signal():
    senders = [path for path in PACKAGE.rglob("*.py") if any(signals_in(path.read_text()))]
    assert senders == [PACKAGE / "system/family.py"]


def test_no_other_native_file_signals_another_process():
    senders = [path.name for path in PACKAGE.glob("*/native/*.*") if NATIVE_CALL.search(path.read_text())]
    assert senders == ["agent_family.cpp"]


@pytest.mark.parametrize("source", ["os.killpg(1, 9)", "from os import kill", "f(child.kill)", "'a; kill -9 $b'"])
def test_each_way_to_send_a_signal_is_noticed(source):
    assert any(signals_in(source))


def test_without_proc_a_child_is_killed_with_its_group(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "PROC", tmp_path / "absent")
    family = Family()
    program = "import os, time; os.fork() or print(flush=True); time.sleep(60)"
    with family.start([sys.executable, "-c", program], {}, stdout=-1, start_new_session=True) as child:
        child.stdout.readline()
        family.kill()
        child.communicate(timeout=30)
    assert child.returncode == -9


def test_an_orphan_without_the_mark_is_known_by_its_session():
    family = Family()
    script = "(env -i sleep 60 & echo $!); exec sleep 60"
    with family.start(["sh", "-c", script], {"PATH": "/usr/bin:/bin"}, stdout=-1, start_new_session=True) as child:
        orphan = processes.running(int(child.stdout.readline()))
        wait_for(lambda: not processes.was_started_with(orphan, family.mark))
        family.end()
    assert not orphan.is_running
