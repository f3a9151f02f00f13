"""The plot of ranks."""
