"""The GPUs in a Nsight Systems export. Old and new exports list them in different tables."""

from typing import Any

from cudaprof.readers.input.sqlite_file import SqliteFile
from cudaprof.trace.writer import Device

_GPU_TABLE = "TARGET_INFO_GPU"
_OLD_GPU_TABLE = "TARGET_INFO_CUDA_GPU"

# These map the fields of `Device`, and its further attributes, to the file's columns.
_FIELDS = {
    "name": "name",
    "identity": "uuid",
    "major": "computeMajor",
    "minor": "computeMinor",
    "multiprocessors": "smCount",
    "memory_bytes": "totalMemory",
}
_OLD_FIELDS = {
    "name": "name",
    "major": "computeCapabilityMajor",
    "minor": "computeCapabilityMinor",
    "multiprocessors": "numMultiprocessors",
}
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
    **{f"max_block_dim_{axis}": f"maxBlockDim{axis.upper()}" for axis in "xyz"},
    **{f"max_grid_dim_{axis}": f"maxGridDim{axis.upper()}" for axis in "xyz"},
}
_HERTZ_PER_KILOHERTZ = 1000


def nsys_devices(file: SqliteFile, pid: int) -> list[Device]:
    """Returns the file's GPUs, each with its ordinal: the number by which this process knew it.

    The file numbers all GPUs of the machine, but a process may have seen only some, or in another order.
    """
    number_column = "id" if "id" in file.columns(_GPU_TABLE) else "deviceId"
    fields_by_number = _fields_by_number(file, number_column)
    attributes_by_number = _attributes_by_number(file, number_column)
    mapped = file.rows("TARGET_INFO_CUDA_DEVICE", f"pid = {pid}", number="gpuId", ordinal="cudaId")
    ordinals = {row["number"]: row["ordinal"] for row in mapped}

    devices = []
    for number, fields in sorted(fields_by_number.items()):
        device = Device(
            ordinal=ordinals.get(number) if ordinals else number,
            identity=fields.pop("identity", None) or f"device:{number}",
            further_attributes=attributes_by_number.get(number, {}),
            **fields,
        )
        devices.append(device)
    return devices


def _fields_by_number(file: SqliteFile, number_column: str) -> dict[int, dict[str, Any]]:
    """Returns the fields of `Device` that either table has for each GPU, `number` among them."""
    rows = file.rows(_GPU_TABLE, number=number_column, **_FIELDS)
    rows += file.rows(_OLD_GPU_TABLE, number="deviceId", **_OLD_FIELDS)
    fields_by_number: dict[int, dict[str, Any]] = {}
    for row in rows:
        if row["number"] is not None:
            known = {key: value for key, value in row.items() if value is not None}
            fields_by_number.setdefault(row["number"], {}).update(known)
    return fields_by_number


def _attributes_by_number(file: SqliteFile, number_column: str) -> dict[int, dict[str, int]]:
    attributes_by_number = {}
    for row in file.rows(_GPU_TABLE, number=number_column, **_ATTRIBUTES):
        number = row.pop("number")
        # nsys writes 0 for what it did not learn, and hertz where CUDA has kilohertz.
        attributes = {key: value for key, value in row.items() if isinstance(value, int) and value > 0}
        if "clock_rate" in attributes:
            attributes["clock_rate"] //= _HERTZ_PER_KILOHERTZ
        attributes_by_number[number] = attributes
    return attributes_by_number
