"""What the readers of memory events share: making blocks out of allocations, frees and running totals."""
