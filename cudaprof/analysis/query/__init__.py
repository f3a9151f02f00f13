"""The user's own questions to a trace: the filter, and SQL."""
