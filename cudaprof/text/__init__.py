"""Text as people save it: in any usual encoding, and behind the prefixes of launchers and CI logs."""
