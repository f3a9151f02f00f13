"""The page that stands in a session's place while it is recorded."""
