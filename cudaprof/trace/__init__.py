"""The one form that every source takes: its tables on disk, and their SQL views."""
