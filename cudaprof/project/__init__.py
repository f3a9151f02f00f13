"""Projects and their sessions: storing, recording, importing and opening them."""
