"""The table in which a sleeping collector follows the blocks of memory."""

import subprocess

from support import PROGRAMS, ROOT


def test_it_holds_what_a_map_would_after_any_adding_and_removing(build_once):
    native = ROOT / "cudaprof/collector/native"
    program = build_once("live_blocks", "c++", "-std=c++17", f"-I{native}", PROGRAMS / "live_blocks.cpp")
    assert subprocess.check_output([program], text=True) == "0 of 100\n"
