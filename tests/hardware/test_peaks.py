import pytest

from cudaprof.hardware.gpu import Gpu
from cudaprof.hardware.peaks import Arithmetic, peak_flops


def gpu(name, major, minor, multiprocessors, clock_mhz):
    capability = {"compute_capability_major": major, "compute_capability_minor": minor}
    return Gpu("", name, capability | {"multiprocessor_count": multiprocessors, "clock_rate": 1000 * clock_mhz})


@pytest.mark.parametrize(
    ("device", "data_sheet_tflops"),
    [
        (gpu("Tesla V100-SXM2", 7, 0, 80, 1530), {"FP64": 7.8, "FP32": 15.7, "FP16": 125}),
        (gpu("Tesla T4", 7, 5, 40, 1590), {"FP32": 8.1, "FP16": 65, "INT8": 130}),
        (gpu("NVIDIA A100", 8, 0, 108, 1410), {"FP64": 19.5, "FP32": 19.5, "TF32": 156, "BF16": 312}),
        (gpu("NVIDIA GeForce RTX 3090", 8, 6, 82, 1695), {"FP32": 35.6, "TF32": 35.6, "BF16": 71}),
        (gpu("NVIDIA L4", 8, 9, 58, 2040), {"FP32": 30.3, "TF32": 60, "BF16": 121, "FP8": 242}),
        (gpu("NVIDIA H100 PCIe", 9, 0, 114, 1755), {"FP64": 51.2, "FP32": 51.2}),
        (gpu("NVIDIA H100 80GB HBM3", 9, 0, 132, 1830), {"TF32": 494.7, "BF16": 989.4, "FP8": 1979}),
        (gpu("NVIDIA GeForce RTX 5090", 12, 0, 170, 2407), {"FP32": 104.8, "TF32": 104.8, "BF16": 209.5}),
    ],
)
def test_peaks_agree_with_the_data_sheets(device, data_sheet_tflops):
    peaks = {name: peak_flops(device, Arithmetic(name)) / 1e12 for name in data_sheet_tflops}
    assert peaks == pytest.approx(data_sheet_tflops, rel=0.01)


@pytest.mark.parametrize(
    "device",
    [
        gpu("NVIDIA H20", 9, 0, 78, 1980),
        gpu("NVIDIA GeForce GTX 1660", 7, 5, 22, 1785),
        gpu("A future one", 19, 0, 100, 2000),
        gpu("NVIDIA H100", 9, 0, 132, 0),
    ],
)
def test_a_peak_that_the_attributes_do_not_tell_is_absent(device):
    assert peak_flops(device, Arithmetic.FP16) is None
