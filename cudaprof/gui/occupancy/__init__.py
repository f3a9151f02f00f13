"""The occupancy calculator."""
