"""The operating system: running processes, and the one safe way to stop them."""
