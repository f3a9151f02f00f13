"""Two ranks of the real NCCL, which share a GPU because it takes them for two hosts."""

import importlib.util
import subprocess
import sys

import pytest
from nccl_program import DELAY_NS, EVERYTHING, PROGRAM, calls_by_message, row_of_gradients
from support import CUDAPROF

import cudaprof

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")]
TWO_RANKS = """export WORLD_SIZE=2 LOCAL_RANK=0 NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
for rank in 0 1; do RANK=$rank NCCL_HOSTID=host$rank "$@" & done; wait"""


def text_of(row):
    return PROGRAM.read_text().splitlines()[row["line"] - 1].strip()


@pytest.mark.alone
def test_two_ranks_give_their_sizes_and_a_delay_on_one_is_waiting_on_the_other(tmp_path):
    profile = cudaprof.record(["sh", "-c", TWO_RANKS, "sh", sys.executable, PROGRAM, tmp_path / "store"])
    communication = profile.communication()
    print(communication)
    collectives = communication.collectives.to_pylist()
    assert calls_by_message(collectives) == EVERYTHING
    assert text_of(row_of_gradients(collectives)) == "group.all_reduce(gradients)"

    after_sleep = [call for call in communication.each_call().to_pylist() if call["bytes"] == 1 << 21]
    of_first = [call for call in after_sleep if call["rank"] == 0]
    assert {call["waited_for"] for call in of_first} == {"rank 1"}
    assert sum(call["waiting_ns"] for call in of_first) == pytest.approx(DELAY_NS, rel=0.15)
    assert sum(call["waiting_ns"] for call in after_sleep if call["rank"] == 1) == 0

    late = communication.late_rank
    assert (late["rank"], late["cause"], text_of(late)) == (1, "idle", "time.sleep(delay_s)")
    findings = {finding["code"]: finding for finding in profile.findings().to_pylist()}
    assert text_of(findings["late_rank"]) == "time.sleep(delay_s)"
    assert text_of(findings["small_collectives"]) == "group.all_reduce(norm)"


@pytest.mark.alone
def test_a_snapshot_of_two_sleeping_ranks_has_their_collectives_and_the_late_line(tmp_path):
    job = ["sh", "-c", TWO_RANKS, "sh", sys.executable, PROGRAM, tmp_path / "store", "--steps", "100"]
    with subprocess.Popen([*CUDAPROF, "record", "--standby", "--", *job], stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        snapshot = cudaprof.snapshot(seconds=2)
        recorder.communicate()
    communication = snapshot.communication()
    print(communication)
    calls = communication.each_call().to_pylist()
    assert {(call["rank"], call["bytes"]) for call in calls} == {(0, 8), (1, 8), (0, 1 << 21), (1, 1 << 21)}
    late = communication.late_rank
    assert (late["rank"], text_of(late)) == (1, "time.sleep(delay_s)")
