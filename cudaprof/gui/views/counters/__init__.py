"""The plots of hardware counters."""
