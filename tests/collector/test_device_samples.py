"""The collector samples the GPU's state and its metrics, on the doubles of NVML and CUPTI."""

import pytest
from support import ROOT, problem_codes, query

import cudaprof
from cudaprof.collector.passes import COUNTER_LIBRARIES, COUNTERS, cupti_companions, settings_of_run
from cudaprof.collector.settings import Collector, Settings
from cudaprof.errors import CudaprofError


def test_the_state_is_always_read_and_what_nvml_lacks_is_null(scripted, library, monkeypatch):
    library("nvml", "libnvidia-ml.so.1", ROOT / "tests/doubles/nvml.cpp")
    monkeypatch.setenv("DOUBLE_THROTTLING", "4")
    profile = cudaprof.record([scripted, "init", "launch:k", "sync", "sleep:300"], memory=False)
    states = "SELECT DISTINCT device, sm_clock_mhz, memory_clock_mhz, watts, celsius, clock_reasons FROM device_states"
    assert query(profile, states) == [(0, 1980, 2619, 250.5, None, 4)]
    assert not query(profile, "FROM gpu_metrics")


def test_no_share_exceeds_its_peak(scripted):
    profile = cudaprof.record([scripted, "init", "launch:k", "launch:k:1:150", "sync"], gpu_metrics=True)
    assert query(profile, "SELECT max(value) FROM gpu_metrics") == [(100,)]


def test_metrics_are_sampled_on_request(scripted):
    profile = cudaprof.record([scripted, "init", "launch:k", "launch:k", "sync"], gpu_metrics=True)
    assert not problem_codes(profile)
    samples = query(profile, "SELECT name, device, value FROM gpu_metrics JOIN names USING (name_id)")
    ((duration_ns,),) = query(profile, "SELECT DISTINCT end_ns - start_ns FROM kernels")
    assert samples
    assert {(device, value) for _, device, value in samples} == {(0, duration_ns // 1000)}


def test_without_permission_the_trace_is_kept_and_the_remedy_given(scripted, monkeypatch):
    monkeypatch.setenv("DOUBLE_NO_PERMISSION", "1")
    profile = cudaprof.record([scripted, "init", "launch:k", "sync"], gpu_metrics=True)
    assert query(profile, "SELECT name FROM kernels JOIN names USING (name_id)") == [("k",)]
    assert list(problem_codes(profile)) == ["gpu_metrics_failed"]
    assert "NVreg_RestrictProfilingToAdminUsers" in profile.warnings[0]


def test_metrics_need_our_collector_and_cuptis_companions_but_no_pass():
    settings = Settings("program", gpu_metrics=True)
    assert cupti_companions(settings) == list(COUNTER_LIBRARIES)
    assert not cupti_companions(Settings("program"))
    assert not settings_of_run(settings, COUNTERS.run).gpu_metrics
    with pytest.raises(CudaprofError, match="Only our own collector samples"):
        Settings("program", gpu_metrics=True, collector=Collector.NSYS)
