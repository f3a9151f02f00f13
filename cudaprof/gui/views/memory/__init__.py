"""The views of what holds the memory. They share the `MemoryChoice` of a process, a device and a moment."""
