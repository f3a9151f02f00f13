"""The GPUs in a Nsight Systems export, whose tables for them have changed over the years."""

from typing import Any

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.trace.writer import Device

_ATTRIBUTES = {
    "clock_rate": "clockRate",
    "memory_bandwidth": "memoryBandwidth",
    "l2_cache_size": "l2CacheSize",
    "total_constant_memory": "constantMemory",
    "warp_size": "threadsPerWarp",
    "async_engine_count": "asyncEngines",
    "max_threads_per_block": "maxThreadsPerBlock",
    "max_registers_per_block": "maxRegistersPerBlock",
    "max_shared_memory_per_block": "maxShmemPerBlock",
    "max_shared_memory_per_block_optin": "maxShmemPerBlockOptin",
    "max_warps_per_multiprocessor": "maxWarpsPerSm",
    "max_blocks_per_multiprocessor": "maxBlocksPerSm",
    "max_registers_per_multiprocessor": "maxRegistersPerSm",
    "max_shared_memory_per_multiprocessor": "maxShmemPerSm",
    **{f"max_{of}_dim_{axis}": f"max{of.title()}Dim{axis.upper()}" for of in ("block", "grid") for axis in "xyz"},
}


def nsys_devices(file: SqliteFile, pid: int) -> list[Device]:
    number = "id" if "id" in file.columns("TARGET_INFO_GPU") else "deviceId"
    described = file.rows(
        "TARGET_INFO_GPU", number=number, name="name", uuid="uuid", major="computeMajor", minor="computeMinor",
        multiprocessors="smCount", memory_bytes="totalMemory",
    ) + file.rows(
        "TARGET_INFO_CUDA_GPU", number="deviceId", name="name", major="computeCapabilityMajor",
        minor="computeCapabilityMinor", multiprocessors="numMultiprocessors",
    )  # fmt: skip
    gpus: dict[int, dict[str, Any]] = {}
    for row in described:
        if row["number"] is not None:
            gpus.setdefault(row["number"], {}).update({key: value for key, value in row.items() if value is not None})
    for row in file.rows("TARGET_INFO_GPU", number=number, **_ATTRIBUTES):
        gpu = gpus.get(row.pop("number"), {})
        # nsys writes 0 for what it did not learn, and hertz where CUDA has kilohertz.
        gpu["further_attributes"] = {
            key: value // 1000 if key == "clock_rate" else value
            for key, value in row.items()
            if isinstance(value, int) and value > 0
        }
    mapped = file.rows("TARGET_INFO_CUDA_DEVICE", f"pid = {pid}", gpu="gpuId", ordinal="cudaId")
    ordinals = {row["gpu"]: row["ordinal"] for row in mapped} or {number: number for number in gpus}
    return [
        Device(ordinals.get(number), identity=gpu.pop("uuid", None) or f"device:{number}", **gpu)
        for number, gpu in sorted(gpus.items())
    ]
