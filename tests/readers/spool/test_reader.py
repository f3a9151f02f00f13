import os
import random
import subprocess

import pytest
from spools import Spool, rows
from support import mutated

from cudaprof.collector.cupti import COLLECTOR
from cudaprof.errors import CudaprofError
from cudaprof.readers.spool.header import MAGIC
from cudaprof.readers.spool.reader import read_spools
from cudaprof.readers.spool.records import RecordKind
from cudaprof.system.progress import Progress
from cudaprof.trace.census import count_work

VERSION_BYTES = slice(len(MAGIC), len(MAGIC) + 4)


@pytest.fixture
def spool(scripted, tmp_path):
    variables = dict.fromkeys(("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"), str(COLLECTOR))
    script = ["init", "push:r", "launch:a:5", "copy:64", "sync", "sleep:200", "launch:b:5", "memset:8", "pop", "sync"]
    subprocess.run([scripted, *script], env=os.environ | variables | {"CUDAPROF_SPOOL": str(tmp_path)}, check=True)
    (path,) = tmp_path.glob("*.spool")
    return path


def test_every_prefix_is_readable_and_known_to_be_incomplete(spool, tmp_path):
    whole, counts = spool.read_bytes(), []
    for length in (*range(0, len(whole), 13), len(whole)):
        spool.write_bytes(whole[:length])
        manifest = read_spools([spool], tmp_path / str(length), 0, None, Progress())
        counts.append(count_work(tmp_path / str(length), manifest.processes))
        assert any(problem.incomplete for problem in manifest.problems) == (length < len(whole))
    assert (counts[0], counts[-1], counts) == (0, 12, sorted(counts))


def test_a_damaged_spool_is_stored_as_far_as_it_makes_sense(spool, tmp_path):
    whole, counts = spool.read_bytes(), set()
    for seed in range(150):
        damaged = bytearray(mutated(whole, random.Random(seed)))
        # Where the damage falls depends on the spool's length, which differs between machines.
        if len(damaged) >= VERSION_BYTES.stop:
            damaged[VERSION_BYTES] = whole[VERSION_BYTES]
        spool.write_bytes(damaged)
        manifest = read_spools([spool], folder := tmp_path / str(seed), 0, None, Progress())
        counts.add(count_work(folder, manifest.processes))
    assert {0, 12} <= counts


def test_a_spool_of_an_unknown_version_is_refused_with_both_causes(spool, tmp_path):
    content = bytearray(spool.read_bytes())
    content[VERSION_BYTES] = (99).to_bytes(4, "little")
    spool.write_bytes(content)
    with pytest.raises(CudaprofError, match="is damaged, or was written by a newer cudaprof"):
        read_spools([spool], tmp_path / "stored", 0, None, Progress())


def test_the_ranges_of_emit_nvtx_merge_by_operator(tmp_path):
    stored_by_text = {
        "aten::addmm, seq = 12, op_id = 345, sizes = [[64], [8, 32], [32, 64]]": ("aten::addmm", "operator"),
        "aten::addmm, seq = 13, op_id = 346, sizes = [[64], [8, 64], [64, 64]]": ("aten::addmm", "operator"),
        "größe, op_id = 347": ("größe", "push/pop"),
        "decode, seq = 128": ("decode, seq = 128", "push/pop"),
    }
    spool = Spool()
    for start_ns, text in enumerate(stored_by_text, 1):
        spool.add(RecordKind.RANGE, id=start_ns, name=text, thread=1, start_ns=start_ns, end_ns=start_ns + 1)
    trace, _ = spool.read(tmp_path)
    stored = rows(trace, "SELECT name, style FROM ranges JOIN names USING (name_id) ORDER BY start_ns")
    assert stored == list(stored_by_text.values())
    assert not rows(trace, "SELECT name FROM names WHERE name LIKE '%op_id%'")
