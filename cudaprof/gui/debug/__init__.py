"""The debugger and the memory check."""
