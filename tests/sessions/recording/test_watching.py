"""What the live view makes of spools while they grow."""

import os
import random

import numpy as np
import pytest
from growing import GrowingProgram, records
from support import mutated

from cudaprof.analysis.live.picture import Phase
from cudaprof.readers.spool import following, latest
from cudaprof.readers.spool.header import HEADER
from cudaprof.readers.spool.records import RecordKind, SpoolFile
from cudaprof.results.name_styles import NameStyle
from cudaprof.sessions.recording import watching
from cudaprof.sessions.recording.watching import Watch
from cudaprof.system.progress import Progress


@pytest.fixture
def look(tmp_path, monkeypatch):
    """Looks at the test's folder, as if each file had just been written and only locks told what runs."""
    monkeypatch.setattr(watching, "_quiet_s", lambda _: 0)
    monkeypatch.setattr(watching, "_QUIET_S", 0)
    watch = Watch(tmp_path)
    return lambda style=NameStyle.FULL: watch.look(style, Progress())


def readings(picture):
    return [(gauge.reading, gauge.note) for gauge in picture.gauges]


def test_step_time_use_memory_and_top_kernels_follow_the_program(tmp_path, look):
    assert look().phase is Phase.WAITING
    with GrowingProgram(tmp_path) as program:
        program.use_memory(10, [3, 2, -4])
        program.train(100, step_ms=20, busy=0.5)
        assert readings(look()) == [
            ("20.0 ms", "By the optimiser's updates"),
            ("50%", "H100"),
            ("10.0 GiB", "All processes, of 80.0 GiB; tensors up to 5.00 GiB"),
        ]

        program.use_memory(12, [1])
        program.train(1, step_ms=500, busy=0.8)
        program.train(260, step_ms=50, busy=0.8)
        picture = look()
        assert [reading for reading, _ in readings(picture)] == ["50.0 ms", "80%", "12.0 GiB"]
        assert picture.gauges[2].note.endswith("tensors up to 2.00 GiB")
        slowest = picture.gauges[0].curves[1]
        assert 300e6 < np.nanmax(slowest.values) <= 500e6
        assert (picture.phase, picture.kernels) == (Phase.RECORDING, 4 * 361)
        assert [(row.name, row.calls, row.total_ns, row.share_percent) for row in picture.leaders[:2]] == [
            ("gemm_backward", 200, 3_200_000_000, 40),
            ("void gemm<float>(float*)", 200, 2_400_000_000, 30),
        ]
        assert look(NameStyle.BASE).leaders[1].name == "gemm"

        program.wait(20_000)
        picture = look()
        assert readings(picture)[:2] == [
            ("50.0 ms", "No step has ended for 19.6 s."),
            ("0%", "No recorded work has ended for 19.5 s."),
        ]
        assert picture.leaders == []
    assert look().phase is Phase.ENDED


def test_the_use_of_a_gpu_is_taken_over_whole_steps(tmp_path, look):
    with GrowingProgram(tmp_path) as program:
        program.train(10, step_ms=5000, busy=0.6)
        use = look().gauges[1]
    assert use.curves[0].values[-80:-4] == pytest.approx([60] * 76)


def test_only_what_is_new_is_read_and_little_is_kept(tmp_path, look, monkeypatch):
    monkeypatch.setattr(latest, "MOST_BYTES", 50_000)
    monkeypatch.setattr(watching._StepFinder, "_seek", lambda finder, _: kept.append(len(finder._latest.kernels())))
    monkeypatch.setattr(watching, "_SEEKING_WAITS_S", (0, 0))
    monkeypatch.setattr(watching, "_SEEKING_REST", 0)
    kept = []
    starts = []
    read = SpoolFile._read
    monkeypatch.setattr(SpoolFile, "_read", lambda spool, *place: starts.append(place[0]) or read(spool, *place))
    with GrowingProgram(tmp_path) as program:
        for _ in range(6):
            earlier_bytes = program.path.stat().st_size
            starts.clear()
            program.train(50, step_ms=20)
            look()
    assert min(starts) > earlier_bytes
    assert kept == [200, 400, 600, 600, 600, 600]


def test_a_view_that_joins_late_passes_old_events_over_and_claims_nothing_about_them(tmp_path, look, monkeypatch):
    monkeypatch.setattr(following, "MOST_BEHIND_BYTES", 60_000)
    monkeypatch.setattr(following, "_PIECE_BYTES", 1000)
    with GrowingProgram(tmp_path) as program:
        program.use_memory(10, [3])
        for _ in range(30):
            program.train(50, step_ms=20)
        program.use_memory(10, [1])
        picture = look()
    assert readings(picture) == [
        ("20.0 ms", "By the optimiser's updates"),
        ("50%", "H100"),
        ("10.0 GiB", "All processes, of 80.0 GiB"),
    ]
    use = picture.gauges[1].curves[0].values
    assert use[~np.isnan(use)] == pytest.approx([50] * 7)


def test_ranks_have_a_curve_each_and_share_the_top_kernels(tmp_path, look):
    with GrowingProgram(tmp_path / "spool-0") as first, GrowingProgram(tmp_path / "spool-1", 8, gpu=1) as second:
        for program, busy, used_gib in ((first, 0.9, 20), (second, 0.3, 30)):
            program.use_memory(used_gib, [1])
            program.train(600, step_ms=20, busy=busy)
        picture = look()
    assert readings(picture)[1:] == [
        ("60%", "Mean of 2 GPUs, from 30% to 90%"),
        ("30.0 GiB on GPU 1", "All processes, of 80.0 GiB; tensors up to 1.00 GiB"),
    ]
    assert [curve.label for curve in picture.gauges[1].curves] == ["GPU 0", "GPU 1"]
    assert picture.leaders[0].calls == 1000


def test_a_program_that_stands_by_is_followed_through_its_segments(tmp_path, look):
    with GrowingProgram(tmp_path, stands_by=True) as program:
        assert (look().phase, look().gauges) == (Phase.STANDING_BY, ())
        first = program.begin_segment(9)
        program.train(100, step_ms=20)
        assert readings(look())[0][0] == "20.0 ms"
        program.train(25, step_ms=20)
        second = program.begin_segment(10)
        program.train(75, step_ms=20)
        assert look().leaders[0].calls == 175
        first.unlink()
        program.train(100, step_ms=20)
        assert look().leaders[0].calls == 275
        second.unlink()
        assert look().phase is Phase.STANDING_BY

        # The time asleep is neither a step nor idle.
        program.now_ns += 60 * 10**9
        program.begin_segment(11)
        program.train(100, step_ms=20)
        step, use, _ = look().gauges
        assert np.nanmax(step.curves[1].values) == 20e6
        assert np.nanmin(use.curves[0].values) == pytest.approx(50)


def test_a_gpu_that_is_described_after_its_first_reading_counts_once(tmp_path, look):
    with GrowingProgram(tmp_path) as program:
        described = records(RecordKind.DEVICE, name=1, uuid=[np.void(bytes(16))])
        program.path.write_bytes(program.path.read_bytes().replace(described, b""))
        program.use_memory(10, [1])
        look()
        with program.path.open("ab") as file:
            file.write(described)
        program.train(100, step_ms=20)
        _, use, memory = look().gauges
    assert (use.note, [curve.label for curve in use.curves], memory.reading) == ("H100", ["GPU 0"], "10.0 GiB")


def test_a_chunk_that_is_half_written_is_read_once_it_is_whole(tmp_path, look):
    with GrowingProgram(tmp_path) as program:
        program.train(100, step_ms=20)
        whole = program.path.read_bytes()
        os.truncate(program.path, len(whole) // 3)
        assert not look().gauges
        with program.path.open("ab") as file:
            file.write(whole[len(whole) // 3 :])
        assert look().leaders[0].calls == 75


def test_a_damaged_spool_gives_what_can_be_made_of_it(tmp_path, monkeypatch):
    monkeypatch.setattr(watching._StepFinder, "_seek", lambda *_: None)
    with GrowingProgram(tmp_path) as program:
        program.use_memory(10, [3])
        program.train(3, step_ms=500)
    whole = program.path.read_bytes()
    gauge_counts = set()
    for seed in range(100):
        program.path.write_bytes(whole[: HEADER.size] + mutated(whole[HEADER.size :], random.Random(seed)))
        gauge_counts.add(len(Watch(tmp_path).look(NameStyle.FULL, Progress()).gauges))
    assert gauge_counts == {0, 3}
