"""A program that prints the attributes of every device as JSON. It imports nothing of cudaprof, to start quickly."""

import ctypes
import importlib
import json
import sys
import uuid
from collections.abc import Iterator
from typing import Any

# The name, the bytes of memory and the attributes of each device.
Devices = Iterator[tuple[str, int, dict[str, int]]]
_PREFIX = "CU_DEVICE_ATTRIBUTE_"
_NAME_BYTES = 256
_UUID_BYTES = 16


def through_pycuda() -> Devices:
    from pycuda import driver

    driver.init()
    for device in map(driver.Device, range(driver.Device.count())):
        attributes = {}
        for name, attribute in driver.device_attribute.names.items():
            try:
                attributes[name] = int(device.get_attribute(attribute))
            except driver.Error:  # The attribute is newer than the driver.
                continue
        yield device.name(), device.total_memory(), attributes


def through_bindings() -> Devices:
    from cuda.bindings import driver

    def checked(status: Any, value: Any = None) -> Any:
        """Takes what a call returns: a status, which is 0 for success, and perhaps a value."""
        if status:
            raise RuntimeError(status.name)
        return value

    checked(*driver.cuInit(0))
    for ordinal in range(checked(*driver.cuDeviceGetCount())):
        device = checked(*driver.cuDeviceGet(ordinal))
        known = driver.CUdevice_attribute.__members__.items()
        answers = {name.removeprefix(_PREFIX): driver.cuDeviceGetAttribute(key, device) for name, key in known}
        attributes = {name: value for name, (status, value) in answers.items() if not status}
        name = checked(*driver.cuDeviceGetName(_NAME_BYTES, device)).partition(b"\0")[0].decode()
        yield name, checked(*driver.cuDeviceTotalMem(device)), attributes


def identity(ordinal: int) -> str:
    """Returns a device's UUID, straight from the driver, since pycuda has no call for it."""
    driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    buffer = ctypes.create_string_buffer(_UUID_BYTES)
    driver.cuDeviceGetUuid_v2(buffer, ordinal)
    return str(uuid.UUID(bytes=buffer.raw))


def has_pycuda() -> bool:
    """Tells whether pycuda can be loaded. That fails if it was built for a CUDA toolkit that has since gone."""
    try:
        return bool(importlib.import_module("pycuda.driver"))
    except ImportError:
        return False


def main() -> None:
    if has_pycuda():
        source = "pycuda"
        list_devices = through_pycuda
    else:
        source = "cuda-bindings"
        list_devices = through_bindings
    try:
        listed = list(list_devices())
    except Exception as error:
        sys.exit(f"{source} failed: {error}")
    devices = [
        {
            "identity": identity(ordinal),
            "name": name,
            "attributes": {key.lower(): value for key, value in attributes.items()} | {"total_memory": memory},
        }
        for ordinal, (name, memory, attributes) in enumerate(listed)
    ]
    print(json.dumps({"source": source, "devices": devices}))


if __name__ == "__main__":
    main()
