"""Pure functions from traces to tables."""
