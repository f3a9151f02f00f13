"""The driver, devices, GPU architectures, their metrics, and occupancy."""
