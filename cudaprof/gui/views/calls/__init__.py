"""The plots of single calls."""
