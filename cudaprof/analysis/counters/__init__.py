"""Hardware counters, and what follows from them."""
