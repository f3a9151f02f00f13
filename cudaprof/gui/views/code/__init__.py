"""The views under the tab Code: tables and a flame graph, each above the source of what is chosen in it."""
