"""What all views of a session have in common."""
