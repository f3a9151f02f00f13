"""What is sampled of a GPU over time: the use of its units, and the reasons why its clocks are held down."""

from enum import IntFlag, StrEnum


class SampledMetric(StrEnum):
    """The metrics of --gpu-metrics. The collector takes them in this order, as far as the GPU can sample them."""

    SM_ACTIVE = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"
    TENSOR_ACTIVE = "sm__pipe_tensor_cycles_active_realtime.avg.pct_of_peak_sustained_elapsed"
    DRAM_READ = "dram__read_throughput.avg.pct_of_peak_sustained_elapsed"
    DRAM_WRITE = "dram__write_throughput.avg.pct_of_peak_sustained_elapsed"
    PCIE_READ = "pcie__read_bytes.sum.per_second"
    PCIE_WRITE = "pcie__write_bytes.sum.per_second"
    NVLINK_RECEIVED = "nvlrx__bytes.sum.per_second"
    NVLINK_SENT = "nvltx__bytes.sum.per_second"
    # For GPUs that lack `TENSOR_ACTIVE`.
    TENSOR_STAND_IN = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed"


class Throttle(IntFlag):
    """NVML's bits for why the clocks are not at their highest. Its bit 1 says only that the GPU is idle."""

    APPLICATION_CLOCKS = 0x2
    POWER_CAP = 0x4
    HARDWARE_SLOWDOWN = 0x8
    SYNC_BOOST = 0x10
    WARM = 0x20
    OVERHEATED = 0x40
    POWER_BRAKE = 0x80
    DISPLAY_CLOCKS = 0x100


THROTTLE_WORDS = {
    Throttle.APPLICATION_CLOCKS: "clocks set by the user",
    Throttle.POWER_CAP: "power cap",
    Throttle.HARDWARE_SLOWDOWN: "slowed by the hardware",
    Throttle.SYNC_BOOST: "in step with another GPU",
    Throttle.WARM: "too warm",
    Throttle.OVERHEATED: "overheated",
    Throttle.POWER_BRAKE: "power supply's brake",
    Throttle.DISPLAY_CLOCKS: "limited by the display",
}
ANY_THROTTLE = sum(Throttle)


def throttle_words(bits: int) -> str:
    """Returns the reasons among these bits as a list in plain words, such as "power cap, too warm"."""
    return ", ".join(words for reason, words in THROTTLE_WORDS.items() if bits & reason)
