"""The one form that every source takes: its tables on disk, their SQL views, and how values are shown."""
