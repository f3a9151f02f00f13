"""Reads the projects of NVIDIA's original Visual Profiler."""
