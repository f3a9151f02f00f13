"""Whether one session is faster than another, and why."""
