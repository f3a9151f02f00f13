"""Reads nvprof's databases and logs."""
