from types import SimpleNamespace

import pynvml
import pytest
from support import ROOT, cudaprof_json
from support import cudaprof as run

import cudaprof
from cudaprof.collector import cupti
from cudaprof.collector.availability import unavailable_collectors
from cudaprof.collector.settings import Collector
from cudaprof.hardware.devices import find_gpus, with_state
from cudaprof.hardware.gpu import Gpu
from cudaprof.project.file import ProjectFile


def test_attributes_come_through_cuda_bindings_without_those_that_the_driver_lacks(scripted):
    found = cudaprof_json("devices")
    (device,) = found["devices"]
    assert (found["source"], device["name"]) == ("cuda-bindings", "Test Double")
    assert device["attributes"] == {
        "warp_size": 32,
        "multiprocessor_count": 132,
        "compute_capability_major": 9,
        "compute_capability_minor": 0,
        "total_memory": 8 << 30,
    }


def test_pycuda_is_preferred_when_it_is_installed(scripted, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/doubles/site"), prepend=":")
    machine = find_gpus()
    assert (machine.source, machine.gpus[0].attributes) == ("pycuda", {"warp_size": 32, "total_memory": 1024})


def test_the_state_holds_what_nvml_tells_and_nothing_else(monkeypatch):
    def refuse(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    for name in (name for name in dir(pynvml) if name.startswith(("nvmlDeviceGet", "nvmlSystemGet"))):
        monkeypatch.setattr(pynvml, name, refuse)
    for name in ("nvmlInit", "nvmlShutdown"):
        monkeypatch.setattr(pynvml, name, lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda uuid: uuid == "GPU-a" or refuse())
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda *_: SimpleNamespace(used=1, free=2))
    states = [gpu.state for gpu in with_state([Gpu("a", None), Gpu("b", None)])]
    assert states == [{"memory_used_bytes": 1, "memory_free_bytes": 2}, {}]


def test_a_session_stores_its_devices_once_and_shows_them_without_a_driver(scripted, monkeypatch):
    cudaprof.record([scripted, "init", "launch:k", "sync"], repeats=2)
    first, second = (o.manifest.devices[0] for o in ProjectFile.named("cudaprof").read().sessions[0].outcomes)
    assert (first.attributes["warp_size"], second.attributes) == (32, {})
    monkeypatch.setenv("DOUBLE_DRIVER", "0")
    assert "Threads per warp 32" in " ".join(run("devices", "cudaprof.cpj").stdout.split())
    done = run("devices")
    assert (done.returncode, "No NVIDIA driver" in done.stderr) == (2, True)


def test_an_import_keeps_the_attributes_that_its_file_has_in_cudas_units(mixed_sqlite):
    attributes = cudaprof_json("devices", mixed_sqlite)["devices"][0]["attributes"]
    assert [attributes[key] for key in ("clock_rate", "l2_cache_size", "multiprocessor_count")] == [
        1_980_000,
        60 << 20,
        132,
    ]


@pytest.mark.parametrize(("major", "disabled"), [(7, True), (8, False)])
def test_our_collector_is_disabled_for_a_device_that_cupti_has_dropped(scripted, monkeypatch, major, disabled):
    monkeypatch.setattr(cupti, "find_cupti", lambda: "libcupti.so.13")
    monkeypatch.setenv("DOUBLE_MAJOR", str(major))
    reason = unavailable_collectors(find_gpus().gpus).get(Collector.CUPTI, "")
    assert ("7.5 or later, which Test Double lacks" in reason) == disabled


def test_a_pycuda_that_cannot_be_loaded_is_passed_over(scripted, monkeypatch, tmp_path):
    (tmp_path / "pycuda.py").write_text("raise ImportError('libcurand.so.10: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    assert find_gpus().source == "cuda-bindings"
