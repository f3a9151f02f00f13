"""Recording from the window: the settings, Start and Stop."""
