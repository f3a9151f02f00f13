"""The overview, and the plots of totals."""
