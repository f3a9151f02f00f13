"""The .cpj file: what it holds, and how it is edited, copied, packed and deleted."""
