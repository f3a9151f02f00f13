"""What the flight recorder caught, in a sentence or two: a slow step, a hang, or an out-of-memory error."""
