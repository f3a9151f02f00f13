"""Reads the logs of the driver's command-line profiler, and the Visual Profiler's CSVs, which are alike."""
