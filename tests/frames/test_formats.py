import numpy as np
import pytest

from cudaprof.frames.formats import Format


@pytest.mark.parametrize(
    ("packing", "kind", "count", "width", "stored", "expected"),
    [
        ("Regular", "SNorm", 2, 1, "807f", [-1, 1]),
        ("Regular", "Float", 1, 2, "0038", [0.5]),
        ("R10G10B10A2", "UNorm", 4, 1, "ff0300c0", [1, 0, 0, 1]),
        ("R10G10B10A2", "SNorm", 4, 1, "01020040", [-1, 0, 0, 1]),
        ("R11G11B10", "Float", 3, 1, "c0031c80", [1, 0.5, 2]),
        ("D24S8", "Depth", 2, 1, "ffffff07", [1, 7]),
        ("D32S8", "Depth", 2, 1, "0000003f07000000", [0.5, 7]),
    ],
)
def test_formats(packing, kind, count, width, stored, expected):
    raw = np.frombuffer(bytes.fromhex(stored), np.uint8)
    assert Format("", packing, kind, count, width, False).decode(raw).tolist() == expected
