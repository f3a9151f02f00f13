import logs
from support import rows_of

import cudaprof


def test_an_nvprof_database():
    profile = cudaprof.open(logs.nvprof_database())
    assert rows_of(
        profile.table("calls"), "name", "start_ns", "gpu_ns", "call_ns", "bytes", "source_memory", "device"
    ) == [
        ("step(float*, int)", 30, 47, 10, None, None, 0),
        ("memcpy PtoP", 80, 10, None, 64, "device", 0),
        ("memcpy UM_DtoH", 91, 4, None, 4096, None, 1),
    ]
    assert set(profile.table("api")["name"].to_pylist()) == {"cudaLaunchKernel", "cuLaunchKernel"}
    assert rows_of(profile.table("ranges"), "name", "range_ns", "kernels", "inferred_kernels") == [
        ("forward", 25, 1, 0)
    ]
    assert rows_of(profile.sql("FROM ranges WHERE style = 'mark'"), "name", "thread") == [("here", (1 << 32) - 2)]
