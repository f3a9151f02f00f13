"""The views of a session, by feature. catalogue.py declares them."""
