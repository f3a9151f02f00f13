"""The operating system: processes and the one safe way to stop them, files, locks, ssh and workers."""
