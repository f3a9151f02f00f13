"""Talks to collectors that stand by, through the files in their spool folders. native/standby.h has the protocol."""
