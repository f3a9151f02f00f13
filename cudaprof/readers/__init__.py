"""Reads other tools' files and our own spools into the tables of `cudaprof.trace`. Start at formats.py."""
