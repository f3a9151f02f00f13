"""GPUs: the driver, architectures and occupancy."""
