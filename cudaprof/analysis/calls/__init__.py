"""Single kernels and copies, as a table and as series for plots."""
