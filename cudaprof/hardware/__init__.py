"""This machine: the driver, GPU architectures, occupancy and running processes."""
