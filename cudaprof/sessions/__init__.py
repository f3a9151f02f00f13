"""How sessions come into a project and out of it: recording, importing and opening."""
