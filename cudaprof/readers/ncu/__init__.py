"""Reads what Nsight Compute prints."""
