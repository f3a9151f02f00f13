"""Where the time went: totals by name and by device."""
