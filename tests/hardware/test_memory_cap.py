import os
from pathlib import Path

import pytest

from cudaprof.hardware.memory_cap import usable_bytes

MACHINE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize(
    ("membership", "caps", "expected"),
    [
        (
            "0::/job/step/task",
            {"job/memory.max": 5000, "job/step/memory.max": 9000, "job/step/task/memory.max": "max"},
            5000,
        ),
        ("4:memory:/job/step\n1:cpu:/\n0::/", {"memory/job/step/memory.limit_in_bytes": 7000}, 7000),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": 3000}, 3000),
        ("0::/", {"memory.max": 4000}, 4000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, MACHINE_BYTES),
        ("0::/user", {"other/memory.max": 1000}, MACHINE_BYTES),
    ],
)
def test_the_least_cap_of_our_group_and_those_above_it_counts(membership, caps, expected):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": cap for name, cap in caps.items()}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{text}\n")
    assert usable_bytes(Path()) == expected
