"""The global ids of Nsight Systems.

One has 24 bits of thread, below 24 bits of pid, below bits that tell machines apart. Without the thread's bits it
names a process, and is here called an owner.
"""

ID_BITS = 24
ID_MASK = (1 << ID_BITS) - 1
# These are SQL, for tables with the id of a thread and for those with the id of a process.
OWNER_OF_THREAD = f"globalTid >> {ID_BITS}"
OWNER_OF_PROCESS = f"globalPid >> {ID_BITS}"
