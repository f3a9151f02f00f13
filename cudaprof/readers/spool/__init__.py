"""Reads the spool files of our own collector."""
