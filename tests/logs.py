"""Small files in the formats of tools that no longer run on any GPU at hand, written after their descriptions."""

import sqlite3
from contextlib import closing
from pathlib import Path

DRIVER_CSV = """\
NV_Warning: Ignoring the invalid profiler config option: gridsize4d
# CUDA_PROFILE_LOG_VERSION 2.0
# CUDA_DEVICE 1 GeForce GTX 480
# CUDA_PROFILE_CSV 1
timestamp,method,gputime,cputime,occupancy,gridsizeX,gridsizeY,regperthread,memtransfersize,branch,warp_serialize
100.500,memcpyHtoD,735.600,711.000,,,,,4096
1000.000,_Z4stepPfi,1.5e+003,1520.250,0.667,8,4,12,,40,7
2600.000,_Z4stepPfi,1400.125,1420.000,0.667,8,4,12,,20,1
4100.000,memcpyDtoHasync,50.000,30.000,,,,,1024
"""
DRIVER_PAIRS = """\
# OPENCL_PROFILE_LOG_VERSION 2.0
# OPENCL_DEVICE 0 Tesla C2070
# OPENCL_CONTEXT 1
method,gputime,cputime,occupancy
method=[ memcpyHtoD ] gputime=[ 10.000 ] cputime=[ 9.000 ]
method=[ small ] gputime=[ 3.000 ] cputime=[ 8.000 ] ndrangesize=[ 5, 3 ]workgroupsize=[ 16, 8, 1 ] occupancy=[ 0.500 ]
method=[ large ] gputime=[ 900.500 ] cputime=[ 7.000 ] occupancy=[ 1.000 ]
"""
NVPROF_TRACE_CSV = """\
==77== NVPROF is profiling process 77, command: ./app
result: 3, 4
==77== Profiling application: ./app
==77== Profiling result:
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Static SMem","Size","Device","Stream","Name"
s,ms,,,,,,,KB,MB,,,
1.500000,0.250000,,,,,,,,2.000000,"Tesla K80 (1)","7","[CUDA memcpy HtoD]"
1.501000,0.004000,,,,,,,,,,,"cudaLaunch (scale(float*, int) [12])"
1.502000,1.125000,64,1,1,128,1,1,1.500000,,"Tesla K80 (1)","7","scale(float*, int) [12]"
1.504000,0.002000,,,,,,,,0.500000,"Tesla K80 (1)","7","[CUDA memset]"
"""
NVPROF_TRACE = """\
==78== Profiling result:
   Start  Duration   Grid Size   Block Size  Regs*           Device  Stream  Unified Memory  Name
10.000ms         -           -            -      -                -       -     PC 0x400b10  [Unified Memory CPU page faults]
11.000ms  40.000us     (4 2 1)     (32 1 1)      9  GeForce GTX 107       7               -  void add<int=4>(float*) [31]
11.010ms  2.0000us           -            -      -  GeForce GTX 107       -      4.000000KB  [Unified Memory Memcpy HtoD]

Regs: Number of registers used per CUDA thread.
"""
NVPROF_SUMMARY = """\
==79== Profiling application: ./app
==79== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   75.00%  3.0000ms       100  30.000us  20.000us  90.000us  void add<int=4>(float const *)
                   25.00%  1.0000ms         2  500.00us     800ns  999.20us  [CUDA memcpy HtoD]
      API calls:  100.00%  1.20000s       100  12.000ms  4.0000us  1.19000s  cudaLaunchKernel

==79== NVTX result:
==79==   Thread "<unnamed>" (id = 1)
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
          Range:  100.00%  5.0000ms         1  5.0000ms  5.0000ms  5.0000ms  step
 GPU activities:  100.00%  3.0000ms       100  30.000us  20.000us  90.000us  void add<int=4>(float const *)
"""
NVPROF_METRICS = """\
==80== Metric result:
Invocations      Metric Name      Metric Description         Min         Max         Avg
Device "Tesla K80 (0)"
    Kernel: scale(float*, int)
          3   gld_efficiency     Global Load Efficiency   50.00%      75.00%      62.50%
          3   gld_throughput     Global Load Throughput  1.0GB/s     3.0GB/s  2.0000GB/s
          3  dram_utilization  Device Memory Utilization  Low (1)    Mid (5)     Low (3)
"""
NCU_TEXT = """\
==PROF== Connected to process 9 (/opt/demo/app)
==PROF== Disconnected from process 9
[9] app@127.0.0.1
  blend(float *, int) (1056, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: GPU Speed Of Light Throughput
    ----------------- ----------- ------------
    Metric Name       Metric Unit Metric Value
    ----------------- ----------- ------------
    Memory Throughput           %        88.00
    Elapsed Cycles          cycle       10,518
    Duration                   us       125.50
    ----------------- ----------- ------------

    OPT   The kernel is limited by memory, and reaches 88
          percent of what the device can do.

    Section: Launch Statistics
    -------------------- --------------- ------------
    Metric Name              Metric Unit Metric Value
    -------------------- --------------- ------------
    Registers Per Thread register/thread           32
    -------------------- --------------- ------------

  clear(float *) (4, 1, 1)x(64, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: Command line profiler metrics
    ---------------------- ----------- ------------
    Metric Name            Metric Unit Metric Value
    ---------------------- ----------- ------------
    gpu__time_duration.sum          ms         2.00
    ---------------------- ----------- ------------
"""
NSYS_STATS = """\
[4/8] Executing 'osrt_sum' stats report

 Time (%)  Total Time (ns)  Num Calls   Avg (ns)     Med (ns)    Min (ns)  Max (ns)   StdDev (ns)  Name
 --------  ---------------  ---------  -----------  -----------  --------  ---------  -----------  ----
    100.0        9,000,000          9  1,000,000.0  1,000,000.0   900,000  1,100,000    100,000.0  poll

[6/8] Executing 'cuda_gpu_kern_sum' stats report

 Time (%)  Total Time (ns)  Instances   Avg (ns)     Med (ns)    Min (ns)  Max (ns)   StdDev (ns)         Name
 --------  ---------------  ---------  -----------  -----------  --------  ---------  -----------  -------------------
     75.0        3,000,000          3  1,000,000.0  1,000,000.0   900,000  1,100,000    100,000.0  blend(float *, int)
     25.0        1,000,000          4    250,000.0    250,000.0   250,000    250,000          0.0  clear(float *)
"""
CLASSIC = """\
<!DOCTYPE cpj>
<cpj version="1.1" >
 <session>
  <name>size_512</name>
  <device><name>Device_0</name><number>0</number></device>
  <device><name>Device_1</name><number>1</number></device>
  <progpath>"C:/Programme/heat.exe"</progpath>
  <cmdlineargs>--size=512</cmdlineargs>
  <datetime>06 Mar 2009 14:02:39</datetime>
 </session>
 <session><name>Session2</name><datetime>07 M\xe4r 2009 09:00:00</datetime></session>
</cpj>
"""


def written(text, name="profile.log"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def classic_project():
    for ending in ("size_512_Device_0", "size_512_Device_1", "Session2"):
        written(DRIVER_CSV, f"old/heat_{ending}.csv")
    return written(CLASSIC.replace("\n", "\r\n").encode("latin-1"), "old/heat.cpj")


def nvprof_database():
    kind, at, thread = "CREATE TABLE CUPTI_ACTIVITY_KIND_", 1_600_000_000_000_000_001, "x'09000000feffffff00000000'"
    work = "start, end, deviceId, contextId, streamId, correlationId"
    with closing(sqlite3.connect("profile.nvvp")) as database:
        database.executescript(f"""
            CREATE TABLE Version (version); CREATE TABLE StringTable (_id_, value);
            INSERT INTO StringTable VALUES (0, '-- null --'), (1, '_Z4stepPfi'), (2, 'forward'), (3, 'here');
            {kind}RUNTIME (cbid, start, end, processId, threadId, correlationId, returnValue);
            INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (211, {at + 10}, {at + 20}, 9, -2, 5, 0);
            {kind}DRIVER (cbid, start, end, processId, threadId, correlationId, returnValue);
            INSERT INTO CUPTI_ACTIVITY_KIND_DRIVER VALUES (307, {at + 12}, {at + 18}, 9, -2, 5, 0);
            {kind}CONCURRENT_KERNEL ({work}, name);
            INSERT INTO CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL VALUES ({at + 30}, {at + 77}, 0, 1, 7, 5, 1);
            {kind}MEMCPY2 ({work}, copyKind, srcKind, dstKind, bytes);
            INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY2 VALUES ({at + 80}, {at + 90}, 0, 1, 7, 6, 10, 3, 3, 64);
            {kind}UNIFIED_MEMORY_COUNTER (counterKind, value, start, end, srcId, dstId);
            INSERT INTO CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER VALUES
                (2, 4096, {at + 91}, {at + 95}, 1, 0), (3, 140000000000000, {at + 91}, 0, 0, 0);
            {kind}MARKER (flags, timestamp, id, objectId, name);
            INSERT INTO CUPTI_ACTIVITY_KIND_MARKER VALUES
                (2, {at}, 1, {thread}, 2), (1, {at + 5}, 2, {thread}, 3), (4, {at + 25}, 1, {thread}, 0);
        """)
    return Path("profile.nvvp")
