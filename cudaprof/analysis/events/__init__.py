"""What the features share about events: their names, their extent, and their copies in memory."""
