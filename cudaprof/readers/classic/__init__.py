"""Reads the projects and logs of NVIDIA's original Visual Profiler."""
