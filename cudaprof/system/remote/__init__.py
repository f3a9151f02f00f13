"""Other hosts and their files, through the user's own ssh."""
